package explain

import (
	"slices"

	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownWords keeps a storm of codes from pushing the rest off the screen.
const shownWords = 8

// codeWords says once what each code of the chips means.
func codeWords(p *term.Printer, withAdvice bool, chips ...status.Chip) {
	p.Label(p.T("Means"))
	var shown []string
	for _, c := range chips {
		for _, w := range c.Words {
			if len(shown) == shownWords || slices.Contains(shown, w.Code) {
				continue
			}
			shown = append(shown, w.Code)
			if about(p, term.Bold.Text(w.Code), w.Title); withAdvice {
				for _, line := range w.Advice {
					p.Line(term.Dim.Text("  " + line))
				}
			}
		}
	}
}
