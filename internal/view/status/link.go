package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
)

// Standing says how far what the hub knows of a node can be trusted.
type Standing string

// The standings.
const (
	Current Standing = "current"
	Behind  Standing = "behind" // the node is there, and its newest state has yet to arrive
	Silent  Standing = "silent" // the node is stopped or cut off
)

// Words is the standing for a reader.
func (s Standing) Words(l words.Lang) string {
	return cmp.Or(l.T(map[Standing]words.Msg{Current: "current", Behind: "behind", Silent: "silent"}[s]), string(s))
}

// Link is the hub's connection to a node. All else that is known of the node is stale unless it is [Current].
type Link struct {
	Standing Standing  `json:"standing"`
	Heard    time.Time `json:"heard,omitzero"`
	// ClockAhead is by how many seconds the node's clock is ahead of the hub's; 0 if they agree closely.
	ClockAhead int64 `json:"clockAheadSeconds,omitzero"`
}

// Silent reports whether the node was seen through a hub that cannot reach it.
func (n *Node) Silent() bool { return n.Hub != nil && n.Hub.Standing == Silent }

// Command returns a command line that gets to the node as this description did.
func (n *Node) Command(format string, args ...any) string {
	line := fmt.Sprintf(format, args...)
	switch {
	case n.Hub != nil:
		return "npuguard " + line + " --node " + n.Node
	case n.Digest == nil:
		return "npuguard " + line
	}
	verb, rest, _ := strings.Cut(line, " ")
	if slices.Contains([]string{"status", "why", "release", "isolate", "maintain", "reset", "pause", "resume"}, verb) && !strings.Contains(rest, "--check") {
		return strings.TrimSpace("kubectl npuguard " + verb + " " + n.Node + " " + rest)
	}
	return "npuguard " + line + "  # " + n.Lang.F("on %s", n.Node)
}
