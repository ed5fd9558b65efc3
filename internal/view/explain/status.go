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
	"github.com/npuguard/npuguard/internal/model/words"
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
		rows := [][]term.Cell{term.Header("CHIP", "STATE", "LEVEL", "FAULTS", "USED BY", "PROGRESS", "RETURNS", "RESETS LEFT")}
		for _, c := range n.Chips {
			rows = append(rows, chipRow(n, c))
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
	p.Label("Limit")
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
	p.Label("Repair")
	for _, c := range n.Chips {
		if c.Repair != nil {
			p.Line(term.Bad.Text(c.Name), term.Plain.Text(": "+c.Repair.Detail))
		}
	}
	p.Label("Jobs")
	for _, problem := range n.JobProblems {
		p.Line(term.Warn.Text(problem))
	}
	p.Label("Note")
	if n.DiePolicyProblem != "" {
		p.Line(term.Warn.Text(n.DiePolicyProblem))
	}
	if n.PollingOnly != "" {
		p.Linef("faults are found by polling alone: %s", n.PollingOnly)
	}
	if n.Topology != nil {
		for _, lack := range n.Topology.Lacks {
			p.Linef("rank tables lack %s", lack)
		}
	}
	setAside(p, n)
	if n.UsageUnknown != "" {
		p.Linef("USED BY may be out of date: %s", n.UsageUnknown)
	}
	if s := n.Switches; s != nil && s.Bad() {
		p.Paragraph()
		p.Line(term.Plain.Text("For the switches: "), term.Bold.Text(n.Command("why switches")))
	}
	for _, s := range status.States() {
		if i := slices.IndexFunc(n.Chips, func(c status.Chip) bool {
			return c.State == s && (s != status.Healthy || c.Answer.Cause == answer.Flapping || c.Hang != nil)
		}); i >= 0 {
			p.Paragraph()
			p.Line(term.Plain.Text("For the cause and what to do: "), term.Bold.Text(n.Command("why %d", n.Chips[i].ID)))
			return
		}
	}
}

func setAside(p *term.Printer, n *status.Node) {
	if len(n.SetAside) == 0 {
		return
	}
	names := pick.Each(n.SetAside, func(s status.SetAside) string {
		return fmt.Sprintf("%s (%s)", s.Name, cmp.Or(s.Product, "from the ConfigMap"))
	})
	p.Linef("another product's isolations and escalations were set aside %s: %s",
		words.Relative(n.SetAside[len(n.SetAside)-1].Time, n.Time), strings.Join(names, ", "))
}

