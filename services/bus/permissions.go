package bus

import (
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
)

// replyWindow is how long a call may still be answered. It must outlast the slowest chain of hooks.
const replyWindow = 24 * time.Hour

// grant is what a role may do, as subjects after the node.
type grant struct {
	facts   []string // appends to the journal
	asks    []string
	answers []string
}

func grantOf(r role.Role) grant {
	switch r {
	case role.Detector:
		return grant{
			facts:   []string{"fault.*", "input.inventory", "input.blindness"},
			answers: []string{string(bus.Reread), string(bus.Active)},
		}
	case role.Upgrader:
		return grant{
			facts: []string{"upgrade.*", "input.policy", "input.checkpoint"},
			asks:  []string{string(bus.Reread)},
		}
	case role.Resetter:
		return grant{
			facts: []string{"reset.started", "reset.finished", "reset.blocked"},
			asks:  []string{string(bus.Reread), string(bus.RunHooks), string(bus.Fence), string(bus.Unfence), string(bus.Slot), string(bus.AwaitWrite)},
		}
	case role.Hookrunner:
		return grant{
			facts:   []string{"reset.hook"},
			asks:    []string{bus.PluginCalls + "*"},
			answers: []string{string(bus.RunHooks)},
		}
	case role.Cmwriter:
		return grant{
			facts:   []string{"input.adoption", "command.release", "command.isolate"},
			asks:    []string{string(bus.Active)},
			answers: []string{string(bus.AwaitWrite)},
		}
	case role.Allocator:
		return grant{facts: []string{"input.usage"}, asks: []string{string(bus.Active)}, answers: []string{string(bus.Fence), string(bus.Unfence)}}
	case role.Plugin:
		return grant{answers: []string{bus.PluginCalls + "*"}}
	case role.Operator:
		return grant{facts: []string{"command.*"}}
	case role.Bus, role.Observer:
	}
	return grant{}
}

// permissions gives no role but the bus access to the JetStream API, which is never read-only.
func permissions(r role.Role, node string) *server.Permissions {
	if r == role.Bus {
		return nil
	}
	g := grantOf(r)
	publish, subscribe := []string{}, []string{bus.Inbox(r) + ".>"}
	if r != role.Plugin {
		g.asks = append(g.asks, string(bus.Journal), string(bus.State), string(bus.Status("*")))
		for _, kind := range append(bus.FactFamilies(), "state.>") {
			subscribe = append(subscribe, bus.Subject(bus.Public, "*", kind))
		}
	}
	if slices.Contains(role.Services(), r) {
		g.answers = append(g.answers, string(bus.Status(r)))
		publish = append(publish, bus.Subject(bus.StateIngest, node, bus.StateKind(r)))
	}
	for _, kind := range g.facts {
		publish = append(publish, bus.Subject(bus.JournalIngest, node, kind))
	}
	for _, call := range g.asks {
		publish = append(publish, bus.Subject(bus.Public, node, call))
	}
	for _, call := range g.answers {
		subscribe = append(subscribe, bus.Subject(bus.Public, node, call))
	}
	p := &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: publish},
		Subscribe: &server.SubjectPermission{Allow: subscribe},
	}
	if len(g.answers) > 0 {
		p.Response = &server.ResponsePermission{MaxMsgs: 1, Expires: replyWindow}
	}
	if r == role.Observer || r == role.Operator {
		// Any pattern works for people, npuguard.v1.> included; the server filters the calls out of it.
		p.Subscribe.Allow = []string{bus.Inbox(r) + ".>", bus.Public + ".>"}
		p.Subscribe.Deny = []string{bus.Subject(bus.Public, "*", "call.>")}
	}
	return p
}
