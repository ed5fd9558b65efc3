package core

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// npuguard reboots nothing. The node asks for a reboot while that is some chip's next step, and a new boot id
// ends the request. This file keeps the request; rebootcases.go follows the chips, and rebootcount.go has the limit.

// tendReboots comes last in a decision, as the next steps follow from the rest of the state.
func (m *Machine) tendReboots() {
	m.noteBoot()
	m.awaitStart()
	m.expireReboots()
	m.showCases()
	if m.HasHealth() {
		m.followCases()
		m.showCases()
	}
	m.request()
	m.state.Ledger.Reboots = m.rebootLedger()
}

// noteBoot ends the request of an earlier boot. A reboot that nobody asked for has been tried all the same.
func (m *Machine) noteBoot() {
	mem, r := m.mem.Reboots, m.state.Reboots
	was := mem.BootId
	if mem.BootId = m.stamp.Boot; was == mem.BootId || was == "" && m.stamp.Uptime >= fallbackBootTimeout {
		return
	}
	r.Asked, r.AskedMissing, r.Starting = nil, false, true
	mem.StartedNanos, mem.Judged = m.in(m.bootTimeout()), false
	m.countBoot()
	if m.cfg.DryRun { // its chips have had no real resets
		mem.Cases = slices.DeleteFunc(mem.Cases, func(c *rebootCase) bool { return !c.GetTried() })
	}
	if chips, missing := m.cases(func(c *rebootCase) bool { return !c.GetTried() }); len(chips) > 0 || missing {
		m.tellReboot(pb.RebootStage_REBOOT_STAGE_DONE, chips, missing, "the node has rebooted for ", "")
	}
	for _, c := range mem.Cases {
		c.Needed, c.Tried = false, true
	}
}

// hear notes the detector's first words of a boot. Until then every verdict is the earlier boot's.
func (m *Machine) hear(f *pb.Fact) {
	if f.GetBlindness() != nil || f.GetInventory() != nil || f.GetFaults() != nil {
		m.mem.Reboots.HeardBootId = f.GetStamp().GetBootId()
	}
}

// awaitStart gives the chips as long to start after a boot as after a reset.
func (m *Machine) awaitStart() {
	mem, r := m.mem.Reboots, m.state.Reboots
	if !r.Starting {
		return
	}
	if !mem.Judged && mem.HeardBootId == m.stamp.Boot && m.HasHealth() && !m.behind() {
		mem.StartedNanos, mem.Judged = m.in(m.bootTimeout()), true
	}
	until := time.Duration(mem.StartedNanos)
	if r.StartedMs = m.millis(until); mem.Judged && m.reached(until) {
		r.Starting, r.StartedMs = false, 0
	}
}

// request asks for the reboot that is needed, if it may.
func (m *Machine) request() {
	r := m.state.Reboots
	had, hadMissing := r.Asked, r.AskedMissing
	was := AsksReboot(r)
	chips, missing := m.cases((*rebootCase).GetNeeded)
	barred, withheld := m.rebootsBarred(), ""
	if len(chips) > 0 || missing {
		withheld = cmp.Or(m.rebootWithheld(), barred)
	}
	if !m.HasHealth() && withheld == "" {
		return // only the verdict tells of maintenance
	}
	if r.Asked, r.AskedMissing, r.Withheld = chips, missing, withheld; withheld != "" {
		r.Asked, r.AskedMissing = nil, false
	}
	switch is := AsksReboot(r); {
	case is && !was:
		m.countRequest()
		m.tellReboot(pb.RebootStage_REBOOT_STAGE_ASKED, chips, missing, "the node asks for a reboot for ", "")
	case is && (missing && !hadMissing || slices.ContainsFunc(chips, func(chip uint32) bool { return !slices.Contains(had, chip) })):
		// A chip that joins the request owes a check from then on, which the upgrader learns only from this.
		m.tellReboot(pb.RebootStage_REBOOT_STAGE_ASKED, chips, missing, "the node asks for a reboot for ", "")
	case was && !is:
		m.countRequest() // whoever has seen it may be draining the node already
		m.tellReboot(pb.RebootStage_REBOOT_STAGE_WITHDRAWN, had, hadMissing, "the node no longer asks for a reboot for ", withheld)
	}
}

// rebootWithheld returns what forbids a request. A pause or a maintenance says that nothing is to be disturbed.
func (m *Machine) rebootWithheld() string {
	maintained := pick.First(m.upgrader.GetHealth().GetChips(), func(h *pb.ChipHealth) bool { return h.GetMaintenance() != nil })
	switch {
	case m.cfg.DryRun:
		return words.Save("this is a dry run")
	case m.state.GetPause() != nil:
		return m.paused().GetDetail()
	case maintained != nil:
		return words.Save("%s is in maintenance", m.name(maintained.GetChip().GetId()))
	case m.mem.Inheriting:
		return words.Save("it has yet to learn how many it has had")
	}
	return ""
}

func (m *Machine) tellReboot(stage pb.RebootStage, chips []uint32, missing bool, what, why string) {
	names := pick.Each(chips, m.name)
	if missing {
		names = append(names, "its missing chips")
	}
	m.out.Facts = append(m.out.Facts, &pb.Fact{Body: &pb.Fact_Reboot{Reboot: &pb.Reboot{
		Stage: stage, Chips: chips, Missing: missing, Detail: words.Clip(words.Because(what+strings.Join(names, ", "), why), maxText),
	}}})
}

// AsksReboot reports whether the node asks for a reboot now.
func AsksReboot(r *pb.Reboots) bool { return len(r.GetAsked()) > 0 || r.GetAskedMissing() }
