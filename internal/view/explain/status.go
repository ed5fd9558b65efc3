package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// shownProblems keeps a badly broken file from pushing the chips off the screen.
const shownProblems = 5

// Status shows the whole node.
func Status(p *term.Printer, n *status.Node) {
	headline(p, n)
	Notices(p, n)
	mass(p, n.Mass, n.Time, n.Command)
	brake(p, n.Brake, n.Time)
	p.Paragraph()
	if len(n.Chips) > 0 {
		rows := [][]term.Cell{p.Header("CHIP", "STATE", "LEVEL", "FAULTS", "USED BY", "PROGRESS", "RETURNS", "RESETS LEFT")}
		for _, c := range n.Chips {
			rows = append(rows, chipRow(p, n, c))
		}
		p.Table("", rows)
		p.Paragraph()
	}
	answers(p, n)
	hangs(p, n)
	codeWords(p, false, n.Chips...)
	nextSteps(p, n)
	chipsOnProbation(p, n)
	checkers(p, n)
	p.Label(p.T("Limit"))
	for _, c := range n.Chips {
		heldBack(p, &c)
	}
	switchList(p, n, shownSwitchFaults)
	offering(p, n)
	services(p, n)
	policy(p, n.Policy)
	resets(p, n)
	drains(p, n)
	reboots(p, n)
	contests(p, n.Chips...)
	p.Label(p.T("Repair"))
	for _, c := range n.Chips {
		if c.Repair != nil {
			about(p, term.Bad.Text(c.Name), c.Repair.Detail)
		}
	}
	p.Label(p.T("Jobs"))
	for _, problem := range n.JobProblems {
		p.Line(term.Warn.Text(problem))
	}
	p.Label(p.T("Note"))
	if n.DiePolicyProblem != "" {
		p.Line(term.Warn.Text(n.DiePolicyProblem))
	}
	if n.PollingOnly != "" {
		p.Say("faults are found by polling alone: %s", n.PollingOnly)
	}
	if n.Topology != nil {
		for _, lack := range n.Topology.Lacks {
			p.Say("rank tables lack %s", lack)
		}
	}
	setAside(p, n)
	if n.UsageUnknown != "" {
		p.Say("USED BY may be out of date: %s", n.UsageUnknown)
	}
	if s := n.Switches; s != nil && s.Bad() {
		p.Paragraph()
		p.Stress(term.Bold, "For the switches: {%s}", n.Command("why switches"))
	}
	for _, s := range status.States() {
		if i := slices.IndexFunc(n.Chips, func(c status.Chip) bool {
			return c.State == s && (s != status.Healthy || c.Answer.Cause == answer.Flapping || c.Hang != nil)
		}); i >= 0 {
			p.Paragraph()
			p.Stress(term.Bold, "For the cause and what to do: {%s}", n.Command("why %d", n.Chips[i].ID))
			return
		}
	}
}

func setAside(p *term.Printer, n *status.Node) {
	if len(n.SetAside) == 0 {
		return
	}
	names := pick.Each(n.SetAside, func(s status.SetAside) string {
		return p.F("%s (%s)", s.Name, cmp.Or(s.Product, p.T("from the ConfigMap")))
	})
	p.Say("another product's isolations and escalations were set aside %s: %s",
		p.Relative(n.SetAside[len(n.SetAside)-1].Time, n.Time), p.List(names))
}

func headline(p *term.Printer, n *status.Node) {
	line := []term.Cell{term.Bold.Text(n.Node), colon(p), term.Plain.Text(p.T("the chips' health is not known yet"))}
	if m := n.Missing; m != nil && len(n.Chips) > 0 {
		line[2] = term.Bad.Text(p.F("%d of %s", m.Answering, productCount(p, m.Expected, n.Product)))
	} else if len(n.Chips) > 0 {
		line[2] = term.Plain.Text(productCount(p, len(n.Chips), n.Product))
	}
	counts := map[status.State]int{}
	for _, c := range n.Chips {
		counts[n.Seen(c)]++
	}
	states, _ := tally(p, status.States(), counts, seen)
	if s := n.Switches; s != nil && s.State != status.Healthy {
		word := state(p, s.State)
		states = append(states, p.Cells([]term.Style{word.Style}, "; {switches %s}", word.Text)...)
	}
	p.Line(append(append(line, states...), term.Dim.Text("  "+term.Dated(n.Time)))...)
}

// first shows one of a list, and how many more there are.
func first(list []string) term.Cell {
	switch len(list) {
	case 0:
		return term.Dim.Text("-")
	case 1:
		return term.Plain.Text(list[0])
	}
	return term.Plain.Textf("%s +%d", list[0], len(list)-1)
}

func chipRow(p *term.Printer, n *status.Node, c status.Chip) []term.Cell {
	level, left := first(nil), first(nil)
	if c.Level.Value != pb.Level_LEVEL_UNSPECIFIED {
		level = term.Plain.Text(c.Level.String())
	} else if c.NetworkLevel.Value != pb.Level_LEVEL_UNSPECIFIED {
		level = term.Plain.Text(p.F("%s (network)", c.NetworkLevel))
	}
	if t := c.Tokens; t != nil && !n.Resets.Off() {
		if left = term.Plain.Textf("%d/%d", t.Left, t.Limit); t.Left == 0 {
			left.Style = term.Bad
		}
	}
	faults := slices.Clone(c.Faults)
	slices.SortStableFunc(faults, func(a, b status.Fault) int { return b.Level.Value.Compare(a.Level.Value) })
	return []term.Cell{
		term.Plain.Text(c.Name), seen(p, n.Seen(c)), level,
		first(pick.Each(faults, func(f status.Fault) string { return f.Code })),
		first(c.UsedBy),
		first(pick.Each(c.Progress, func(p status.Progress) string { return p.Text })),
		returns(p, c.Answer, n.Time), left,
	}
}

