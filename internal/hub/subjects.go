// Package hub is a fleet's meeting place: a stock NATS cluster that every node's bus joins.
// It holds the hub's subjects, streams and credentials, the [Client] of those who look at
// the whole fleet, and the [Uplink] through which one node speaks.
//
// A node is known by the subject that its credential allows, never by what its messages
// say of themselves. Each node's facts keep their order. No order holds between two nodes,
// or between snapshots and facts.
package hub

import (
	"strings"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/role"
)

// Subject prefixes that a node follows, beside those of package bus.
const (
	callPrefix   = "npuguard.call"   // what is asked of a node
	replyPrefix  = "npuguard.reply"  // its answers: the one place outside its streams where it may publish
	writerIngest = "npuguard.writer" // the cluster cmwriter's saved state
	slotIngest   = "npuguard.slot"
)

// Subjects of the fleet's pause and its limit on resets.
const (
	pauseIngest = "npuguard.control.pause"
	pausePublic = "npuguard.fleet.pause"
	limitIngest = slotIngest + "." + fleetToken + ".limit"

	// Each query is imported as its direct get, since the JetStream API does not cross a leaf link.
	pauseQuery = "npuguard.ask.pause"
	pauseGet   = streamsAPI + "DIRECT.GET." + controlStream + "." + pauseIngest
	limitQuery = "npuguard.ask.limit"
	limitGet   = streamsAPI + "DIRECT.GET." + slotStream + "." + limitIngest
)

// Subjects after the node.
const (
	presenceKind = "presence"
	probeKind    = "probe"  // of a write that is meant to be refused
	orderCalls   = "order." // the sender's role follows
)

// Headers of a forwarded fact, which say where it lies in its node's journal.
const (
	headerStore    = "Npuguard-Store"
	headerSequence = "Npuguard-Sequence"
)

// The JetStream API of the streams' account, as it is named there and by the clients.
const (
	streamsAPI = "$JS.API."
	apiPrefix  = "npuguard.api."
	directGet  = apiPrefix + "DIRECT.GET."
)

// split returns the node of a subject that [bus.Subject] made with a two-token prefix, and what follows it.
func split(subject string) (node, rest string) {
	tokens := strings.SplitN(subject, ".", 4)
	if len(tokens) < 4 {
		return "", ""
	}
	return strings.ReplaceAll(tokens[2], "_", "."), tokens[3]
}

// orderKinds lists the facts that a role at the hub may put in a node's journal.
func orderKinds(r role.Role) []string {
	switch r {
	case role.Operator:
		return []string{"command.release", "command.isolate", "command.pause", "command.resume"}
	case role.Cmwriter:
		return []string{"command.release", "command.isolate", "input.adoption"}
	default:
		return nil
	}
}

// permissions returns the subjects on which a party may publish, and those to which it may subscribe.
func (id Identity) permissions() (publish, subscribe []string) {
	subscribe = []string{id.inbox() + ".>", pausePublic}
	if id.Role == NodeRole {
		own := func(prefix, rest string) string { return bus.Subject(prefix, id.Name, rest) }
		// No direct get of what a node wrote itself: it could have the answer sent to the other nodes as a pause.
		return []string{own(bus.JournalIngest, ">"), own(bus.StateIngest, ">"), own(slotIngest, "*"), own(replyPrefix, "*"), pauseQuery, limitQuery},
			append(subscribe, own(callPrefix, ">"), own(bus.Public, presenceKind))
	}
	subscribe = append(subscribe, bus.Public+".>", bus.Subject(replyPrefix, "*", "*"))
	publish = []string{apiPrefix + "STREAM.INFO.*", directGet + "*", limitQuery, bus.Subject(callPrefix, "*", presenceKind)}
	switch id.Role {
	case role.Operator:
		publish = append(publish, bus.Subject(callPrefix, "*", orderCalls+string(id.Role)), pauseIngest)
	case role.Cmwriter:
		publish = append(publish, bus.Subject(callPrefix, "*", orderCalls+string(id.Role)), writerIngest+".>")
	case AdminRole:
		publish = append(publish, apiPrefix+"INFO", apiPrefix+"STREAM.CREATE.*", apiPrefix+"STREAM.UPDATE.*", limitIngest, bus.Subject(bus.StateIngest, "*", presenceKind))
	default:
	}
	return publish, subscribe
}

// inbox begins the subjects on which the servers answer a party.
func (id Identity) inbox() string {
	if id.Role == NodeRole {
		return bus.Inbox(NodeRole) + "." + strings.ReplaceAll(id.Name, ".", "_")
	}
	return bus.Inbox(id.Role)
}
