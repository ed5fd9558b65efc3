// Package chronicle lays out what happened on a node or in a fleet, for a person at a terminal.
package chronicle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// History shows what happened, oldest first, and then the repeat offenders.
func History(ctx context.Context, p *term.Printer, n *status.Node, h *history.Reading) error {
	period(p, n.Node, h.History, n.Time)
	explain.Notices(p, n)
	if err := items(ctx, p, h, func(it history.Item) { Item(p, n, it) }); err != nil {
		return err
	}
	if len(h.Offenders) > 0 {
		p.Paragraph()
		offenders(p, n, h.Offenders)
	}
	return nil
}

func period(p *term.Printer, whose string, h history.History, now time.Time) {
	span := "all that is known, up to "
	if !h.Since.IsZero() {
		span = "from " + term.Dated(h.Since) + " to "
	}
	p.Line(term.Bold.Text(whose), term.Plain.Text(": "+span+term.Dated(now)))
	for _, sentence := range h.Caveats() {
		p.Line(term.Warn.Text(sentence))
	}
}

// items leaves an error in writing to the printer.
func items(ctx context.Context, p *term.Printer, h *history.Reading, show func(history.Item)) error {
	p.Paragraph()
	if h.Omitted > 0 {
		p.Line(term.Dim.Textf("%s left out; --limit 0 shows all. Escalations, releases, resets and commands are the last to go.", words.Count(h.Omitted, "older line")))
	}
	year := 0 // of the line before, as a line's time has none
	err := h.Each(ctx, func(it history.Item) error {
		if next := it.Time.Local().Year(); next != year {
			if year != 0 || h.Since.IsZero() || next != h.Since.Local().Year() {
				p.Line(term.Dim.Textf("In %d:", next))
			}
			year = next
		}
		show(it)
		return p.Err()
	})
	if err != nil && !errors.Is(err, p.Err()) {
		return err
	}
	if year == 0 {
		further := ""
		if !h.Known.Since.IsZero() && h.Known.Since.Before(h.Since) {
			further = " To look further back: --since all"
		}
		p.Linef("%s%s", h.Nothing(), further)
	}
	return nil
}

// Item shows one thing that happened. Its columns depend on the node alone, so that live lines align.
func Item(p *term.Printer, n *status.Node, it history.Item) { item(p, n, it, term.Local(it.Time)) }

func item(p *term.Printer, n *status.Node, it history.Item, when string) {
	chip, width := "", len("chip 255")
	if it.Chip != nil {
		chip = explain.ChipName(n, *it.Chip)
	}
	for _, c := range n.Chips {
		width = max(width, len(c.Name))
	}
	var last term.Cell
	switch {
	case it.Run != nil:
		last = term.Dim.Text("; last " + term.Local(it.Run.Last))
	case it.Daily != nil && it.Daily.Count > 1:
		last = term.Dim.Text("; last " + term.Local(it.Daily.Last))
	}
	p.Line(term.Dim.Text(when), term.Plain.Textf("  %-*s  ", width, chip), style(it).Text(it.Text), last, aside(it.Words))
	indent := strings.Repeat(" ", len(when)+width+6)
	if it.Hook != nil {
		p.Quote(indent, it.Hook.Output)
	}
	if r := it.Reset; r != nil {
		about := words.Chips(r.Group)
		if len(r.Codes) > 0 {
			about += ", for " + strings.Join(r.Codes, ", ")
		}
		if !r.Finished.IsZero() {
			about += ", took " + took(r.Finished.Sub(r.Started))
		}
		p.Line(term.Dim.Text(indent + about + "; trace " + r.TraceID + explain.ByOrder(&r.Reset)))
		if list := steps(r.Steps); len(list) > 0 {
			p.Line(term.Dim.Text(indent + "steps: " + strings.Join(list, ", ")))
		}
		for _, h := range r.Hooks {
			outcome := term.Plain.Text(words.Because(h.Outcome.Words(), h.Error))
			if !h.OK() {
				outcome.Style = term.Warn
			}
			p.Line(term.Plain.Textf("%s%s of %s: ", indent, h.Hook, h.Plugin), outcome, term.Dim.Text(" ("+took(h.Finished.Sub(h.Started))+")"))
			p.Quote(indent+"  ", h.Output)
		}
		for _, note := range r.Notes {
			p.Line(term.Warn.Text(indent + "note: " + note))
		}
	}
}

