package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// switchesSettle is left to a detector that has just started to read the switches. Until then the verdict
// may be the one that was saved before another plugin had the node, and found a fault.
const switchesSettle = 10 * time.Second

// switchWatch is what a machine remembers of the switches. A restart begins each wait again.
type switchWatch struct {
	local   *pb.SwitchHealth // see [Machine.SetSwitches]
	unheard bool             // see [Machine.SetDetecting]
	trusted *stamp.Stamp     // since when the verdict has not been in doubt
	doubted *stamp.Stamp     // since when it has
	unknown *stamp.Stamp     // since when it has called them unknown
}

// SetSwitches is [Machine.SetVerdict] for the switches. Their verdict needs the resetter's state, as a reset explains some faults.
func (m *Machine) SetSwitches(verdict func(*pb.ResetterState) *pb.SwitchHealth) {
	m.switches.local = verdict(m.resetter)
}

// SetDetecting says whether the detector is known to be at work. The chips' doubts do not always
// tell: an unhealthy chip has none, and from afar they are known only if the node has an allocator.
func (m *Machine) SetDetecting(detecting bool) { m.switches.unheard = !detecting }

// switchesDoubted reports whether nothing confirms their verdict now.
func (m *Machine) switchesDoubted() bool { return m.stale() || m.switches.unheard }

// switchesLapsed reports whether their good news has run out. It holds no longer than that of the chips.
func (m *Machine) switchesLapsed() bool {
	return slices.ContainsFunc(m.doubts, func(d *pb.Doubt) bool {
		return d.GetWithheld() && d.GetCause() != pb.WithholdCause_WITHHOLD_CAUSE_DRIVER
	}) || m.cfg.BlindLimit > 0 && m.switches.doubted != nil && m.reached(m.switches.doubted.Add(m.cfg.BlindLimit))
}

// switchVerdict is nil while there is none.
func (m *Machine) switchVerdict() *pb.SwitchHealth {
	return cmp.Or(m.switches.local, m.upgrader.GetSwitches())
}

// hasSwitches goes by the product too, as a bad status must outlast the wait for a first verdict.
func (m *Machine) hasSwitches() bool {
	return m.switchVerdict() != nil || m.health.GetInventory().GetProduct() == pb.Product_PRODUCT_A3
}

// timeSwitches comes before each decision.
func (m *Machine) timeSwitches() {
	since := func(began **stamp.Stamp, holds bool) {
		if !holds {
			*began = nil
		} else if *began == nil {
			*began = new(m.now)
		}
	}
	since(&m.switches.trusted, m.hasSwitches() && !m.switchesDoubted())
	since(&m.switches.doubted, m.hasSwitches() && m.switchesDoubted())
	since(&m.switches.unknown, m.switchVerdict().GetUnknown() != "")
}

// renderNews gives our entries, but for those that are carried over from the last version.
func (m *Machine) renderNews(health *pb.Health, updateTime int64) deviceinfo.Object {
	if !m.hasSwitches() {
		return deviceinfo.RenderWithin(m.room(), health, m.allocator, m.withheld(), updateTime)
	}
	info := deviceinfo.Switches{
		Verdict: m.switchVerdict(), Doubted: m.switchesDoubted(), Lapsed: m.switchesLapsed(),
		Settled: m.switches.trusted != nil && m.reached(m.switches.trusted.Add(switchesSettle)),
	}.Render(m.target.content(), m.room(), updateTime)
	object := deviceinfo.RenderWithin(m.room()-len(info), health, m.allocator, m.withheld(), updateTime)
	object.Data[deviceinfo.KeySwitchInfo] = info
	return object
}

// announceSwitches tells when the switches' level starts or stops to bear on jobs, or changes while it does, and when they stay unknown.
// They get no condition: a fault of the second level shows on many nodes at once, and no reboot of those mends it.
func (m *Machine) announceSwitches() {
	verdict := m.switchVerdict()
	// The Event waits for the end of a write, so that it does not slow the news itself.
	if verdict == nil || m.writes.busy || m.switchesDoubted() && !switches.Bad(verdict.GetLevel()) {
		return
	}
	level, reason, message := "", "NPUSwitchesHealthy", "the switches "+switches.Verdict(words.Lang{}, verdict)
	switch {
	case switches.Bad(verdict.GetLevel()):
		level, reason, message = switches.FaultLevel(verdict.GetLevel()), "NPUSwitchFault", message+"; "+switches.Effect(words.Lang{}, verdict.GetLevel())
	case m.switches.unknown == nil:
	case !m.reached(m.switches.unknown.Add(answerStands)):
		return
	default:
		level, reason = "unknown", "NPUSwitchesUnknown"
	}
	if level != m.state.AnnouncedSwitches {
		m.notice(pb.EventClass_EVENT_CLASS_ESCALATION, level != "", reason, message)
		m.state.AnnouncedSwitches, m.out.Changed = level, true
	}
}
