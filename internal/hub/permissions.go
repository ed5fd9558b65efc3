package hub

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Permissions returns the subjects on which a party may publish, and those to which it may subscribe.
func (id Identity) Permissions() (publish, subscribe []string) {
	subscribe = []string{id.inbox() + ".>", pausePublic, brakePublic}
	if id.Role == NodeRole {
		own := func(prefix, rest string) string { return bus.Subject(prefix, id.Name, rest) }
		// No direct get of what a node wrote itself: it could have the answer sent to the other nodes as a pause.
		publish = []string{own(bus.JournalIngest, ">"), own(bus.StateIngest, ">"), own(slotIngest, "*"), own(brakeIngest, ">"), own(replyPrefix, "*")}
		return append(publish, own(partsIngest, "*"), partsQuery, pauseQuery, limitQuery, brakeQueries), append(subscribe, own(callPrefix, ">"), own(bus.Public, presenceKind))
	}
	subscribe = append(subscribe, bus.Public+".>", allReplies)
	publish = []string{apiPrefix + "STREAM.INFO.*", directGet + "*", limitQuery, bus.Subject(callPrefix, "*", presenceKind)}
	if slices.Contains(fact.Orderers(), id.Role) {
		publish = append(publish, bus.Subject(callPrefix, "*", orderCalls+string(id.Role)))
	}
	switch id.Role {
	case role.Operator:
		publish = append(publish, pauseIngest, brakeOrderIngest)
		for _, stream := range []string{isolatedStream, isolatingStream, brakeStream} {
			publish = append(publish, apiPrefix+"STREAM.PURGE."+stream)
		}
	case role.Cmwriter:
		publish = append(publish, writerIngest+".>")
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
