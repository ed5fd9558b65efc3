package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
)

// Survey is many nodes at one time, as their ConfigMaps have them.
type Survey struct {
	Time     time.Time      `json:"time"`
	Out      []OutChip      `json:"out"`   // by node, and then by id
	Chips    map[State]int  `json:"chips"` // all of a node that has stopped writing are unknown
	Nodes    []SurveyedNode `json:"nodes"` // by name
	Policies []PolicyUse    `json:"policies"`
	Mass     []Mass         `json:"massIsolations"`
	Brake    *Brake         `json:"brake,omitempty"`
}

// SurveyedNode is what a survey tells of a node as a whole.
type SurveyedNode struct {
	Node string `json:"node"`
	Digest
	Product    string         `json:"product,omitempty"`
	Chips      int            `json:"chips"`
	Out        int            `json:"out"`
	PolicyHash string         `json:"policyHash,omitempty"`
	DryRun     bool           `json:"dryRun"`
	Resetting  bool           `json:"resetting"`
	Pauses     []Pause        `json:"pauses"`
	Switches   *SwitchVerdict `json:"switches,omitempty"`
	Concerns   []string       `json:"concerns"` // other than its chips that are out, in words that may change between versions
}

// BuildSurvey sums up nodes that came from [FromConfigMap].
func BuildSurvey(l words.Lang, nodes []*Node, now time.Time) Survey {
	s := Survey{Out: []OutChip{}, Nodes: []SurveyedNode{}}
	var members []Member
	for _, n := range slices.SortedFunc(slices.Values(nodes), func(a, b *Node) int { return cmp.Compare(a.Node, b.Node) }) {
		m, out := Summarise(n), n.Out()
		inService := pick.All(n.Chips, func(c Chip) bool { return !c.Answer.Out }) // which have no row, though they may be blind or degraded
		members, s.Out = append(members, m), append(s.Out, out...)
		s.Nodes = append(s.Nodes, SurveyedNode{
			Node: n.Node, Digest: *n.Digest, Product: n.Product, Chips: len(n.Chips), Out: len(out), PolicyHash: m.PolicyHash, DryRun: n.DryRun,
			Resetting: m.resetting && !n.Digest.Stale, Pauses: m.Pauses, Switches: m.Switches, Concerns: append(chipConcerns(l, inService), nodeConcerns(n)...),
		})
	}
	f := BuildFleet(l, members, nil, nil, now)
	s.Time, s.Chips, s.Policies, s.Mass, s.Brake = f.Time, f.Chips, f.Policies, f.Mass, f.Brake
	return s
}

// link is the hub's, or what a digest has in its place.
func (n *Node) link() Link {
	switch {
	case n.Hub != nil:
		return *n.Hub
	case n.Digest.Stale:
		return Link{Standing: Silent, Heard: n.Digest.Written}
	}
	return Link{Standing: Current, Heard: n.Digest.Written}
}
