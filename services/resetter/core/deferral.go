package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A plugin's PreReset may put a reset off. That is remembered until a reset of the group is let through,
// or the fault has long been gone. Meanwhile nobody is evicted for it, and it keeps no token from others.

// deferTime is how long a reset is put off for.
const deferTime = 5 * time.Minute

type putOff = pb.ResetterMemory_PutOff

func (m *Machine) putOff(group []uint32) *putOff {
	return pick.First(m.mem.PutOff, func(p *putOff) bool { return slices.Equal(p.GetGroup(), group) })
}

// deferReset ends the attempt. A person's order is not tried again.
// The plugin's own words stay in its hook's record, since the cause of an abort is shown without a key.
func (m *Machine) deferReset(plugin string) {
	plugin = words.Clip(plugin, maxText)
	group := members(m.mem.Attempt.GetInfo())
	if !m.ordered() {
		p := m.putOff(group)
		if p == nil {
			p = &putOff{Group: group, SinceNanos: m.in(0)}
			m.mem.PutOff = append(m.mem.PutOff, p)
		}
		p.Plugin, p.UntilNanos = plugin, m.in(deferTime)
	}
	if d := m.drainOf(group); d != nil {
		d.PromisedNanos = nil
	}
	m.abort(words.Save("the plugin %s has put it off", plugin))
}

// letThrough takes the plugins' consent to a reset of the group.
func (m *Machine) letThrough(group []uint32) {
	m.mem.PutOff = slices.DeleteFunc(m.mem.PutOff, func(p *putOff) bool { return slices.Equal(p.GetGroup(), group) })
}

// deferred is the guard for a reset that has been put off, and would otherwise be due at that time.
func (m *Machine) deferred(group []uint32, due time.Duration) *pb.ResetBlocked {
	p := m.putOff(group)
	if p == nil || m.reached(time.Duration(p.GetUntilNanos())) {
		return nil
	}
	b := block(pb.BlockCause_BLOCK_CAUSE_DEFERRED, "the plugin %s has put it off", p.GetPlugin())
	b.UntilMs = m.millis(max(time.Duration(p.GetUntilNanos()), due))
	return b
}

// doubtful reports whether a plugin is likely to put off the reset that a drain is for. A person's order gets its one try.
func (m *Machine) doubtful(d *drain) bool { return !d.GetOrdered() && m.putOff(d.GetGroup()) != nil }

// tendDeferrals forgets those whose fault is gone, and publishes the others.
func (m *Machine) tendDeferrals() {
	m.mem.PutOff = slices.DeleteFunc(m.mem.PutOff, func(p *putOff) bool {
		wanted := slices.ContainsFunc(p.GetGroup(), func(chip uint32) bool { return ailing(m.health(chip)) })
		return m.HasHealth() && !wanted && m.drainOf(p.GetGroup()) == nil && m.reached(time.Duration(p.GetUntilNanos()))
	})
	m.state.Deferrals = pick.Each(m.mem.PutOff, func(p *putOff) *pb.Deferral {
		return &pb.Deferral{
			Group: p.GetGroup(), Plugin: p.GetPlugin(), SinceMs: m.millis(time.Duration(p.GetSinceNanos())), UntilMs: m.millis(time.Duration(p.GetUntilNanos())),
		}
	})
}