// steps lists those that failed, or that took long enough to matter.
func steps(all []status.Step) (list []string) {
	for _, s := range all {
		switch d := s.Finished.Sub(s.Started); {
		case s.Error != "":
			list = append(list, s.Name+" failed after "+took(d))
		case d >= time.Second/2:
			list = append(list, s.Name+" "+took(d))
		}
	}
	return list
}

func took(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Milliseconds(), "ms")
	}
	return words.Span(d)
}

func style(it history.Item) term.Style {
	switch {
	case it.Reset != nil && !it.Reset.Ended():
		return term.Busy
	case it.Release != nil, it.Reset != nil && it.Reset.Outcome.Value == pb.Outcome_OUTCOME_SUCCEEDED:
		return term.Good
	case it.Switches != nil:
		return explain.State(it.Switches.State).Style
	case it.SwitchFault != nil && !it.SwitchFault.Ended:
		return term.Warn
	case it.Escalation != nil, it.Reset != nil:
		return term.Bad
	case it.Fault != nil && it.Fault.Expected:
		return term.Dim
	case it.Fault != nil && it.Fault.Occurred(), it.Daily != nil, it.Hook != nil && !it.Hook.OK():
		return term.Warn
	case it.Command != nil:
		return term.Bold
	}
	return term.Plain
}

func offenders(p *term.Printer, n *status.Node, list []history.Offender) {
	p.Line(term.Bold.Text("Repeat offenders"), term.Plain.Text(" on "+strings.TrimSuffix(n.Node+", "+strings.TrimSpace(n.Product+" "+n.Model), ", ")))
	rows := [][]term.Cell{term.Header("CHIP", "CARD", "FAULTS", "ISOLATIONS", "RESETS", "CODE", "TIMES", "FIRST", "LAST")}
	for _, o := range list {
		card, resets := term.Dim.Text("-"), term.Plain.Textf("%d", o.Resets)
		if c := n.Chip(o.Chip); c != nil && c.Card >= 0 {
			card = term.Plain.Textf("%d", c.Card)
		}
		if o.FailedResets > 0 {
			resets = term.Bad.Textf("%d (%d failed)", o.Resets, o.FailedResets)
		}
		faults := term.Plain.Textf("%d", o.Faults)
		if o.PutDown > 0 {
			faults = term.Plain.Textf("%d (and %d put down to jobs)", o.Faults, o.PutDown)
		}
		row := []term.Cell{term.Plain.Text(explain.ChipName(n, o.Chip) + formerPart(o)), card, faults, term.Plain.Textf("%d", o.Isolations), resets}
		if len(o.Codes) == 0 {
			rows = append(rows, append(row, term.Dim.Text("-")))
		}
		for _, c := range o.Codes {
			rows = append(rows, append(row,
				term.Plain.Text(c.Code), term.Plain.Textf("%d", c.Count), term.Plain.Text(term.Local(c.First)), term.Plain.Text(term.Local(c.Last)+aside(c.Words).Text)))
			row = make([]term.Cell, len(row))
		}
	}
	p.Table("", rows)
}

// formerPart follows the slot's name in the row of a part that is no longer there.
func formerPart(o history.Offender) string {
	if o.Left.IsZero() {
		return ""
	}
	return " (former part, " + cmp.Or(o.Part.Serial, o.Part.DieID) + ")"
}

// aside is a code's words, to follow the line that names it.
func aside(title string) term.Cell {
	if title == "" {
		return term.Cell{}
	}
	return term.Dim.Text("  [" + title + "]")
}
