// Package bus is the client side of a node's NATS server.
//
// A publish returns once the message is on disk. Facts reach every reader in the
// one order of the journal. A snapshot reaches a reader before the facts that
// follow from it, but a reader may skip snapshots, and no order holds between one
// service's snapshots and another's facts. Calls are not stored and may be lost.
package bus

import (
	"strings"

	"github.com/npuguard/npuguard/internal/model/role"
)

// Subject prefixes. Messages are stored from the private two and then republished
// on the public one, so a plain subscriber sees no duplicate and no rejected publish.
const (
	Public        = "npuguard.v1"
	JournalIngest = "npuguard.journal"
	StateIngest   = "npuguard.state"
)

// The kinds that every fault of a chip brings, and that most services have no use for.
const (
	FaultsKind  = "fault.observed"
	OutagesKind = "input.outages"
)

// Headers.
const (
	HeaderType        = "Npuguard-Type"  // the full name of the protobuf message
	HeaderError       = "Npuguard-Error" // on a reply with no message: why the call failed
	HeaderTraceparent = "traceparent"
)

// MaxPayload is the size of the largest message. State is bounded to stay under
// NATS's usual 1 MiB; the rest is headroom, as a snapshot that cannot be saved stops its service.
const MaxPayload = 8 << 20

// InboxPrefix starts every reply subject.
const InboxPrefix = "_INBOX_"

// Inbox returns the prefix of r's reply subjects, to which no other role may subscribe.
func Inbox(r role.Role) string { return InboxPrefix + string(r) }

// Subject joins a prefix, a node and what follows it. Node names hold no
// underscore, so writing their dots as underscores loses nothing.
func Subject(prefix, node, rest string) string {
	return prefix + "." + strings.ReplaceAll(node, ".", "_") + "." + rest
}

// StateKind returns the subject, after the node, of r's snapshots.
func StateKind(r role.Role) string { return "state." + string(r) }

// Split returns the node of a subject that [Subject] made with a two-token prefix, and what follows it.
func Split(subject string) (node, rest string) {
	tokens := strings.SplitN(subject, ".", 4)
	if len(tokens) < 4 {
		return "", ""
	}
	return strings.ReplaceAll(tokens[2], "_", "."), tokens[3]
}
