package kubectl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/kubectl/cluster"
	"github.com/npuguard/npuguard/internal/view/term"
)

// access is kubectl's own flags.
type access = *genericclioptions.ConfigFlags

// The values of --output.
const (
	wide   = "wide"
	asJSON = "json"
	asYAML = "yaml"
)

// output is --output.
type output struct {
	format  string
	allowed []string
}

func (o *output) String() string { return o.format }
func (*output) Type() string     { return "format" }

func (o *output) Set(format string) error {
	if !slices.Contains(o.allowed, format) {
		return errors.New("use one of " + strings.Join(o.allowed, ", "))
	}
	o.format = format
	return nil
}

// session is one command's connection to the cluster, and where it prints.
type session struct {
	*cluster.Client
	cmd    *cobra.Command
	format string
	out    *term.Printer // for words; standard error while standard output is for data
	notes  *term.Printer // standard error
	shown  bool
}

// bind adds --output, and has the command connect and call work.
func bind(cmd *cobra.Command, flags access, work func(ctx context.Context, s *session, args []string) error, formats ...string) {
	o := &output{allowed: append(formats, asJSON, asYAML)}
	cmd.Flags().VarP(o, "output", "o", "print as one of: "+strings.Join(o.allowed, ", "))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := flags.ToRESTConfig()
		if clientcmd.IsEmptyConfig(err) {
			return errors.New("no cluster is set up: name a file with --kubeconfig or $KUBECONFIG")
		} else if err != nil {
			return err
		}
		s := &session{cmd: cmd, format: o.format, out: term.NewPrinter(cmd.OutOrStdout()), notes: term.NewPrinter(cmd.ErrOrStderr())}
		if s.out.Lang, err = verb.Lang(cmd, s.data()); err != nil {
			return err
		}
		if s.notes.Lang = s.out.Lang; s.data() {
			s.out = s.notes
		}
		if s.Client, err = cluster.Connect(config); err != nil {
			return err
		}
		err = work(cmd.Context(), s, args)
		return cmp.Or(s.out.Err(), err)
	}
}

func (s *session) data() bool { return s.format == asJSON || s.format == asYAML }

// show prints the view as data, or else has tell put it into words.
func (s *session) show(view any, tell func(*term.Printer)) error {
	again := s.shown
	if s.shown = true; !s.data() {
		if again {
			s.out.Paragraph()
		}
		tell(s.out)
		return nil
	}
	if s.format == asJSON {
		return term.JSON(s.cmd.OutOrStdout(), view, "  ")
	}
	document, err := yamlOf(view)
	if err != nil {
		return err
	}
	if again {
		document = append([]byte("---\n"), document...)
	}
	_, err = s.cmd.OutOrStdout().Write(document)
	return err
}