func returns(p *term.Printer, a answer.Answer, now time.Time) term.Cell {
	switch {
	case !a.Out:
		return first(nil)
	case !a.Returns.IsZero():
		return term.Plain.Text(p.Relative(a.Returns, now))
	case a.NeedsPerson():
		return term.Plain.Text(p.T("by hand"))
	}
	return term.Plain.Text(p.T("not known"))
}

// answers has one line for the chips that share an answer, and none for those that are healthy.
func answers(p *term.Printer, n *status.Node) {
	p.Label(p.T("Why"))
	told := pick.All(n.Chips, func(c status.Chip) bool { return c.Answer.Cause != answer.None })
	sentences, chips := []string{}, map[string][]npu.ChipID{}
	for _, c := range told {
		text := sentence(p, n, &c)
		sentences, chips[text] = append(sentences, text), append(chips[text], c.ID)
	}
	for _, text := range pick.Distinct(sentences) {
		about(p, term.Bold.Text(p.Chips(slices.Sorted(slices.Values(chips[text])))), text)
	}
}

func services(p *term.Printer, n *status.Node) {
	p.Label(p.T("Services"))
	var ready []string
	for _, s := range n.Services {
		switch s.State {
		case status.Ready:
			ready = append(ready, string(s.Name))
		case status.Waiting:
			p.Stress(term.Warn, "{%s is waiting} for %s", s.Name, strings.Join(s.WaitingFor, p.T(", and for ")))
		case status.Down:
			p.Stress(term.Bad, "{%s is down}: its log says why", s.Name)
		case status.Frozen:
			p.Stress(term.Bad, "{%s is frozen}: it is on the bus and does not answer, so restart it", s.Name)
		case status.Unused:
		}
	}
	if len(ready) > 0 {
		p.Stress(term.Good, "{ready}: %s", p.List(ready))
	}
}

func policy(p *term.Printer, policy status.Policy) {
	p.Label(p.T("Policy"))
	rules := policy.FrequencyRules + policy.DurationRules
	summary := p.F("%s, %s; plugins: %s", codeCount(p, policy.Codes), p.N(rules, "%d rule", "%d rules", rules), cmp.Or(p.List(policy.Plugins), p.T("none")))
	if policy.Words > 0 {
		summary = p.F("%s; words for %s", summary, codeCount(p, policy.Words))
	}
	if policy.Hash != "" {
		summary = p.F("%s; hash %s", summary, policy.Hash)
	}
	switch {
	case !policy.Loaded:
		p.Line(term.Bad.Text(p.T("not loaded")))
	case policy.Broken():
		p.Stress(term.Bad, "{loaded with errors}: %s", summary)
	default:
		p.Stress(term.Good, "{loaded}: %s", summary)
	}
	for _, plugin := range policy.Plugins {
		if count := policy.Notices[plugin]; count > 0 {
			p.Line(term.Plain.Text(p.N(count, "%s has yet to finish %d notice", "%s has yet to finish %d notices", plugin, count)))
		}
	}
	for _, problem := range policy.Problems[:min(len(policy.Problems), shownProblems)] {
		place, style := problem.File, term.Bad
		if problem.Line > 0 {
			place += fmt.Sprintf(":%d:%d", problem.Line, problem.Column)
		}
		if problem.Warning {
			style = term.Warn
		}
		about(p, style.Text(place), problem.Message)
	}
	if more := len(policy.Problems) - shownProblems; more > 0 {
		p.Say(`and %d more: see "npuguard validate"`, more)
	}
}

func resets(p *term.Printer, n *status.Node) {
	p.Label(p.T("Resets"))
	r := n.Resets
	mode := p.T("unknown")
	if r.Mode.Value != pb.ResetMode_RESET_MODE_UNSPECIFIED {
		mode = p.Enum(r.Mode.Value, "RESET_MODE_")
	}
	switch {
	case r.Off():
		p.Say("off; -hotReset=2 switches them on")
	case r.Tokens != nil:
		p.Say("%s; the node has %s", mode, tokens(p, r.Tokens, n))
	default:
		p.Linef("%s", mode)
	}
	for _, one := range r.Pauses {
		p.Line(term.Warn.Text(pause(p, &one, n.Time)))
		p.Line(term.Dim.Text("  "+p.T("to end that: ")), term.Bold.Text(one.Command))
	}
	if r.Current != nil {
		p.Line(underWay(p, n))
	}
	for _, o := range r.Orders {
		openOrder(p, n, o)
	}
	for _, c := range n.Chips {
		// The pause has been told, and the table shows who waits for a release.
		if b := c.Blocked; b != nil && !c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_PAUSED) &&
			(!c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_LEVEL) || c.Release == nil) {
			p.Say("%s is not being reset: %s", c.Name, blocked(p, b, n.Time))
		}
	}
	if r.Last != nil {
		p.Linef("%s", lastReset(p, n))
	}
}
