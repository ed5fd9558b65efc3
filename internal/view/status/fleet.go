package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Standings lists all under which nodes are counted.
func Standings() []Standing {
	return []Standing{Current, Behind, Silent}
}

// Fleet is the whole fleet at one time, by the hub's clock.
type Fleet struct {
	Time      time.Time        `json:"time"`
	Nodes     map[Standing]int `json:"nodes"`
	Chips     map[State]int    `json:"chips"` // all of a silent node are unknown
	Pause     *Pause           `json:"pause,omitempty"`
	Resetting []string         `json:"resetting"` // the nodes with a reset under way
	Policies  []PolicyUse      `json:"policies"`
	// Mass leaves out silent nodes: one that is gone for good must not keep an alert firing.
	Mass      []Mass   `json:"massIsolations"`
	Brake     *Brake   `json:"brake,omitempty"` // likewise
	Attention []Member `json:"attention"`       // the silent first, and then by name
	Others    []Member `json:"-"`               // by name
	// Out is every chip that is out, by node and id.
	Out []OutChip `json:"out"`
}

// withHolders adds, as silent, those that hold a reset slot and have said nothing else.
func withHolders(nodes []Member, slots map[string][]string) []Member {
	for name := range slots {
		if !slices.ContainsFunc(nodes, func(n Member) bool { return n.Node == name }) {
			nodes = append(nodes, Member{Node: name, Link: Link{Standing: Silent}, Chips: []MemberChip{}, Pauses: []Pause{}})
		}
	}
	return nodes
}

// BuildFleet sums up the nodes. Slots are the reset slots that each node holds.
func BuildFleet(l words.Lang, nodes []Member, pause *pb.FleetOrder, slots map[string][]string, now time.Time) Fleet {
	f := Fleet{
		Time: Exact(now), Nodes: map[Standing]int{}, Chips: map[State]int{},
		Pause: PauseFrom(l, pause), Resetting: []string{}, Policies: policiesOf(nodes), Attention: []Member{}, Out: []OutChip{},
	}
	for _, s := range Standings() {
		f.Nodes[s] = 0
	}
	for _, s := range States() {
		f.Chips[s] = 0
	}
	var isolations []Isolation
	for _, n := range withHolders(nodes, slots) {
		f.Nodes[n.Standing]++
		f.Out = append(f.Out, n.out...)
		if n.Standing == Silent {
			f.Chips[Unknown] += len(n.Chips)
		} else {
			for _, c := range n.Chips {
				f.Chips[c.State]++
			}
			f.Brake = f.Brake.with(n.brake)
			if isolations = append(isolations, n.isolations...); n.resetting {
				f.Resetting = append(f.Resetting, n.Node)
			}
		}
		if f.Pause != nil && len(n.Pauses) == 0 {
			n.Concerns = append(slices.Clip(n.Concerns), l.T("the fleet's pause is not in force"))
		}
		if held := len(slots[n.Node]); held > 1 || (held == 1 && !n.resetting) {
			n.Concerns = append(slices.Clip(n.Concerns), l.N(held, "holds %d reset slot of the fleet's limit", "holds %d reset slots of the fleet's limit", held))
		}
		if n.NeedsAttention() {
			f.Attention = append(f.Attention, n)
		} else {
			f.Others = append(f.Others, n)
		}
	}
	f.Mass = FindMass(isolations)
	slices.Sort(f.Resetting)
	slices.SortStableFunc(f.Out, func(a, b OutChip) int { return cmp.Compare(a.Node, b.Node) })
	slices.SortFunc(f.Others, func(a, b Member) int { return cmp.Compare(a.Node, b.Node) })
	slices.SortFunc(f.Attention, func(a, b Member) int {
		return cmp.Or(cmp.Compare(slices.Index(Standings(), b.Standing), slices.Index(Standings(), a.Standing)), cmp.Compare(a.Node, b.Node))
	})
	return f
}
