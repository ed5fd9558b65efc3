// Package bus is the client side of a node's NATS server.
//
// A publish returns once the message is on disk. Facts reach every reader in the
// one order of the journal. A snapshot reaches a reader before the facts that
// follow from it, but a reader may skip snapshots, and no order holds between one
// service's snapshots and another's facts. Calls are not stored and may be lost.
package bus

import (
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Subject prefixes. Messages are stored from the private two and then republished
// on the public one, so a plain subscriber sees no duplicate and no rejected publish.
const (
	Public        = "npuguard.v1"
	JournalIngest = "npuguard.journal"
	StateIngest   = "npuguard.state"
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

// FactFamilies lists the patterns, after the node, that cover the journal.
func FactFamilies() []string {
	return []string{"fault.>", "upgrade.>", "input.>", "reset.>", "command.>"}
}

// FactKind returns the fact's subject after the node.
func FactKind(f *pb.Fact) (string, error) {
	switch f.GetBody().(type) {
	case *pb.Fact_Faults:
		return "fault.observed", nil
	case *pb.Fact_Escalated:
		return "upgrade.escalated", nil
	case *pb.Fact_Released:
		return "upgrade.released", nil
	case *pb.Fact_Inventory:
		return "input.inventory", nil
	case *pb.Fact_Blindness:
		return "input.blindness", nil
	case *pb.Fact_Policy:
		return "input.policy", nil
	case *pb.Fact_Usage:
		return "input.usage", nil
	case *pb.Fact_Adoption:
		return "input.adoption", nil
	case *pb.Fact_Checkpoint:
		return "input.checkpoint", nil
	case *pb.Fact_ResetStarted:
		return "reset.started", nil
	case *pb.Fact_HookRan:
		return "reset.hook", nil
	case *pb.Fact_ResetFinished:
		return "reset.finished", nil
	case *pb.Fact_ResetBlocked:
		return "reset.blocked", nil
	}
	switch f.GetCommand().GetAction().(type) {
	case *pb.Command_Release_:
		return "command.release", nil
	case *pb.Command_Isolate_:
		return "command.isolate", nil
	case *pb.Command_Forget_:
		return "command.forget", nil
	case *pb.Command_Pause_:
		return "command.pause", nil
	case *pb.Command_Resume_:
		return "command.resume", nil
	}
	return "", fmt.Errorf("fact %q is of no kind that this version knows", f.GetId())
}
