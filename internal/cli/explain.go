package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/config/codebook"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const noLevels words.Msg = "npuguard: warning: %s has no %s, which has the levels: see --config-dir"

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain CODE...",
		GroupID: groupTools,
		Short:   "Say what a fault code means, and what the policy does about it",
		Long: `Explain gives a code's words and advice from kg-config.json, its level from faultCode.json and its
rules from faultCustomization.json. No service need be running.

CODE is hex in either case, with or without 0x. Commas may separate several.
A switch fault's CODE is written as in SwitchFaultCode.json, which has its level.
The exit status is 1 if nothing is known of a code, or a file has an error.

Huawei's kg-config.json is too large for a ConfigMap. --extract prints the part that npuguard
uses, in the same format.`,
		Example: `  npuguard explain 80E18005
  npuguard explain 0x80e18005,81078603 --json
  npuguard explain '[0x08520003,na,npu,na]'
  npuguard explain --extract kg-config.json > small/kg-config.json`,
	}
	dir := option.ConfigDir(cmd.Flags())
	starter := option.Starter(cmd.Flags())
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	verb.OfferLang(cmd)
	whole := cmd.Flags().String("extract", "", "print the part of this `file` that npuguard uses; - is standard input")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *whole != "" && len(args) > 0:
			return errors.New("give either codes or --extract")
		case *whole != "":
			return extractWords(cmd, *whole)
		}
		l, err := verb.Lang(cmd, *asJSON)
		if err != nil {
			return err
		}
		ofSwitches, rest, err := cutSwitchCodes(args)
		if err != nil {
			return err
		}
		ofChips, err := parseCodes(rest)
		if err != nil {
			return err
		}
		if len(ofChips)+len(ofSwitches) == 0 {
			return errors.New("name a fault code, as in: npuguard explain 80E18005")
		}
		all, problems := describeCodes(cmd, l, *dir, ofChips, *starter)
		more, moreProblems := describeSwitchCodes(cmd.ErrOrStderr(), l, *dir, ofSwitches)
		return printCodes(cmd, l, *dir, append(all, more...), append(problems, moreProblems...), *asJSON)
	}
	return cmd
}

func parseCodes(text string) (codes []npu.Code, err error) {
	for item := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		code, err := npu.ParseCode(item)
		if err != nil {
			return nil, err
		}
		codes = append(codes, code)
	}
	return codes, nil
}

func describeCodes(cmd *cobra.Command, l words.Lang, dir string, codes []npu.Code, starter bool) ([]explain.Code, []*pb.Problem) {
	if len(codes) == 0 {
		return nil, nil
	}
	inForce, wordsPath := policy.LoadWith(dir, nil, starter), filepath.Join(dir, configfile.WordsName)
	book, problems := codebook.Load(wordsPath, configfile.WordsName)
	if book == nil && len(problems) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), l.F("npuguard: warning: there is no %s, which has the words of Huawei's codes", words.Safe(wordsPath)))
	}
	if configfile.Read(filepath.Join(dir, configfile.TableName)).Missing() {
		fmt.Fprintln(cmd.ErrOrStderr(), l.F(noLevels, words.Safe(dir), configfile.TableName))
	} else {
		problems = append(problems, inForce.GetProblems()...)
	}
	return pick.Each(codes, func(code npu.Code) explain.Code {
		if book[code] == nil {
			return explain.Describe(l, code, nil, inForce)
		}
		return explain.Describe(l, code, new(explain.Words(book[code].In(l))), inForce)
	}), problems
}

func printCodes(cmd *cobra.Command, l words.Lang, dir string, all []explain.Code, problems []*pb.Problem, asJSON bool) error {
	var unknown []string
	for _, c := range all {
		if !c.Known {
			unknown = append(unknown, c.Code)
		}
	}
	var err error
	if asJSON {
		err = term.JSON(cmd.OutOrStdout(), all, "  ")
	} else {
		p := term.NewPrinter(cmd.OutOrStdout())
		p.Lang = l
		explain.Codes(p, all)
		err = p.Err()
	}
	if err = errors.Join(err, refusals(cmd.ErrOrStderr(), problems)); err == nil && len(unknown) > 0 {
		return errors.New(l.F("no file in %s knows %s", dir, l.List(unknown)))
	}
	return err
}

// refusals prints the problems that are errors, and fails if there are any.
func refusals(w io.Writer, problems []*pb.Problem) (err error) {
	for _, p := range problems {
		if !p.GetWarning() {
			fmt.Fprintln(w, words.Problem(p))
			err = errInvalidConfig
		}
	}
	return err
}

func extractWords(cmd *cobra.Command, path string) error {
	from := cmd.InOrStdin()
	if path == "-" {
		path = "stdin"
	} else {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		from = f
	}
	in := wakeup.Reader(cmd.Context(), from)
	defer in.Close()
	book, problems := codebook.Read(path, in)
	if err := refusals(cmd.ErrOrStderr(), problems); err != nil {
		return err
	}
	return book.Extract(cmd.OutOrStdout())
}
