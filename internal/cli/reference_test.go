package cli

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const referenceIntro = `# Commands and flags

Every flag can also be set in the environment: ` + "`--state-dir` is `NPUGUARD_STATE_DIR`" + `. [operations.md](operations.md)
shows the commands at work. This page is made from their help, by ` + "`go test ./internal/cli -run Reference -update`" + `.

| Exit status | Meaning |
|---|---|
| 0 | done |
| 1 | an error, a refused command, or a failed check |
| 3 | the command is stored, and applies when its service is back |
| 78 | a service cannot start as it is configured |

` + "`status`, `why` and `explain` speak English or Chinese. The first of these that is set decides: `--lang`, `NPUGUARD_LANG`,\n" +
	"`LC_ALL`, `LC_MESSAGES`, `LANG`. A Chinese locale counts unless it names another encoding than UTF-8. `kubectl npuguard` does the same.\n" +
	`JSON, YAML, logs, Events and all other commands stay English. So does what a plugin, the driver or a library wrote.

`

var update = flag.Bool("update", false, "rewrite docs/reference/commands.md") //nolint:gochecknoglobals // a flag must exist before the tests start

func TestReferenceIsInStep(t *testing.T) {
	const path = "../../docs/reference/commands.md"
	want := reference(newRoot())
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
		t.Errorf("run: go test ./internal/cli -run Reference -update\n%v\n%s", err, diff)
	}
}

func TestEveryCommandHasAHeading(t *testing.T) {
	for _, cmd := range newRoot().Commands() {
		if !cmd.Hidden && cmd.GroupID == "" {
			t.Errorf("%s is under no heading of the help", cmd.Name())
		}
	}
}

// A command without the flag cannot leave English, so no service's log or Event follows the locale.
func TestOnlyThreeCommandsHaveALanguage(t *testing.T) {
	var got []string
	for queue := newRoot().Commands(); len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		if queue[0].Flags().Lookup("lang") != nil {
			got = append(got, queue[0].Name())
		}
	}
	if slices.Sort(got); !slices.Equal(got, []string{"explain", "status", "why"}) {
		t.Errorf("--lang is on %v", got)
	}
}

// sharedFrom is the number of commands from which a flag is described once, and only named under each.
const sharedFrom = 4

const flagHeader = "\n| Flag | Default | Meaning |\n|---|---|---|\n"

func reference(root *cobra.Command) string {
	var index, body strings.Builder
	var commands []*cobra.Command
	index.WriteString("| Command | Purpose |\n|---|---|\n")
	for _, group := range root.Groups() {
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && !cmd.Hidden {
				fmt.Fprintf(&index, "| [`%s`](#npuguard-%[1]s) | %s |\n", cmd.Name(), markdown(cmd.Short))
				commands = append(append(commands, cmd), cmd.Commands()...)
			}
		}
	}
	uses := map[string]int{} // by row, as flags of one name may differ in meaning
	for _, cmd := range commands {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { uses[flagRow(f)]++ })
	}
	maps.DeleteFunc(uses, func(_ string, n int) bool { return n < sharedFrom })
	for _, cmd := range commands {
		describe(&body, cmd, uses)
	}
	shared := "\n## Shared flags\n" + flagHeader + strings.Join(slices.Sorted(maps.Keys(uses)), "")
	return referenceIntro + index.String() + shared + body.String()
}

func describe(page *strings.Builder, cmd *cobra.Command, shared map[string]int) {
	heading := strings.Repeat("#", len(strings.Fields(cmd.CommandPath())))
	text := strings.TrimSpace(cmd.UseLine() + "\n\n" + cmd.Long)
	fmt.Fprintf(page, "\n%s %s\n\n```text\n%s\n```\n", heading, cmd.CommandPath(), text)
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
	}
	var rows, names []string
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if row := flagRow(f); shared[row] > 0 {
			names = append(names, "`--"+f.Name+"`")
		} else {
			rows = append(rows, row)
		}
	})
	if len(rows) > 0 {
		page.WriteString(flagHeader + strings.Join(rows, ""))
	}
	if len(names) > 0 {
		fmt.Fprintf(page, "\n[Shared flags](#shared-flags): %s\n", strings.Join(names, ", "))
	}
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	initial := "`" + f.DefValue + "`"
	if f.DefValue == "" || f.DefValue == "false" || f.DefValue == "[]" {
		initial = ""
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", strings.TrimSpace("--"+f.Name+" "+value), initial, markdown(usage))
}

func markdown(text string) string {
	return strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "$", `\$`, "\n", " ").Replace(text)
}
