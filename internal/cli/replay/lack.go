package replay

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/view/term"
)

// Lack is a history, or a part of one, that an answer is without. Its JSON form is public.
type Lack struct {
	Node  string `json:"node,omitempty"` // empty for a file that does not get as far as naming one
	File  string `json:"file,omitempty"`
	Cause Cause  `json:"cause"`
	Text  string `json:"text"`
}

// Cause is the kind of a [Lack].
type Cause string

// The causes.
const (
	Missing     Cause = "missing"     // there is no history, or no point to start it from
	Partial     Cause = "partial"     // some of its time is missing, and the rest counts
	Damaged     Cause = "damaged"     // it cannot be read
	TooNew      Cause = "too-new"     // a later version wrote it
	Inexact     Cause = "inexact"     // the recorded policy does not give the recorded decisions again
	Repeated    Cause = "repeated"    // another recording holds all of it
	Overlapping Cause = "overlapping" // another holds some of it
)

func sortLacks(lacks []Lack) {
	slices.SortStableFunc(lacks, func(a, b Lack) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.File, b.File)) })
}

// shownLacks is for each cause, so that a common one hides no other.
const shownLacks = 10

// PrintLacks names what an answer is without, as a paragraph.
func PrintLacks(p *term.Printer, lacks []Lack) {
	if len(lacks) == 0 {
		return
	}
	var rows [][]term.Cell
	count, more := map[Cause]int{}, 0
	for _, l := range lacks {
		if count[l.Cause]++; count[l.Cause] > shownLacks {
			more++
			continue
		}
		name := cmp.Or(l.Node, l.File)
		if l.Node != "" && l.File != "" {
			name += " in " + l.File
		}
		rows = append(rows, []term.Cell{term.Plain.Text(name), term.Warn.Text(string(l.Cause)), term.Plain.Text(l.Text)})
	}
	p.Line(term.Warn.Text("Not counted:"))
	if p.Table("  ", rows); more > 0 {
		p.Line(term.Dim.Textf("  and %d more; --json lists them", more))
	}
	p.Paragraph()
}
