package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/tune"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/term"
)

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune [FILE...]",
		Short: "Look in the past for better frequency rules",
		Long: `Tune replays a range of counts, windows and quiet times for each fault code, and shows the
chip-hours lost against the faults that met a job. It chooses on the earlier two thirds of the history,
reports on the last third, and prints the faultCustomization.json to adopt. It proposes nothing on too
few faults, or if the gain could be chance. It changes nothing.

It reads this node's journal, the hub's with --node or --all, or recordings as "npuguard replay" does.`,
		Example: `  npuguard tune --all --config-dir /etc/npuguard
  npuguard tune --fault-price 500 --json recordings/ | jq -r '.policy // empty'`,
	}
	histories := bindHistories(cmd, bindNodeFlags(cmd), "all")
	dir := cmd.Flags().String("config-dir", "", "`directory` of the faultCustomization.json to start from (default: the rules that most nodes last had)")
	price := cmd.Flags().Float64("fault-price", tune.DefaultPrice, "what a fault that meets a job costs, in `chip-hours`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if positive := *price > 0; !positive || *price > tune.MaxPrice {
			return fmt.Errorf("--fault-price is in chip-hours, above 0 and at most %.0f", tune.MaxPrice)
		}
		c := histories.console(cmd)
		file, err := rulesToTune(*dir, c.notes)
		if err != nil {
			return err
		}
		source, err := histories.open(cmd, args)
		if err != nil {
			return err
		}
		defer source.Close()
		bar := term.NewBar(cmd.ErrOrStderr(), "Tuning")
		report, err := tune.Run(cmd.Context(), source, tune.Options{Price: *price, File: file, Progress: bar.Set})
		if bar.Clear(); err != nil {
			return err
		}
		if *c.json {
			return c.printJSON(report)
		}
		report.Print(c.out)
		_, err = io.WriteString(cmd.OutOrStdout(), report.Policy) // byte for byte, as it is to be saved
		return errors.Join(c.out.Err(), err)
	}
	return cmd
}

// rulesToTune refuses a file with errors before any history is read. It returns nil for no directory.
func rulesToTune(dir string, notes *term.Printer) (*configfile.Source, error) {
	if dir == "" {
		return nil, nil
	}
	file := configfile.Read(filepath.Join(dir, configfile.RulesName))
	if file.Missing() {
		return nil, fmt.Errorf("%s has no %s: leave out --config-dir to start from the recorded rules", dir, configfile.RulesName)
	}
	_, problems := policy.CompileRules(file, nil, nil)
	for _, problem := range problems {
		notes.Line(term.Warn.Text(words.Problem(problem)))
	}
	if configfile.HasError(problems) {
		return nil, fmt.Errorf("the rules in %s have errors: mend them first", dir)
	}
	return &file, nil
}
