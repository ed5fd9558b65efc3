package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
)

// Member is one node in brief. Unless it is current, it is as the hub last knew it.
type Member struct {
	Node string `json:"node"`
	Link
	Chips    []MemberChip `json:"chips"`
	Concerns []string     `json:"concerns"` // in words, which may change between versions
	// Delegated says that it leaves its ConfigMap to the cluster's cmwriter.
	Delegated bool `json:"-"`

	isolations        []Isolation
	paused, resetting bool
}

// MemberChip is one chip in brief.
type MemberChip struct {
	ID    npu.ChipID `json:"id"`
	State State      `json:"state"`
}

// Summarise returns a node that was seen through the hub in brief.
func Summarise(n *Node) Member {
	out := Member{
		Node: n.Node, Link: *n.Hub, Chips: List(n.Chips, func(c Chip) MemberChip { return MemberChip{c.ID, n.Seen(c)} }), Concerns: chipConcerns(n),
		isolations: n.Isolations(), paused: n.Resets.Pause != nil, resetting: n.Resets.Current != nil,
	}
	if !n.Silent() { // the services of a node that has stopped are all down, which says nothing
		out.Concerns = append(out.Concerns, nodeConcerns(n)...)
	}
	if p := n.Resets.Pause; p != nil && !p.Fleet {
		out.Concerns = append(out.Concerns, "resets paused by "+p.Who)
	}
	return out
}

func chipConcerns(n *Node) []string {
	concerns := []string{}
	say := func(what string, holds func(Chip) bool) {
		var ids []npu.ChipID
		for _, c := range n.Chips {
			if holds(c) {
				ids = append(ids, c.ID)
			}
		}
		if len(ids) > 0 {
			concerns = append(concerns, words.Chips(slices.Sorted(slices.Values(ids)))+" "+what)
		}
	}
	for _, s := range States() {
		if s != Healthy {
			say(string(s), func(c Chip) bool { return c.State == s })
		}
	}
	say("marked for repair", func(c Chip) bool { return c.Repair != nil })
	return concerns
}

func nodeConcerns(n *Node) (concerns []string) {
	for _, s := range n.Services {
		if s.Stopped() {
			concerns = append(concerns, fmt.Sprintf("%s is %s", s.Name, s.State))
		} else if s.State == Waiting {
			concerns = append(concerns, fmt.Sprintf("%s waits for %s", s.Name, strings.Join(s.WaitingFor, " and ")))
		}
	}
	if n.Disk != nil && n.Disk.Full {
		concerns = append(concerns, "disk full")
	}
	if m := n.Missing; m != nil {
		concerns = append(concerns, fmt.Sprintf("only %d of %d chips answer", m.Answering, m.Expected))
	}
	if n.Blind != "" {
		concerns = append(concerns, "driver out of reach")
	}
	if n.Policy.Broken() {
		concerns = append(concerns, "configuration has errors")
	}
	return concerns
}
