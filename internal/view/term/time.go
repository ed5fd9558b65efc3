package term

import "time"

// Local writes t in the local zone. In one language it is always as wide.
func (p *Printer) Local(t time.Time) string { return t.Local().Format(p.T("Jan 02 15:04:05")) }

// When is [Printer.Local] and [words.Lang.Relative] together.
func (p *Printer) When(t, now time.Time) string {
	return p.F("%s (%s)", p.Local(t), p.Relative(t, now))
}

// Local is [Printer.Local] in English, which is 15 characters wide.
func Local(t time.Time) string { return new(Printer).Local(t) }

// Dated writes t with its year and zone, for a heading.
func Dated(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// When is [Printer.When] in English.
func When(t, now time.Time) string { return new(Printer).When(t, now) }
