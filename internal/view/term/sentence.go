package term

import (
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
)

// seam stands for a format's braces while it is filled in, so that braces in an argument stay text.
const seam = "\x00\uffff"

// Cells translates a sentence, and gives each part in braces the next of the styles.
// So a translation keeps the sentence whole, and may move what stands out.
func (p *Printer) Cells(styles []Style, format words.Msg, args ...any) []Cell {
	text := fmt.Sprintf(strings.NewReplacer("{", seam, "}", seam).Replace(p.T(format)), args...)
	cells := pick.Each(strings.SplitN(text, seam, 2*len(styles)+1), Plain.Text)
	for i := 1; i < len(cells); i += 2 {
		cells[i].Style = styles[i/2]
	}
	return cells
}

// Say writes one plain line in the reader's language.
func (p *Printer) Say(format words.Msg, args ...any) { p.Line(Plain.Text(p.F(format, args...))) }

// Stress is [Printer.Say] with the part in braces in a style.
func (p *Printer) Stress(style Style, format words.Msg, args ...any) {
	p.Line(p.Cells([]Style{style}, format, args...)...)
}

// Header returns the first row of a table, in the reader's language.
func (p *Printer) Header(names ...words.Msg) []Cell { return Header(pick.Each(names, p.T)...) }
