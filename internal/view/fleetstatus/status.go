// Package fleetstatus sums up what a hub knows of its nodes, for people and programs.
//
// The JSON form of these types is public: fields are added, and never renamed or removed. Texts may
// hold users' words, so escape them for wherever they go.
package fleetstatus

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/nodestatus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Unknown is the state of a silent node's chips in the totals, and of any chip that was only last seen healthy.
const Unknown nodestatus.State = "unknown"

// States lists all under which chips are counted.
func States() []nodestatus.State { return append(nodestatus.States(), Unknown) }

// Standings lists all under which nodes are counted.
func Standings() []nodestatus.Standing {
	return []nodestatus.Standing{nodestatus.Current, nodestatus.Behind, nodestatus.Silent}
}

// Fleet is the whole fleet at one time, by the hub's clock.
type Fleet struct {
	Time      time.Time                   `json:"time"`
	Nodes     map[nodestatus.Standing]int `json:"nodes"`
	Chips     map[nodestatus.State]int    `json:"chips"`
	Pause     *nodestatus.Pause           `json:"pause,omitempty"`
	Resetting []string                    `json:"resetting"` // the nodes with a reset under way
	// Mass leaves out silent nodes: one that is gone for good must not keep an alert firing.
	Mass      []nodestatus.Mass `json:"massIsolations"`
	Attention []Node            `json:"attention"` // the silent first, and then by name
}

// Read asks the hub for everything, once.
func Read(ctx context.Context, c *hub.Client) (Fleet, error) {
	pause, err := c.Paused(ctx)
	if err != nil {
		return Fleet{}, err
	}
	slots, err := c.Slots(ctx)
	if err != nil {
		return Fleet{}, err
	}
	seen, now, err := c.Nodes(ctx)
	if err != nil {
		return Fleet{}, err
	}
	nodes := make([]Node, len(seen))
	for i, n := range seen {
		nodes[i] = summarise(n, now)
	}
	return build(nodes, pause, slots, now), nil
}

// PauseFrom converts the fleet's order; nil unless it is a pause.
func PauseFrom(o *pb.FleetOrder) *nodestatus.Pause {
	if !o.GetPaused() {
		return nil
	}
	return &nodestatus.Pause{Who: o.GetWho(), Why: o.GetWhy(), Since: nodestatus.Millis(o.GetSinceMs()), Until: nodestatus.Millis(o.GetUntilMs()), Fleet: true}
}

// withHolders adds, as silent, those that hold a reset slot and have said nothing else.
func withHolders(nodes []Node, slots map[string][]string) []Node {
	for name := range slots {
		if !slices.ContainsFunc(nodes, func(n Node) bool { return n.Node == name }) {
			nodes = append(nodes, Node{Node: name, Link: nodestatus.Link{Standing: nodestatus.Silent}, Chips: []Chip{}})
		}
	}
	return nodes
}

func build(nodes []Node, pause *pb.FleetOrder, slots map[string][]string, now time.Time) Fleet {
	f := Fleet{
		Time: now.UTC().Truncate(time.Millisecond), Nodes: map[nodestatus.Standing]int{}, Chips: map[nodestatus.State]int{},
		Pause: PauseFrom(pause), Resetting: []string{}, Attention: []Node{},
	}
	for _, s := range Standings() {
		f.Nodes[s] = 0
	}
	for _, s := range States() {
		f.Chips[s] = 0
	}
	var isolations []nodestatus.Isolation
	for _, n := range withHolders(nodes, slots) {
		f.Nodes[n.Standing]++
		if n.Standing == nodestatus.Silent {
			f.Chips[Unknown] += len(n.Chips)
		} else {
			for _, c := range n.Chips {
				f.Chips[c.State]++
			}
			if isolations = append(isolations, n.isolations...); n.resetting {
				f.Resetting = append(f.Resetting, n.Node)
			}
		}
		if f.Pause != nil && !n.paused {
			n.Concerns = append(slices.Clip(n.Concerns), "the fleet's pause is not in force")
		}
		if held := len(slots[n.Node]); held > 1 || (held == 1 && !n.resetting) {
			n.Concerns = append(slices.Clip(n.Concerns), "holds "+words.Count(held, "reset slot")+" of the fleet's limit")
		}
		if n.Standing != nodestatus.Current || len(n.Concerns) > 0 {
			f.Attention = append(f.Attention, n)
		}
	}
	f.Mass = nodestatus.FindMass(isolations)
	slices.Sort(f.Resetting)
	slices.SortFunc(f.Attention, func(a, b Node) int {
		return cmp.Or(cmp.Compare(slices.Index(Standings(), b.Standing), slices.Index(Standings(), a.Standing)), cmp.Compare(a.Node, b.Node))
	})
	return f
}
