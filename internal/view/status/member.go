package status

import (
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
)

// Member is one node in brief. Unless it is current, it is as the hub last knew it.
type Member struct {
	Node string `json:"node"`
	Link
	Chips    []MemberChip `json:"chips"`
	Concerns []string     `json:"concerns"` // in words, which may change between versions
	Pauses   []Pause      `json:"pauses"`   // those that the node has in force
	// PolicyHash is empty until a policy is loaded.
	PolicyHash string `json:"policyHash,omitempty"`
	// Switches is nil on a node that has none.
	Switches *SwitchVerdict `json:"switches,omitempty"`
	// Delegated says that it leaves its ConfigMap to the cluster's cmwriter.
	Delegated bool `json:"-"`

	out        []OutChip
	isolations []Isolation
	brake      *Brake
	unready    []Service
	resetting  bool
}

// NeedsAttention reports whether a person should look at the node.
func (m Member) NeedsAttention() bool { return m.Standing != Current || len(m.Concerns) > 0 }

// MemberChip is one chip in brief.
type MemberChip struct {
	ID    npu.ChipID `json:"id"`
	Name  string     `json:"name"`
	State State      `json:"state"`
	// Answer is nil unless something was wrong with the chip when it was last seen.
	Answer *answer.Answer `json:"answer,omitempty"`
	Next   answer.Next    `json:"next,omitzero"`
	Since  time.Time      `json:"since,omitzero"` // when the fault or the reason that Answer names began
	// Codes are those that are active, raise its level, or count towards a rule. They have no leading zeros.
	Codes     []string `json:"codes,omitempty"`
	Repair    bool     `json:"repair,omitzero"`
	Words     string   `json:"words,omitempty"` // what the code of Answer means
	Probation bool     `json:"probation,omitzero"`
	Worn      bool     `json:"worn,omitzero"`

	dieID, serial string // of its part
}

func (n *Node) brief(c Chip) MemberChip {
	out := MemberChip{ID: c.ID, Name: c.Name, State: n.Seen(c), Next: c.Next, Repair: c.Repair != nil}
	out.Probation, out.Worn = c.OnProbation(), c.Wear != nil && c.Wear.Warning != ""
	if c.Part != nil {
		out.dieID, out.serial = c.Part.DieID, c.Part.Serial
	}
	if c.State != Healthy || c.Flaps != "" || out.Repair {
		out.Answer, out.Since, out.Words = new(c.Answer), c.since(), n.Title(c.Answer.Code, "")
	}
	for _, spelling := range slices.Concat([]string{c.Answer.Code},
		List(c.Reasons, func(r Reason) string { return r.Code }),
		List(c.Faults, func(f Fault) string { return f.Code }),
		List(c.Progress, func(p Progress) string { return p.Code })) {
		if code, err := npu.ParseCode(spelling); err == nil && !slices.Contains(out.Codes, code.String()) {
			out.Codes = append(out.Codes, code.String())
		}
	}
	return out
}

// since is zero for a cause that has no time on record.
func (c Chip) since() time.Time {
	a := c.Answer
	i := slices.IndexFunc(c.Reasons, func(r Reason) bool { return r.Code == a.Code })
	if i >= 0 && slices.Contains([]answer.Cause{answer.Person, answer.Rule, answer.Listed, answer.Degraded}, a.Cause) {
		return c.Reasons[i].began()
	}
	return pick.First(c.Faults, func(f Fault) bool { return f.Code == a.Code }).Since
}

// Summarise returns a node in brief that was seen through the hub, or in its ConfigMap.
func Summarise(n *Node) Member {
	l := n.Lang
	out := Member{
		Node: n.Node, Link: n.link(), Chips: List(n.Chips, n.brief), Concerns: chipConcerns(l, n.Chips), Pauses: n.Resets.Pauses, PolicyHash: n.Policy.Hash,
		out: n.Out(), isolations: n.Isolations(), brake: n.Brake, resetting: n.Resets.Current != nil,
	}
	if s := n.Switches; s != nil {
		if out.Switches = &s.SwitchVerdict; s.Bad() || s.State == Unknown && n.Stale == "" {
			out.Concerns = slices.Insert(out.Concerns, 0, l.F("switches %s", s.State.Words(l)))
		}
	}
	if !n.Silent() { // the services of a node that has stopped are all down, which says nothing
		out.Concerns = append(out.Concerns, nodeConcerns(n)...)
		for _, s := range n.Services {
			if s.Stopped() || s.State == Waiting {
				out.unready = append(out.unready, s)
			}
		}
	}
	for _, p := range n.Resets.Pauses {
		if !p.Fleet {
			out.Concerns = append(out.Concerns, l.F("resets %s", p.By(l)))
		}
	}
	return out
}

func chipConcerns(l words.Lang, chips []Chip) []string {
	concerns := []string{}
	say := func(what string, holds func(Chip) bool) {
		var ids []npu.ChipID
		for _, c := range chips {
			if holds(c) {
				ids = append(ids, c.ID)
			}
		}
		if len(ids) > 0 {
			concerns = append(concerns, l.F("%s %s", l.Chips(slices.Sorted(slices.Values(ids))), what))
		}
	}
	for _, s := range States() {
		if s != Healthy && !s.Planned() {
			say(s.Words(l), func(c Chip) bool { return c.State == s })
		}
	}
	say(l.T("held back from isolation"), func(c Chip) bool { return c.HeldBack != nil })
	say(l.T("flapping"), func(c Chip) bool { return c.Flaps != "" })
	say(l.T("missing vNPUs since a reset"), func(c Chip) bool { return c.VNPUsGone != nil })
	say(l.T("marked for repair"), func(c Chip) bool { return c.Repair != nil })
	return concerns
}

func nodeConcerns(n *Node) (concerns []string) {
	l := n.Lang
	for _, s := range n.Services {
		if s.Stopped() {
			concerns = append(concerns, l.F("%s is %s", s.Name, s.State.Words(l)))
		} else if s.State == Waiting {
			concerns = append(concerns, l.F("%s waits for %s", s.Name, strings.Join(s.WaitingFor, l.T(" and "))))
		}
	}
	if n.Disk != nil && n.Disk.Failure != "" && !n.Disk.Full {
		concerns = append(concerns, l.T("nothing can be saved"))
	}
	if n.Disk != nil && n.Disk.Full {
		concerns = append(concerns, l.T("disk full"))
	}
	if m := n.Missing; m != nil {
		concerns = append(concerns, l.F("only %d of %d chips answer", m.Answering, m.Expected))
	}
	if n.Blind != "" {
		concerns = append(concerns, l.T("driver out of reach"))
	}
	if n.DiePolicyProblem != "" {
		concerns = append(concerns, l.T("the multi-die policy is not set"))
	}
	if len(n.JobProblems) > 0 {
		concerns = append(concerns, l.T("jobs are not fully served"))
	}
	if n.Offering != nil && n.Offering.SliceProblem != "" {
		concerns = append(concerns, l.T("the ResourceSlice may be out of date"))
	}
	if n.Policy.Broken() {
		concerns = append(concerns, l.T("configuration has errors"))
	}
	return concerns
}
