package fleetstatus

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/nodestatus"
)

// Node is one node in brief. Unless it is current, it is as the hub last knew it.
type Node struct {
	Node string `json:"node"`
	nodestatus.Link
	Chips    []Chip   `json:"chips"`
	Concerns []string `json:"concerns"` // in words, which may change between versions

	isolations        []nodestatus.Isolation
	paused, resetting bool
	delegated         bool // leaves its ConfigMap to the cluster's cmwriter
}

// Chip is one chip in brief.
type Chip struct {
	ID    npu.ChipID       `json:"id"`
	State nodestatus.State `json:"state"`
}

// Describe returns the node's own status, with a word on how fresh it is.
func Describe(n hub.Node, now time.Time) *nodestatus.Node {
	status := nodestatus.Build(nodestatus.Input{Node: n.Name, Snapshots: n.Snapshots, Answers: n.Answers()}, now)
	status.Hub = &nodestatus.Link{Standing: nodestatus.Standing(n.Standing.String()), Heard: n.Heard.UTC().Truncate(time.Millisecond)}
	if status.Hub.ClockAhead = int64(n.ClockAhead() / time.Second); status.Hub.ClockAhead != 0 {
		status.Mass = nodestatus.FindMass(status.Isolations())
	}
	if n.Standing != hub.Current {
		status.Stale = "the hub finds the node " + n.Standing.String()
	}
	return &status
}

func summarise(seen hub.Node, now time.Time) Node {
	n := Describe(seen, now)
	out := Node{
		Node: n.Node, Link: *n.Hub, Chips: make([]Chip, len(n.Chips)), Concerns: chipConcerns(n),
		isolations: n.Isolations(), paused: n.Resets.Pause != nil, resetting: n.Resets.Current != nil, delegated: seen.Delegated(),
	}
	for i, c := range n.Chips {
		if out.Chips[i] = (Chip{c.ID, c.State}); n.Stale != "" && c.State == nodestatus.Healthy {
			out.Chips[i].State = Unknown
		}
	}
	if !n.Silent() { // the services of a node that has stopped are all down, which says nothing
		out.Concerns = append(out.Concerns, nodeConcerns(n)...)
	}
	if p := n.Resets.Pause; p != nil && !p.Fleet {
		out.Concerns = append(out.Concerns, "resets paused by "+p.Who)
	}
	return out
}

func chipConcerns(n *nodestatus.Node) []string {
	concerns := []string{}
	say := func(what string, holds func(nodestatus.Chip) bool) {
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
	for _, s := range nodestatus.States() {
		if s != nodestatus.Healthy {
			say(string(s), func(c nodestatus.Chip) bool { return c.State == s })
		}
	}
	say("marked for repair", func(c nodestatus.Chip) bool { return c.Repair != nil })
	return concerns
}

func nodeConcerns(n *nodestatus.Node) (concerns []string) {
	for _, s := range n.Services {
		if s.Stopped() {
			concerns = append(concerns, fmt.Sprintf("%s is %s", s.Name, s.State))
		} else if s.State == nodestatus.Waiting {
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
	if slices.ContainsFunc(n.Policy.Problems, func(p nodestatus.Problem) bool { return !p.Warning }) {
		concerns = append(concerns, "configuration has errors")
	}
	return concerns
}
