package explain

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// shownOccurrences bounds each list of them. A rule may count a hundred.
const shownOccurrences = 10

// Why shows one chip, and ends with what to do next.
func Why(p *term.Printer, n *status.Node, c *status.Chip) {
	p.Line(append(chipHeadline(p, n, c), term.Dim.Text("  "+p.F("%s, %s", n.Node, term.Dated(n.Time))))...)
	Notices(p, n)
	p.Paragraph()
	if p.Label(p.T("Why")); c.Answer.Cause != answer.None {
		p.Line(term.Bold.Text(sentence(p, n, c)))
	}
	if c.Flaps != "" && c.Answer.Cause != answer.Flapping {
		p.Line(term.Warn.Text(c.Flaps))
	}
	hang(p, n, c)
	codeWords(p, true, *c)
	if p.Label(p.T("Next")); c.Next.Step != "" {
		p.Line(nextStep(p, c.Next, n.Time))
	}
	p.Label(p.T("Limit"))
	heldBack(p, c)
	p.Label(p.T("Driver"))
	if c.Absent && c.Answer.Cause != answer.Absent {
		p.Say("does not list the chip, or has never answered for it")
	}
	if c.Blind != "" {
		p.Say("cannot read the chip, so this is how it was last seen: %s", c.Blind)
	}
	if p.Label(p.T("Offer")); c.Withheld != nil && c.Answer.Cause != answer.Withheld {
		p.Stress(term.Warn, "{withheld from new pods}: %s", c.Withheld.Detail)
	} else if !c.WithheldAt.IsZero() {
		p.Say("ends %s, if nothing confirms the chip's health by then", p.When(c.WithheldAt, n.Time))
	}
	for _, r := range append(pick.All(c.Reasons, c.Causes), slices.DeleteFunc(slices.Clone(c.Reasons), c.Causes)...) {
		reason(p, n, c, r)
		relapse(p, r.Relapse)
	}
	check(p, n, c)
	probation(p, n, c)
	faults(p, n, c)
	for _, progress := range c.Progress {
		p.Label(p.T("Counting"))
		p.Stress(term.Warn, "{%s: %s}; %s", progress.Code, progress.Text, rule(p, progress.Rule))
		occurrences(p, progress.Occurrences, 0, n.Time)
	}
	units(p, n, c)
	contests(p, *c)
	reset(p, n, c)
	drains(p, n, c.ID)
	part(p, n, c)
	p.Label(p.T("Earlier"))
	for _, r := range slices.Backward(c.Releases) {
		p.Say("released %s %s", p.Relative(r.Time, n.Time), r.Text)
	}
	whatToDo(p, n.Next(c))
}

func whatToDo(p *term.Printer, steps []status.Advice) {
	p.Paragraph()
	p.Line(term.Bold.Text(p.T("What to do")))
	for _, step := range steps {
		p.Linef("  %s", step.Text)
		if step.Command != "" {
			p.Line(term.Busy.Text("      " + step.Command))
		}
	}
}

// chipHeadline is the chip's state, and what that means for jobs.
func chipHeadline(p *term.Printer, n *status.Node, c *status.Chip) []term.Cell {
	word := seen(p, n.Seen(*c))
	if c.Answer.Cause == answer.NotBack { // its state is still that of its reset
		word = term.Bad.Text(p.T("not back from a reset"))
	}
	say := func(format words.Msg, more ...any) []term.Cell {
		return p.Cells([]term.Style{term.Bold, word.Style}, format, append([]any{c.Name, word.Text}, more...)...)
	}
	if n.Seen(*c) == status.Unknown && c.Answer.Cause != answer.Flapping {
		return say(wasState)
	}
	switch c.State {
	case status.Isolated, status.Resetting, status.Absent:
		return say(isOut)
	case status.Checking:
		return say(isChecking)
	case status.Unhealthy:
		if c.Answer.Cause == answer.Check {
			return say(isOut)
		}
		if c.WithCard {
			return say(isOutWithCard)
		}
		return say(isOutAt, c.Level)
	case status.Withheld, status.Held:
		return say(isKept)
	case status.InMaintenance:
		return say(isMaintained)
	case status.Draining:
		return say(isDraining)
	case status.Degraded:
		if c.NetworkUnhealthy {
			return say(networkIsAt, c.NetworkLevel)
		}
		return say(servesAt, c.Level)
	case status.Healthy:
		if c.Answer.Cause == answer.Flapping {
			return say(flaps)
		}
	case status.Blind, status.Unknown:
	}
	return say(isState)
}

// The headlines. Each takes the chip's name and its state, and some a level.
const (
	isState       words.Msg = "{%s} is {%s}."
	wasState      words.Msg = "{%s} was {%s}."
	isOut         words.Msg = "{%s} is {%s}: no job gets it."
	isOutAt       words.Msg = "{%s} is {%s}, at %s: no job gets it."
	isOutWithCard words.Msg = "{%s} is {%s}, as the other chip of its card is: no job gets it."
	isChecking    words.Msg = "{%s} is {%s}: no new job gets it until it has passed."
	isKept        words.Msg = "{%s} is {%s}: a running job keeps it, and no other gets it."
	isMaintained  words.Msg = "{%s} is in {%s}: a running job keeps it, and no other gets it."
	isDraining    words.Msg = "{%s} is {%s}: its job may finish, and no other gets it."
	networkIsAt   words.Msg = "{%s} is {%s}: it is in service, but its network is at %s."
	servesAt      words.Msg = "{%s} is {%s}, at %s: it is in service."
	flaps         words.Msg = "{%s} is {%s} now, but it flaps."
)

