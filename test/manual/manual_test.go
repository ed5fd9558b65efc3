//go:build manual

package manual

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

//nolint:gochecknoglobals // one binary serves all the tests, and a flag must exist before they start
var (
	bench    = rig.Rig{Cluster: true}
	patience = flag.Duration("patience", bustest.Patience, "how long to repeat a command that does not show what the page does")
)

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

func TestPages(t *testing.T) {
	bench.Plugin(t)
	chinese := pages(t, true)
	for name, steps := range pages(t, false) {
		pair(steps, chinese[strings.Replace(name, ".md", ".zh.md", 1)])
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for title, steps := range stories(withScenes(t, name, steps)) {
				t.Run(title, func(t *testing.T) {
					t.Parallel()
					s := newStory(t)
					for _, st := range steps {
						s.take(st)
					}
				})
			}
		})
	}
}

// pair gives each command its Chinese twin. Another test holds that they are the same commands.
func pair(english, chinese []step) {
	chinese = pick.All(chinese, func(st step) bool { return st.kind == typed })
	for i := range english {
		if english[i].kind == typed && len(chinese) > 0 {
			english[i].chinese, chinese = &chinese[0], chinese[1:]
		}
	}
}

// withScenes adds the set-up that is too long for the page. The archive testdata/PAGE.txtar has it by heading:
// the file HEADING comes before that section, and "HEADING, after" after it. The line "scene NAME" stands for the file NAME.
func withScenes(t *testing.T, page string, steps []step) (all []step) {
	t.Helper()
	path := "testdata/" + strings.TrimSuffix(page, ".md") + ".txtar"
	archive, err := txtar.ParseFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return steps
	}
	bustest.Must(t, err)
	scenes := map[string]string{}
	for _, f := range archive.Files {
		scenes[f.Name] = string(f.Data)
	}
	add := func(name string) {
		all = append(all, commands(hidden, path+", "+name, 1, scenes[name])...)
		delete(scenes, name)
	}
	var section string
	for _, st := range steps {
		if st.kind == heading {
			add(section + ", after")
			section = st.text
			all = append(all, st)
			add(section)
		} else if name, ok := strings.CutPrefix(st.text, "scene "); ok && st.kind == hidden && scenes[name] != "" {
			add(name)
		} else {
			all = append(all, st)
		}
	}
	add(section + ", after")
	for name := range scenes {
		t.Errorf("%s has no heading for the scene %q", page, name)
	}
	return all
}

// stories cuts the steps at each "fresh", and names each part after the heading under which it begins.
func stories(steps []step) map[string][]step {
	found, title, section := map[string][]step{}, "top", ""
	for _, st := range steps {
		switch {
		case st.kind == heading:
			section = st.text
			found[title] = append(found[title], st)
		case st.kind == hidden && st.text == "fresh":
			for title = section; found[title] != nil; {
				title += "+"
			}
			found[title] = []step{{kind: heading, text: section}}
		default:
			found[title] = append(found[title], st)
		}
	}
	return found
}
