package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownFiles is how many files are named for each cause of leaving them out.
const shownFiles = 10

func (b *builder) lack(format string, args ...any) {
	b.lacks = append(b.lacks, b.scrub.text(words.Safe(fmt.Sprintf(format, args...))))
}

func (b *builder) lackFiles(byCause map[string]leftOut) {
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		list := strings.Join(byCause[cause].first, ", ")
		if more := byCause[cause].more; more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		b.lack("Files that %s, in %s: %s.", cause, b.OutputDir, list)
	}
}

// summary is the page to read first.
func (b *builder) summary() string {
	var text strings.Builder
	p, n := term.NewPrinter(&text), b.Node
	p.Linef("Bundle of %s, made %s by npuguard %s", n.Node, n.Time.Format("2006-01-02 15:04:05 MST"), b.Version)
	p.Paragraph()
	p.Label("Hardware")
	p.Linef("%s", strings.TrimSpace(n.Product+" "+n.Model))
	p.Label("Versions")
	p.Linef("driver %s", cmp.Or(n.DriverVersion, "not known"))
	for _, s := range n.Services {
		if s.Version != "" {
			p.Linef("%s %s", s.Name, s.Version)
		}
	}
	p.Label("Lacks")
	for _, lack := range b.lacks {
		p.Linef("%s", lack)
	}
	p.Label("Files")
	p.Table("", [][]term.Cell{
		{term.Plain.Text("status.json"), term.Plain.Text("every chip's state, part and wear")},
		{term.Plain.Text("history.txt, history.json"), term.Plain.Text("what happened, with what the hooks printed")},
		{term.Plain.Text("hooks/"), term.Plain.Text("the files that plugins saved, with each archive unpacked into a folder")},
		{term.Plain.Text("policy/, recording.json"), term.Plain.Text("for: npuguard replay --config-dir policy recording.json")},
	})
	p.Linef("URLs, and whatever looked like a credential, have been removed.")
	if len(b.Chips) == 0 {
		p.Paragraph()
		explain.Status(p, n)
	}
	if len(b.Chips) == 0 && n.Switches != nil && len(n.Switches.Faults) > 0 {
		p.Paragraph()
		explain.WhySwitches(p, n)
	}
	for _, c := range n.Chips {
		if slices.Contains(b.Chips, c.ID) || len(b.Chips) == 0 && c.Next.Step != "" {
			p.Paragraph()
			explain.Why(p, n, &c)
		}
	}
	return b.scrub.text(text.String())
}
