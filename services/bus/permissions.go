package bus

import (
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
)

// replyWindow is how long a call may still be answered. It must outlast the slowest chain of hooks.
const replyWindow = 24 * time.Hour

// calls matches every call, after the node.
const calls = "call.>"

// permissions gives no role but the bus access to the JetStream API, which is never read-only. A service may be newer
// than the bus, so it is granted whole families of facts and all calls, less those that the tables give to others.
func permissions(r role.Role, node string) *server.Permissions {
	if r == role.Bus {
		return nil
	}
	add := func(to *[]string, prefix, node string, rests ...string) {
		for _, rest := range rests {
			*to = append(*to, bus.Subject(prefix, node, rest))
		}
	}
	publish, subscribe := &server.SubjectPermission{Allow: []string{}}, &server.SubjectPermission{Allow: []string{bus.Inbox(r) + ".>"}}
	p := &server.Permissions{Publish: publish, Subscribe: subscribe}
	allow, deny := fact.Grant(r)
	add(&publish.Allow, bus.JournalIngest, node, allow...)
	add(&publish.Deny, bus.JournalIngest, node, deny...)
	for _, route := range bus.Routes() {
		asks, answers := &publish.Deny, &subscribe.Deny
		if slices.Contains(route.AskedBy, r) {
			asks = &publish.Allow
		}
		if route.AnsweredBy == r {
			answers, p.Response = &subscribe.Allow, &server.ResponsePermission{MaxMsgs: 1, Expires: replyWindow}
		}
		add(asks, bus.Public, node, route.Subject)
		add(answers, bus.Public, node, route.Subject)
	}
	if slices.Contains(role.Services(), r) {
		add(&publish.Allow, bus.StateIngest, node, bus.StateKind(r))
		add(&publish.Allow, bus.Public, node, calls)
	} else if r != role.Plugin {
		add(&subscribe.Deny, bus.Public, "*", calls)
	}
	if slices.Contains(role.Readers(), r) {
		subscribe.Allow = append(subscribe.Allow, bus.Public+".>") // the server filters the calls of others out of any pattern
	}
	return p
}
