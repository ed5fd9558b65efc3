package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The limit on reboots. All requests of one boot are for the same reboot, and count once. It counts from the request
// until it happens, and then from the boot, so that no three days hold a third however long each was waited for.
const (
	maxReboots   = 2
	rebootWindow = 3 * 24 * time.Hour
)

// countRequest dates this boot's request to now.
func (m *Machine) countRequest() {
	mem := m.mem.Reboots
	if mem.Open {
		mem.CountedNanos = mem.CountedNanos[:len(mem.CountedNanos)-1]
	}
	mem.CountedNanos, mem.Open = append(mem.CountedNanos, m.in(0)), true
}

// countBoot dates the earlier boot's request to the start of this one.
func (m *Machine) countBoot() {
	if mem := m.mem.Reboots; mem.Open {
		last := &mem.CountedNanos[len(mem.CountedNanos)-1]
		*last, mem.Open = max(*last, m.in(-m.stamp.Uptime)), false
	}
}

// expireReboots keeps a request that still stands.
func (m *Machine) expireReboots() {
	mem, standing := m.mem.Reboots, 0
	if mem.Open && AsksReboot(m.state.Reboots) {
		standing = 1
	}
	for len(mem.CountedNanos) > standing && m.reached(time.Duration(mem.CountedNanos[0])+rebootWindow) {
		mem.CountedNanos = mem.CountedNanos[1:]
	}
	mem.Open = mem.Open && len(mem.CountedNanos) > 0
}

// rebootsBarred publishes until when the limit forbids a request, and words it; "" if it does not.
func (m *Machine) rebootsBarred() string {
	mem := m.mem.Reboots
	if m.state.Reboots.BarredUntilMs = 0; mem.Open || len(mem.CountedNanos) < maxReboots {
		return ""
	}
	m.state.Reboots.BarredUntilMs = m.millis(time.Duration(mem.CountedNanos[len(mem.CountedNanos)-maxReboots]) + rebootWindow)
	return words.Save("it has used its limit of %d in %d days", maxReboots, rebootWindow/(24*time.Hour))
}

// forfeitReboots counts every reboot as just had, when it is not known how many there were.
func (m *Machine) forfeitReboots() {
	m.mem.Reboots.CountedNanos, m.mem.Reboots.Open = slices.Repeat([]int64{m.in(0)}, maxReboots), false
}

// rebootSafeguards is the part of [Machine.safeguards] that holds reboots back.
func (m *Machine) rebootSafeguards() []*int64 {
	mem := m.mem.Reboots
	places := pick.Each(mem.Cases, func(c *rebootCase) *int64 { return c.WellNanos })
	for i := range mem.CountedNanos {
		places = append(places, &mem.CountedNanos[i])
	}
	return places
}

func timeless(c *rebootCase) *rebootCase {
	return &rebootCase{Chip: c.Chip, Tried: c.GetTried(), Outlived: c.GetOutlived()}
}

// rebootLedger is nil while there is nothing to keep, so that a quiet node writes nothing.
func (m *Machine) rebootLedger() *pb.RebootLedger {
	mem := m.mem.Reboots
	cases := pick.All(mem.Cases, func(c *rebootCase) bool { return c.GetTried() || !m.cfg.DryRun })
	if len(cases) == 0 && len(mem.CountedNanos) == 0 {
		return nil
	}
	return &pb.RebootLedger{
		BootId: m.stamp.Boot, Open: mem.Open, Cases: pick.Each(cases, timeless),
		CountedBootNanos: pick.Each(mem.CountedNanos, func(at int64) int64 { return int64(m.stampAt(time.Duration(at)).Uptime) }),
	}
}

// inheritReboots goes on from the ledger's boot, so that a reboot since is found like any other.
func (m *Machine) inheritReboots(ledger *pb.RebootLedger) {
	mem := m.mem.Reboots
	// After damage the reboots are forfeit, and the ledger in the journal may be weeks old.
	if ledger == nil || m.forfeit || len(mem.CountedNanos) > 0 {
		return
	}
	mem.BootId, mem.Cases = ledger.GetBootId(), pick.Each(ledger.GetCases(), timeless)
	slices.SortFunc(mem.Cases, func(a, b *rebootCase) int { return int(caseOrder(a) - caseOrder(b)) })
	mem.Cases = slices.CompactFunc(mem.Cases, func(a, b *rebootCase) bool { return caseOrder(a) == caseOrder(b) })
	counted := slices.Sorted(slices.Values(ledger.GetCountedBootNanos()))
	for _, at := range counted[max(len(counted)-maxReboots, 0):] {
		// Of the time since another boot, only this one's can be vouched for.
		age := m.stamp.Uptime
		if ledger.GetBootId() == m.stamp.Boot {
			age -= min(max(time.Duration(at), -rebootWindow), age)
		}
		mem.CountedNanos, mem.Open = append(mem.CountedNanos, m.in(-age)), ledger.GetOpen()
	}
}
