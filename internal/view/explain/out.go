package explain

import (
	"cmp"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// narrowWords, in columns, keeps one long cause from pushing every row's next step off the screen.
const narrowWords = 48

// Out shows chips that are out, one a row, in the order given. The wide form cuts nothing short, and has more columns.
func Out(p *term.Printer, chips []status.OutChip, now time.Time, wide bool) {
	header := []words.Msg{"NODE", "CHIP", "STATE", "CODE", "WORDS", "AGE", "JOB", "NEXT"}
	if wide {
		header = append(header, "LEVEL", "RETURNS", "SERIAL", "WHY")
	}
	rows := [][]term.Cell{p.Header(header...)}
	for _, c := range chips {
		stands, meaning, age, job := state(p, c.State), cmp.Or(c.Words, c.Answer.Text), "", first(c.Jobs)
		if c.Stale {
			stands = term.Dim.Text(p.F("%s (stale)", stands.Text))
		}
		if !c.Since.IsZero() {
			age = p.Span(max(now.Sub(c.Since), 0))
		}
		next := orDash(c.Next.Brief(p.Lang, func(t time.Time) string { return p.Relative(t, now) }))
		if c.Next.By == answer.ByPerson {
			next.Style = term.Warn
		}
		if !wide {
			meaning = term.Clip(meaning, narrowWords)
		}
		row := []term.Cell{term.Plain.Text(c.Node), term.Plain.Text(c.Name), stands, orDash(c.Answer.Code), orDash(meaning), orDash(age), job, next}
		if wide {
			why := c.Answer.Text
			if c.Next.Text != "" {
				why = p.F("%s; next: %s", why, c.Next.Text)
			}
			row = append(row, orDash(c.Level.String()), returns(p, c.Answer, now), orDash(c.Serial), term.Plain.Text(why))
		}
		rows = append(rows, row)
	}
	p.Table("", rows)
}

func orDash(text string) term.Cell {
	if text == "" {
		return first(nil)
	}
	return term.Plain.Text(text)
}