// reason calls only the answer's reason the cause, and lets no other time pass for the chip's return.
func reason(p *term.Printer, n *status.Node, c *status.Chip, r status.Reason) {
	a := c.Answer
	if p.Label(p.T("Also")); c.Causes(r) || a.Cause == answer.Unknown {
		p.Label(p.T("Cause"))
	}
	if len(r.Occurrences) == 0 {
		p.Line(term.Plain.Text(r.Text), term.Dim.Text("  "+p.When(r.Time, n.Time)))
	} else {
		p.Say("%s:", r.Text)
		occurrences(p, r.Occurrences, int(r.Earlier), n.Time)
		if r.Kind == status.ByFrequency && r.Time.After(r.Occurrences[len(r.Occurrences)-1]) {
			p.Say("and again since, most recently %s", p.When(r.Time, n.Time))
		}
	}
	p.Label(p.T("Rule"))
	switch {
	case r.Rule != nil:
		p.Linef("%s %s", r.Code, rule(p, *r.Rule))
	case r.Code != "":
		p.Say("the policy has none for %s now; the chip stays at %s", r.Code, r.Level)
	}
	p.Label(p.T("Release"))
	switch o := r.Release; {
	case r.QuietSeconds == nil:
		p.Line(term.Warn.Text(o.Detail))
	case o.Obstacle == status.NoObstacle && a.Out && !o.Due.Equal(a.Returns):
		p.Say("this ends after %s without the fault, which alone does not bring the chip back", p.Seconds(*r.QuietSeconds))
	case o.Obstacle == status.NoObstacle:
		p.Stress(term.Good, "{%s}, after %s without the fault", p.When(o.Due, n.Time), p.Seconds(*r.QuietSeconds))
	case o.Obstacle == status.ServiceDown:
		p.Stress(term.Warn, "{not known while %s}; it takes %s without the fault", o.Detail, p.Seconds(*r.QuietSeconds))
	default:
		p.Stress(term.Warn, "{not while %s}; it takes %s without the fault", o.Detail, p.Seconds(*r.QuietSeconds))
	}
}

func occurrences(p *term.Printer, times []time.Time, earlier int, now time.Time) {
	var rows [][]term.Cell
	for i, t := range times {
		if i >= len(times)-shownOccurrences {
			rows = append(rows, []term.Cell{term.Dim.Textf("%d.", earlier+i+1), term.Plain.Text(p.Local(t)), term.Dim.Text(p.Relative(t, now))})
		}
	}
	p.Table("  ", rows)
}

func faults(p *term.Printer, n *status.Node, c *status.Chip) {
	p.Label(p.T("Faults"))
	var rows [][]term.Cell
	for _, f := range c.Faults {
		code, since := term.Warn.Text(f.Code), p.F("active since %s", p.When(f.Since, n.Time))
		if f.Unhealthy {
			code.Style = term.Bad
		}
		escalated := slices.ContainsFunc(c.Reasons, func(r status.Reason) bool { return r.Kind == status.ByDuration && r.Code == f.Code })
		if f.Rule != nil && !escalated {
			since = both(p, since, rule(p, *f.Rule))
		}
		rows = append(rows, []term.Cell{code, term.Plain.Text(f.Level.String()), term.Plain.Text(since)})
	}
	if p.Table("", rows); len(rows) == 0 && !n.Known(*c) {
		p.Say("none known")
	} else if len(rows) == 0 {
		p.Say("none active")
	}
}

func reset(p *term.Printer, n *status.Node, c *status.Chip) {
	p.Label(p.T("Reset"))
	r := n.Resets
	switch ordered := slices.IndexFunc(r.Orders, func(o status.OpenOrder) bool { return o.Covers(c.ID) }); {
	case r.Current.Covers(c.ID):
		p.Line(underWay(p, n))
	case ordered >= 0:
		openOrder(p, n, r.Orders[ordered])
	case c.State == status.Resetting && c.Blocked == nil:
		p.Say("none is under way")
	case c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_PAUSED) && len(r.Pauses) > 0:
		for _, one := range r.Pauses {
			p.Stress(term.Warn, "{not now}: resets are %s", pause(p, &one, n.Time))
		}
	case c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_LEVEL):
		p.Say("no: %s", c.Blocked.Detail)
	case c.Blocked != nil:
		p.Stress(term.Warn, "{not now}: %s", blocked(p, c.Blocked, n.Time))
	case c.Absent:
		p.Say("no: a chip that the driver does not list is never reset")
	case c.Unhealthy && !c.WithCard && c.Answer.Cause != answer.Check:
		p.Say("the resetter has yet to judge the chip")
	case c.NoGroup != "" && !r.Off():
		p.Say("not needed, and none could be made: %s", c.NoGroup)
	default:
		p.Say("not needed")
	}
	if t := c.Tokens; t != nil && !r.Off() && (c.Resettable() || t.Left < t.Limit) {
		p.Say("the chip has %s", tokens(p, t, n))
	}
	if len(c.Group) > 1 && c.Resettable() && c.State != status.Resetting {
		p.Say("a reset takes down %s", p.Chips(c.Group))
	}
	if r.Last.Covers(c.ID) {
		p.Linef("%s", lastReset(p, n))
	}
	if p.Label(p.T("Repair")); c.Repair != nil {
		p.Stress(term.Bad, "{marked} as needing a person")
	}
}
