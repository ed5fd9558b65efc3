// Package scenario runs text files that read as timelines against a pure core.
//
// A line that starts with "#" is a comment. A line that is not indented is a step:
// a time since the start, such as 90s or 1h30m, then a verb and its arguments. The
// indented lines below a step are what must follow from it:
//
//	# The third occurrence isolates the chip.
//	2h      occur 1 80E18005
//	        chip 1 escalated
//
// "go test -update" rewrites the indented lines. Read the diff before you commit it.
package scenario

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const indent = "          "

//nolint:gochecknoglobals // go test parses its flags before any test runs
var update = flag.Bool("update", false, "rewrite the expected output in scenario files")

// Step is one line of a timeline.
type Step struct {
	At   time.Duration // since the start; never less than the step before
	Verb string
	Args []string
}

// Run plays each file that matches the pattern as a subtest. begin returns the
// player for one file, which carries out a step and returns what followed from it.
func Run(t *testing.T, pattern string, begin func(*testing.T) func(Step) []string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenario matches %s (%v)", pattern, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want), begin(t))
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", path, diff)
			}
		})
	}
}

func play(t *testing.T, text string, player func(Step) []string) string {
	var out strings.Builder
	var last time.Duration
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		out.WriteString(line)
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		at, err := time.ParseDuration(words[0])
		if err != nil || at < last || len(words) < 2 {
			t.Fatalf("%q: want a time of %v or later, then a verb", line, last)
		}
		last = at
		for _, result := range player(Step{At: at, Verb: words[1], Args: words[2:]}) {
			out.WriteString(indent + result + "\n")
		}
	}
	return out.String()
}
