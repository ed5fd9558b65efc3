package hub

import (
	"strings"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
)

// orderKinds lists the facts that a role at the hub may put in a node's journal.
func orderKinds(r role.Role) []string {
	switch r {
	case role.Operator:
		return []string{"command.release", "command.isolate", "command.forget", "command.pause", "command.resume"}
	case role.Cmwriter:
		return []string{"command.release", "command.isolate", "input.adoption"}
	default:
		return nil
	}
}

// Permissions returns the subjects on which a party may publish, and those to which it may subscribe.
func (id Identity) Permissions() (publish, subscribe []string) {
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
		publish = append(publish, apiPrefix+"INFO", apiPrefix+"STREAM.CREATE.*", apiPrefix+"STREAM.UPDATE.*", slotIngest+".>", bus.Subject(bus.StateIngest, "*", presenceKind))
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
