// Package explain lays out a node's status and its history for a person at a terminal.
package explain

import (
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// dryRunNotice is what every command says of a node that is in a dry run.
const dryRunNotice = "DRY RUN: npuguard decides and records, but tells Kubernetes nothing, runs no hook and resets nothing."

// Notices says what makes anything that is shown of the node less than it seems.
func Notices(p *term.Printer, n *status.Node) {
	nodeNotices(p, n)
	switchNotice(p, n)
}

func nodeNotices(p *term.Printer, n *status.Node) {
	staleness(p, n)
	digestNotices(p, n)
	if n.DryRun {
		p.Line(term.Warn.Text(dryRunNotice))
	}
	for _, s := range n.Services {
		if s.Stopped() && !n.Silent() {
			p.Line(term.Bad.Textf("The %s is %s", s.Name, s.State), term.Plain.Text(": "+consequence(s.Name)+"."))
		}
	}
	switch d := n.Disk; {
	case d != nil && d.Failure != "":
		p.Line(term.Bad.Text("Nothing can be saved"), term.Plain.Text(": "+d.Failure+". No new pod gets a chip. Free the disk, or mend it."))
	case d != nil && d.Full:
		p.Line(term.Warn.Textf("The disk of %s is full", d.Path), term.Plain.Textf(": npuguard lives on its reserve, of which %d MiB are left.", d.ReserveBytes>>20))
	}
	if n.Blind != "" {
		p.Line(term.Bad.Text("The driver is out of reach"), term.Plain.Text(", so the chips are shown as last seen: "+n.Blind))
	}
	if m := n.Missing; m != nil && m.Overdue {
		p.Line(term.Bad.Textf("Only %d of %d chips answer", m.Answering, m.Expected), term.Plain.Text(": the node is marked for repair."))
	} else if m != nil {
		p.Line(term.Warn.Textf("Only %d of %d chips answer", m.Answering, m.Expected), term.Plain.Text(": the node is marked for repair if the rest do not boot."))
	}
}

func consequence(r role.Role) string {
	switch r {
	case role.Detector:
		return "no fault is seen, and nothing is released by time"
	case role.Upgrader:
		return "the chips are shown as it last judged them"
	case role.Resetter:
		return "no chip is reset"
	case role.Hookrunner:
		return "resets go ahead without their hooks"
	case role.Cmwriter:
		return "the ConfigMap is not kept up to date"
	case role.Allocator:
		return "no pod gets a chip, and no chip is reset"
	case role.Bus, role.Observer, role.Plugin, role.Operator:
	}
	return "what is shown may be out of date"
}

func state(s status.State) term.Cell {
	switch s {
	case status.Healthy:
		return term.Good.Text(string(s))
	case status.Resetting, status.Checking, status.Held, status.InMaintenance:
		return term.Busy.Text(string(s))
	case status.Blind, status.Withheld, status.Draining, status.Degraded:
		return term.Warn.Text(string(s))
	case status.Isolated, status.Absent, status.Unhealthy, status.Unknown:
	}
	return term.Bad.Text(string(s))
}

// seen is [state] on one node, where only a healthy chip becomes unknown.
func seen(s status.State) term.Cell {
	if s == status.Unknown {
		return term.Warn.Text("last seen healthy")
	}
	return state(s)
}

// tally writes the counts that are not 0, each after a comma.
func tally[K comparable](order []K, counts map[K]int, show func(K) term.Cell) (cells []term.Cell, total int) {
	for _, key := range order {
		if total += counts[key]; counts[key] > 0 {
			cells = append(cells, term.Plain.Text(", "), show(key).Style.Textf("%d %s", counts[key], show(key).Text))
		}
	}
	return cells, total
}

func name(n *status.Node, id npu.ChipID) string {
	if c := n.Chip(id); c != nil {
		return c.Name
	}
	return fmt.Sprint("chip ", id)
}

// effect is what a rule does, as in "a rule that ...".
func effect(level status.Level) string {
	if level.Value == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU {
		return "isolates the chip"
	}
	return "raises the chip to " + level.String()
}

func rule(r status.Rule) string {
	if r.Times > 0 {
		return fmt.Sprintf("%s in %s %s", words.Count(r.Times, "time"), words.Seconds(r.WindowSeconds), effect(r.Level))
	}
	return fmt.Sprintf("lasting over %s %s", words.Seconds(r.FaultTimeoutSeconds), effect(r.Level))
}

func pause(p *status.Pause, now time.Time) string {
	text := fmt.Sprintf("%s %s, until someone resumes them", p.By(), words.Relative(p.Since, now))
	if !p.Until.IsZero() {
		text = fmt.Sprintf("%s until %s", p.By(), term.When(p.Until, now))
	}
	return words.Because(text, p.Why)
}

// sentence is the chip's answer.
func sentence(n *status.Node, c *status.Chip) string {
	return c.Answer.Sentence(func(t time.Time) string { return term.When(t, n.Time) })
}

func tokens(t *status.Tokens, n *status.Node) string {
	text := fmt.Sprintf("%d of %s left per %s", t.Left, words.Count(t.Limit, "reset"), words.Seconds(n.Resets.WindowSeconds))
	if !t.Next.IsZero() {
		text += "; one returns " + words.Relative(t.Next, n.Time)
	}
	return text
}

func underWay(n *status.Node) term.Cell {
	r := n.Resets.Current
	text := fmt.Sprintf("under way for %s, on %s: step %q", name(n, r.Chip), words.Chips(r.Group), r.Phase)
	if !r.Started.IsZero() {
		text += ", started " + words.Relative(r.Started, n.Time)
	}
	return term.Busy.Text(text + byOrder(r))
}

func lastReset(n *status.Node) string {
	r := n.Resets.Last
	return words.Because(fmt.Sprintf("the last, for %s, %s %s", name(n, r.Chip), r.Outcome, words.Relative(r.Finished, n.Time)), r.Error) + byOrder(r)
}

func blocked(b *status.Block, now time.Time) string {
	if b.Until.IsZero() {
		return b.Detail
	}
	return b.Detail + ", until " + term.When(b.Until, now)
}