func headline(p *term.Printer, n *status.Node) {
	line := []term.Cell{term.Bold.Text(n.Node), term.Plain.Text(": the chips' health is not known yet")}
	if m := n.Missing; m != nil && len(n.Chips) > 0 {
		line[1] = term.Bad.Textf(": %d of %s", m.Answering, words.Count(m.Expected, strings.TrimSpace(n.Product+" chip")))
	} else if len(n.Chips) > 0 {
		line[1] = term.Plain.Text(": " + words.Count(len(n.Chips), strings.TrimSpace(n.Product+" chip")))
	}
	counts := map[status.State]int{}
	for _, c := range n.Chips {
		counts[n.Seen(c)]++
	}
	states, _ := tally(status.States(), counts, seen)
	if s := n.Switches; s != nil && s.State != status.Healthy {
		states = append(states, term.Plain.Text("; "), state(s.State).Style.Textf("switches %s", s.State))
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

func chipRow(n *status.Node, c status.Chip) []term.Cell {
	level, left := first(nil), first(nil)
	if c.Level.Value != pb.Level_LEVEL_UNSPECIFIED {
		level = term.Plain.Text(c.Level.String())
	} else if c.NetworkLevel.Value != pb.Level_LEVEL_UNSPECIFIED {
		level = term.Plain.Textf("%s (network)", c.NetworkLevel)
	}
	if t := c.Tokens; t != nil && !n.Resets.Off() {
		if left = term.Plain.Textf("%d/%d", t.Left, t.Limit); t.Left == 0 {
			left.Style = term.Bad
		}
	}
	faults := slices.Clone(c.Faults)
	slices.SortStableFunc(faults, func(a, b status.Fault) int { return b.Level.Value.Compare(a.Level.Value) })
	return []term.Cell{
		term.Plain.Text(c.Name), seen(n.Seen(c)), level,
		first(pick.Each(faults, func(f status.Fault) string { return f.Code })),
		first(c.UsedBy),
		first(pick.Each(c.Progress, func(p status.Progress) string { return p.Text })),
		returns(c.Answer, n.Time), left,
	}
}

func returns(a answer.Answer, now time.Time) term.Cell {
	switch {
	case !a.Out:
		return first(nil)
	case !a.Returns.IsZero():
		return term.Plain.Text(words.Relative(a.Returns, now))
	case a.Wait == answer.ByHand:
		return term.Plain.Text("by hand")
	}
	return term.Plain.Text("not known")
}

// answers has one line for the chips that share an answer, and none for those that are healthy.
func answers(p *term.Printer, n *status.Node) {
	p.Label("Why")
	told := pick.All(n.Chips, func(c status.Chip) bool { return c.Answer.Cause != answer.None })
	sentences, chips := []string{}, map[string][]npu.ChipID{}
	for _, c := range told {
		text := sentence(n, &c)
		sentences, chips[text] = append(sentences, text), append(chips[text], c.ID)
	}
	for _, text := range pick.Distinct(sentences) {
		p.Line(term.Bold.Text(words.Chips(slices.Sorted(slices.Values(chips[text])))), term.Plain.Text(": "+text))
	}
}

func services(p *term.Printer, n *status.Node) {
	p.Label("Services")
	var ready []string
	for _, s := range n.Services {
		switch s.State {
		case status.Ready:
			ready = append(ready, string(s.Name))
		case status.Waiting:
			p.Line(term.Warn.Textf("%s is waiting", s.Name), term.Plain.Text(" for "+strings.Join(s.WaitingFor, ", and for ")))
		case status.Down:
			p.Line(term.Bad.Textf("%s is down", s.Name), term.Plain.Text(": its log says why"))
		case status.Frozen:
			p.Line(term.Bad.Textf("%s is frozen", s.Name), term.Plain.Text(": it is on the bus and does not answer, so restart it"))
		case status.Unused:
		}
	}
	if len(ready) > 0 {
		p.Line(term.Good.Text("ready"), term.Plain.Text(": "+strings.Join(ready, ", ")))
	}
}

func policy(p *term.Printer, policy status.Policy) {
	p.Label("Policy")
	summary := term.Plain.Textf(": %s, %s; plugins: %s", words.Count(policy.Codes, "code"),
		words.Count(policy.FrequencyRules+policy.DurationRules, "rule"), cmp.Or(strings.Join(policy.Plugins, ", "), "none"))
	if policy.Words > 0 {
		summary.Text += "; words for " + words.Count(policy.Words, "code")
	}
	if policy.Hash != "" {
		summary.Text += "; hash " + policy.Hash
	}
	switch {
	case !policy.Loaded:
		p.Line(term.Bad.Text("not loaded"))
	case policy.Broken():
		p.Line(term.Bad.Text("loaded with errors"), summary)
	default:
		p.Line(term.Good.Text("loaded"), summary)
	}
	for _, plugin := range policy.Plugins {
		if count := policy.Notices[plugin]; count > 0 {
			p.Linef("%s has yet to finish %s", plugin, words.Count(count, "notice"))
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
		p.Line(style.Text(place), term.Plain.Text(": "+problem.Message))
	}
	if more := len(policy.Problems) - shownProblems; more > 0 {
		p.Linef(`and %d more: see "npuguard validate"`, more)
	}
}

func resets(p *term.Printer, n *status.Node) {
	p.Label("Resets")
	r := n.Resets
	switch mode := strings.ReplaceAll(r.Mode.String(), "-", " "); {
	case r.Off():
		p.Linef("off; -hotReset=2 switches them on")
	case r.Tokens != nil:
		p.Linef("%s; the node has %s", mode, tokens(r.Tokens, n))
	default:
		p.Linef("%s", mode)
	}
	for _, one := range r.Pauses {
		p.Line(term.Warn.Text(pause(&one, n.Time)))
		p.Line(term.Dim.Text("  to end that: "), term.Bold.Text(one.Command))
	}
	if r.Current != nil {
		p.Line(underWay(n))
	}
	for _, o := range r.Orders {
		openOrder(p, n, o)
	}
	for _, c := range n.Chips {
		// The pause has been told, and the table shows who waits for a release.
		if b := c.Blocked; b != nil && !c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_PAUSED) &&
			(!c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_LEVEL) || c.Release == nil) {
			p.Linef("%s is not being reset: %s", c.Name, blocked(b, n.Time))
		}
	}
	if r.Last != nil {
		p.Linef("%s", lastReset(n))
	}
}
