package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

var errNoHistory = errors.New("there is no history to replay")

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay --config-dir NEW [FILE|FOLDER...]",
		Short: "Show what another policy would have done",
		Long: `Replay runs this node's journal through the upgrader's own logic under the policy in NEW, and shows
which isolations and releases would differ, and the chip-hours lost. It changes nothing.

FILE is the output of "npuguard history --json" or a bundle's recording.json, of up to 1 GiB, or -
for standard input. With one, replay needs no running node. With --node it reads the hub's journal.

With --all, several files or a FOLDER of them, it gives one sum, by code and by node. Nothing counts
twice. A history that is missing, damaged, too new or not exact is named, and the rest is summed.`,
		Example: `  npuguard replay --config-dir ./stricter
  npuguard replay --config-dir ./stricter --all --since 7d
  npuguard replay --config-dir ./stricter ./recordings
  ssh worker-3 sudo npuguard history --since all --json | npuguard replay --config-dir ./stricter -`,
	}
	flags := bindHistories(cmd, bindNodeFlags(cmd), "all")
	dir := cmd.Flags().String("config-dir", "", "`directory` of the faultCode.json and faultCustomization.json to try")
	starter := option.Starter(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		atHub, err := flags.check(cmd, paths)
		if err != nil {
			return err
		}
		r := replaying{console: flags.console(cmd), bar: term.NewBar(cmd.ErrOrStderr(), "Replaying"), dir: *dir}
		if r.trial, err = loadTrial(*dir, *starter, r.notes); err != nil {
			return err
		}
		switch {
		case len(paths) == 0 && !atHub:
			return flags.withJournal(cmd, r.one)
		case len(paths) == 1 && !replay.IsFolder(paths[0]):
			return r.file(paths[0])
		}
		source, err := flags.open(cmd, paths)
		if err != nil {
			return err
		}
		defer source.Close()
		if cmd.Flags().Changed("node") {
			return r.node(source)
		}
		return r.sum(source)
	}
	return cmd
}

// replaying is one run of the command.
type replaying struct {
	console
	bar   *term.Bar
	dir   string
	trial *pb.Policy
}

// one streams a recording.
func (r replaying) one(rec replay.Recording) error {
	// Little stays alive, so at Go's own pace the collector would hardly ever rest. That is not so while a fleet is read.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	report, err := replay.Run(r.cmd.Context(), rec, r.trial, r.bar.Set)
	if r.bar.Clear(); err != nil {
		return err
	}
	return r.print(report)
}

func (r replaying) file(path string) error {
	err := replay.WithFile(r.cmd.Context(), path, r.cmd.InOrStdin(), r.one)
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	return fmt.Errorf("%s: %w", replay.FileName(path), cmp.Or(r.cmd.Context().Err(), err))
}

// node shows the source's one node as a replay on that node would.
func (r replaying) node(source *replay.Source) error {
	reports, err := replay.RunEach(r.cmd.Context(), source, r.trial, r.bar.Set)
	if r.bar.Clear(); err != nil {
		return err
	}
	if replay.PrintLacks(r.notes, source.Lacks); len(reports) == 0 {
		return errNoHistory
	}
	return r.print(reports[0])
}

func (r replaying) sum(source *replay.Source) error {
	sum, err := replay.Sum(r.cmd.Context(), source, r.trial, r.bar.Set)
	if r.bar.Clear(); err != nil {
		return err
	}
	if err := r.print(sum); err != nil || sum.Nodes > 0 {
		return err
	}
	return errNoHistory
}

func (r replaying) print(answer interface{ Print(*term.Printer, string) }) error {
	return errors.Join(r.show(answer, func(p *term.Printer) { answer.Print(p, r.dir) }), r.out.Err())
}

// loadTrial refuses files with errors, as a replay without one of their rules would mislead.
func loadTrial(dir string, starter bool, notes *term.Printer) (*pb.Policy, error) {
	if dir == "" {
		return nil, errors.New("name the policy to try, as in: npuguard replay --config-dir ./new")
	}
	trial := policy.LoadWith(dir, nil, starter)
	if err := policy.Usable(dir, trial); err != nil {
		return nil, err
	}
	for _, problem := range trial.GetProblems() {
		notes.Line(term.Warn.Text(words.Problem(problem)))
	}
	if configfile.HasError(trial.GetProblems()) {
		return nil, fmt.Errorf("the policy in %s has errors: mend them first", dir)
	}
	return trial, nil
}
