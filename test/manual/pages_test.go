// Package manual runs the commands of docs/start and docs/guides, as CONTRIBUTING.md describes.
// What needs processes is behind the tag "manual".
package manual

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// pages returns the steps of each English page, or of each Chinese one, by its path under docs.
func pages(t *testing.T, chinese bool) map[string][]step {
	t.Helper()
	docs, found := os.DirFS("../../docs"), map[string][]step{}
	for _, folder := range []string{"start", "guides"} {
		names, err := fs.Glob(docs, folder+"/*.md")
		bustest.Must(t, err)
		for _, name := range names {
			if strings.HasSuffix(name, ".zh.md") == chinese {
				text, err := fs.ReadFile(docs, name)
				bustest.Must(t, err)
				if found[name], err = parse(name, string(text)); err != nil {
					t.Error(err)
				}
			}
		}
	}
	return found
}

func TestChinesePagesHaveTheCommandsOfTheEnglish(t *testing.T) {
	list := func(steps []step) (commands []string) {
		for _, st := range steps {
			if st.kind == typed {
				commands = append(commands, strings.ReplaceAll(bare(st.text), " --lang zh", ""))
			}
		}
		return commands
	}
	english := pages(t, false)
	for name, steps := range pages(t, true) {
		if diff := cmp.Diff(list(english[strings.Replace(name, ".zh.md", ".md", 1)]), list(steps)); diff != "" {
			t.Errorf("%s (-English +Chinese):\n%s", name, diff)
		}
	}
}

func TestAPageIsReadInOrder(t *testing.T) {
	steps, err := parse("p", strings.ReplaceAll(`# Title
<!-- test: node -->
Use ~why~, or ~npuguard status~. <!-- skip: Huawei's --> ~npu-smi info~

1. Then:

   ~~~sh
   # a remark
   a \
     b
   cat <<EOF
   c
   EOF
   ~~~

~~~console
$ d
e
~~~
~~~yaml
f
~~~
`, "~", "`"))
	bustest.Must(t, err)
	want := []step{
		{kind: heading, at: "p:1", text: "Title"}, {kind: hidden, at: "p:2", text: "node"},
		{at: "p:3", text: "npuguard status"}, {at: "p:3", text: "npu-smi info", skipped: true},
		{at: "p:9", text: "a \\\n  b"}, {at: "p:11", text: "cat <<EOF\nc\nEOF"},
		{at: "p:17", text: "d", console: true, shown: []string{"e", ""}}, {kind: file, at: "p:20", text: "f\n", unknown: true},
	}
	if diff := cmp.Diff(want, steps, cmp.AllowUnexported(step{})); diff != "" {
		t.Error(diff)
	}
	for _, page := range []string{"<!-- skip: -->", "<!-- tset: node -->", "<!-- skip: why -->\n# Next"} {
		if _, err := parse("p", page); err == nil {
			t.Errorf("%q was accepted", page)
		}
	}
}

func TestOnlyTimesAndGapsMayDiffer(t *testing.T) {
	const output = "Ascend910-5 is isolated.  2027-01-02 03:04:05 UTC\n\nWhy   3 times; back Jan 2 09:00:00 (in 5h 56m)\nRule  3 times in 24h, after 6h quiet\nNext  release\n"
	for shown, want := range map[string]bool{
		"Ascend910-5 is isolated. 2026-12-25 15:13:55 UTC\nWhy 3 times; back Dec 25 18:25:50 (in 3s)\n...\nNext release": true,
		"...\nRule 3 times in 24h, after 6h quiet\n...":                                                                  true,
		"...\nRule 3 times in 12h, after 6h quiet\n...":                                                                  false,
		"...\nRule 3 times in 24h, after 1h quiet\n...":                                                                  false,
		"...\nWhy 3 times; ...\n...":                                                                                     true,
		"...\nWhy 4 times; ...\n...":                                                                                     false,
		"Ascend910-5 is ...":                                                                                             false,
		"...\nNext ...\nWhy ...":                                                                                         false,
		"":                                                                                                               false,
	} {
		if shows(slices.Collect(strings.Lines(shown)), output) != want {
			t.Errorf("%q: want %v", shown, want)
		}
	}
}
