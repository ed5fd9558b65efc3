package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	tty "golang.org/x/term"

	"github.com/npuguard/npuguard/internal/cli/bundle"
	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/term"
)

// bundleView is the JSON of "bundle".
type bundleView struct {
	File  string   `json:"file"`
	Lacks []string `json:"lacks"`
}

func bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle [CHIP...]",
		Short: "Write the evidence for a hardware return as one .tar.gz",
		Long: `Bundle writes a summary, the chips' identity and wear, the versions, the history, the policy in
force, what the hooks printed and saved, and a recording that "npuguard replay" accepts.

It holds no credential. URLs and whatever looks like a secret are removed. It takes the plugins'
files, up to 16 MiB each and 256 MiB in all, unpacks tar and gzip, and follows no link. It says what
it lacks, and overwrites no file. Through the hub it lacks the recording and the plugins' files.`,
		Example: `  npuguard bundle 5
  kubectl -n kube-system exec npuguard-bus-x7k2p -- npuguard bundle 5 -o - > chip5.tar.gz`,
	}
	flags := bindNodeFlags(cmd)
	flags.offerNode(cmd)
	chipArgument(cmd, flags, false, nil)
	since := cmd.Flags().String("since", "all", "how far back: "+verb.SinceUsage)
	output := cmd.Flags().StringP("output", "o", "", "the new `file`, or - for standard output (default npuguard-NODE-TIME.tar.gz)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f, ok := cmd.OutOrStdout().(*os.File); *output == "-" && (*flags.json || ok && tty.IsTerminal(int(f.Fd()))) {
			return errors.New("with -o - the archive is the output: send it to a file, and give neither --json nor kubectl's -t")
		}
		return flags.run(cmd, role.Observer, func(ctx context.Context, s *session) error {
			in, err := s.bundleInput(ctx, args, *since)
			if err != nil {
				return err
			}
			view := bundleView{File: cmp.Or(*output, in.Name()+".tar.gz")}
			write := func(w io.Writer) (err error) {
				view.Lacks, err = bundle.Write(ctx, w, in)
				return err
			}
			if view.File == "-" {
				err = write(cmd.OutOrStdout())
			} else if err = writeNew(view.File, write); err == nil {
				err = s.show(view, func(p *term.Printer) { p.Linef("Wrote %s. Its summary.txt is the page to read first.", view.File) })
			}
			for _, lack := range view.Lacks {
				s.notes.Line(term.Warn.Text("Left out: "), term.Plain.Text(lack))
			}
			return err
		})
	}
	return cmd
}

func (s *session) bundleInput(ctx context.Context, chips []string, since string) (in bundle.Input, err error) {
	in = bundle.Input{Node: s.node, Version: version.String(), Past: s.source, Secrets: bundle.Secrets(*s.dir, os.Environ()), Limits: bundle.UsualLimits()}
	if in.Since, err = verb.ParseSince(since, s.node.Time); err != nil {
		return in, err
	}
	if in.Chips, err = verb.EachNamed(verb.Numbered(s.node, chips), func(item string) (npu.ChipID, error) { return s.pastChip(ctx, item) }); err != nil {
		return in, err
	}
	if hub, remote := s.source.(nodelink.Hub); remote {
		n, _, err := hub.Client.Node(ctx, hub.Name)
		if err == nil {
			in.Policy = n.Snapshots[role.Upgrader].GetUpgrader().GetPolicy()
		}
		return in, err
	}
	saved, err := s.conn.Snapshot(ctx, role.Upgrader)
	in.Policy, in.OutputDir = saved.GetUpgrader().GetPolicy(), filepath.Join(s.dir.Service(role.Hookrunner), "output")
	in.Record = func(since time.Time) (replay.Recording, error) {
		return replay.FromJournal(ctx, s.conn, since, s.clock.Now())
	}
	return in, err
}

// writeNew makes a file that only its owner reads, whole or not at all, and replaces none.
func writeNew(path string, write func(io.Writer) error) error {
	taken := fmt.Errorf("%s exists already: name a new file with -o", path)
	if _, err := os.Lstat(path); err == nil {
		return taken
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("cannot write %s: name another file with -o, or - for standard output (%w)", path, err)
	}
	defer func() { _ = file.Cleanup() }()
	if err := write(file); err != nil {
		return err
	}
	// The name is claimed first, as someone may have taken it meanwhile.
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return taken
	} else if err != nil {
		return err
	}
	if err := errors.Join(claim.Close(), file.CloseAtomicallyReplace()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
