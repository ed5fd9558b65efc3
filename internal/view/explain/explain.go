// Package explain lays out a node's status and its history for a person at a terminal.
package explain

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// dryRunNotice is what every command says of a node that is in a dry run.
const dryRunNotice words.Msg = "DRY RUN: npuguard decides and records, but tells Kubernetes nothing, runs no hook and resets nothing."

// Notices says what makes anything that is shown of the node less than it seems.
func Notices(p *term.Printer, n *status.Node) {
	nodeNotices(p, n)
	switchNotice(p, n)
}

func nodeNotices(p *term.Printer, n *status.Node) {
	staleness(p, n)
	digestNotices(p, n)
	if n.DryRun {
		p.Line(term.Warn.Text(p.T(dryRunNotice)))
	}
	for _, s := range n.Services {
		if s.Stopped() && !n.Silent() {
			p.Stress(term.Bad, "{The %s is %s}: %s.", s.Name, s.State.Words(p.Lang), p.T(consequence(s.Name)))
		}
	}
	switch d := n.Disk; {
	case d != nil && d.Failure != "":
		p.Stress(term.Bad, "{Nothing can be saved}: %s. No new pod gets a chip. Free the disk, or mend it.", d.Failure)
	case d != nil && d.Full:
		p.Stress(term.Warn, "{The disk of %s is full}: npuguard lives on its reserve, of which %d MiB are left.", d.Path, d.ReserveBytes>>20)
	}
	if n.Blind != "" {
		p.Stress(term.Bad, "{The driver is out of reach}, so the chips are shown as last seen: %s", n.Blind)
	}
	if m := n.Missing; m != nil && m.Overdue {
		p.Stress(term.Bad, "{Only %d of %d chips answer}: the node is marked for repair.", m.Answering, m.Expected)
	} else if m != nil {
		p.Stress(term.Warn, "{Only %d of %d chips answer}: the node is marked for repair if the rest do not boot.", m.Answering, m.Expected)
	}
}

func consequence(r role.Role) words.Msg {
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

// tally writes the counts that are not 0, each after a comma.
func tally[K comparable](p *term.Printer, order []K, counts map[K]int, show func(*term.Printer, K) term.Cell) (cells []term.Cell, total int) {
	for _, key := range order {
		if total += counts[key]; counts[key] > 0 {
			word := show(p, key)
			cells = append(cells, p.Cells([]term.Style{word.Style}, ", {%d %s}", counts[key], word.Text)...)
		}
	}
	return cells, total
}

func name(n *status.Node, id npu.ChipID) string {
	if c := n.Chip(id); c != nil {
		return c.Name
	}
	return n.Lang.Chips([]npu.ChipID{id})
}

func rule(p *term.Printer, r status.Rule) string {
	isolates := r.Level.Value == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU
	times := p.N(int(r.Times), "%d time", "%d times", r.Times)
	switch {
	case r.Times > 0 && isolates:
		return p.F("%s in %s isolates the chip", times, p.Seconds(r.WindowSeconds))
	case r.Times > 0:
		return p.F("%s in %s raises the chip to %s", times, p.Seconds(r.WindowSeconds), r.Level)
	case isolates:
		return p.F("lasting over %s isolates the chip", p.Seconds(r.FaultTimeoutSeconds))
	}
	return p.F("lasting over %s raises the chip to %s", p.Seconds(r.FaultTimeoutSeconds), r.Level)
}

func pause(p *term.Printer, one *status.Pause, now time.Time) string {
	text := p.F("%s %s, until someone resumes them", one.By(p.Lang), p.Relative(one.Since, now))
	if !one.Until.IsZero() {
		text = p.F("%s until %s", one.By(p.Lang), p.When(one.Until, now))
	}
	return p.Because(text, one.Why)
}

// both joins two clauses.
func both(p *term.Printer, first, second string) string { return p.F("%s; %s", first, second) }

func colon(p *term.Printer) term.Cell { return term.Plain.Text(p.T(": ")) }

// about writes a text after what it is about.
func about(p *term.Printer, subject term.Cell, text string) {
	p.Stress(subject.Style, "{%s}: %s", subject.Text, text)
}

// sentence is the chip's answer.
func sentence(p *term.Printer, n *status.Node, c *status.Chip) string {
	return c.Answer.Sentence(p.Lang, func(t time.Time) string { return p.When(t, n.Time) })
}

func tokens(p *term.Printer, t *status.Tokens, n *status.Node) string {
	text := p.N(int(t.Limit), "%d of %d reset left per %s", "%d of %d resets left per %s", t.Left, t.Limit, p.Seconds(n.Resets.WindowSeconds))
	if !t.Next.IsZero() {
		text = p.F("%s; one returns %s", text, p.Relative(t.Next, n.Time))
	}
	return text
}

func underWay(p *term.Printer, n *status.Node) term.Cell {
	r := n.Resets.Current
	text := p.F(`under way for %s, on %s: step "%s"`, name(n, r.Chip), p.Chips(r.Group), p.Enum(r.Phase.Value, "RESET_PHASE_"))
	if !r.Started.IsZero() {
		text = p.F("%s, started %s", text, p.Relative(r.Started, n.Time))
	}
	return term.Busy.Text(byOrder(p, text, r))
}

func lastReset(p *term.Printer, n *status.Node) string {
	r := n.Resets.Last
	text := p.F("the last, for %s, %s %s", name(n, r.Chip), p.Enum(r.Outcome.Value, "OUTCOME_"), p.Relative(r.Finished, n.Time))
	return byOrder(p, p.Because(text, r.Error), r)
}

func blocked(p *term.Printer, b *status.Block, now time.Time) string {
	if b.Until.IsZero() {
		return b.Detail
	}
	return p.F("%s, until %s", b.Detail, p.When(b.Until, now))
}
