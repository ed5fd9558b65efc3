package simulator

import (
	"cmp"
	"context"
	"slices"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// session is what the library remembers within one process.
type session struct {
	id         int64
	listed     map[int32]bool // whether each card had booted at the last init; nil before the first
	subscribed bool
	backlog    []announcement
	detached   *chip // the chip of the last Detach, until its Rescan
	hung       bool
	lingqu     *lingqu // nil unless it calls the switches' library
}

// addressed returns the chip that a request is about, if any.
func (s *Simulator) addressed(r call.Request) *chip {
	if aboutNode(r.Func) {
		return nil
	}
	for _, c := range s.chips {
		meant := c.card == r.Card && c.device == r.Device
		if r.Func == logicOf {
			meant = int32(c.id) == r.Device
		} else if r.V2 || r.Func == call.PhysicalID || r.Func == cardOf {
			meant = c.logic == r.Device
		}
		if meant {
			return c
		}
	}
	return nil
}

func aboutNode(f call.Func) bool {
	return f == call.Init || f == call.List || f == call.Count || f == call.Version || f == call.Subscribe ||
		f == call.DiePolicy || f == call.SetDiePolicy || aboutSwitches(f)
}

// serve carries out one library call. ctx ends when the calling process does.
func (s *Simulator) serve(ctx context.Context, p *session, r call.Request, overlapped bool) (result call.Result, crash bool) {
	c := s.addressed(r)
	var trouble Trouble
	var change func(func())
	s.change(func() {
		change = s.thisBoot()
		if aboutSwitches(r.Func) && p.lingqu == nil {
			p.lingqu = &lingqu{}
		}
		s.record(p, r, c, overlapped)
		trouble = s.strike(r.Func, c)
		p.hung = trouble.Effect == Hang
	})
	switch trouble.Effect {
	case Crash:
		return result, true
	case Fail:
		return failed(cmp.Or(trouble.Status, call.Internal)), false
	case Hang:
		if s.await(ctx, func() bool { return !p.hung }) != nil {
			return failed(call.Timeout), false
		}
	}
	var returned <-chan struct{}
	result = failed(call.Timeout) // of a call that a reboot has ended
	change(func() {
		result = call.Result{}
		switch status := s.admit(p, r, c); {
		case aboutSwitches(r.Func):
			result = s.askSwitches(p, r)
		case r.Func == call.Reset && c != nil:
			result.Status, returned = s.reset(p, c, r.Arg == call.InBand, status)
		case status != call.OK:
			result = failed(status)
		case c == nil:
			result = s.askNode(p, r)
		default:
			result = s.askChip(p, r, c)
		}
	})
	if returned != nil {
		wakeup.Wait(ctx, returned)
	}
	return result, false
}

func failed(status call.Status) call.Result { return call.Result{Status: status} }

func values(v ...int64) call.Result { return call.Result{Values: v} }

func wide[T byte | int32](narrow []T) (v []int64) {
	for _, n := range narrow {
		v = append(v, int64(n))
	}
	return v
}

// admit makes the checks that all calls share.
func (s *Simulator) admit(p *session, r call.Request, c *chip) call.Status {
	switch {
	case !s.supports(r):
		return call.Unsupported
	case p.listed == nil && r.Func == call.LogicID:
		return call.NotReady
	case s.driver.Absent, p.listed == nil && r.Func != call.Init:
		return call.Internal
	case !s.permits(r):
		return call.NotPermitted
	case aboutNode(r.Func):
		return call.OK
	case c == nil:
		return call.BadParameter
	case r.Func.Disrupts(), r.Func == call.BMCState, r.Func == call.Openers, r.Func == call.PhysicalID && !r.V2:
		return call.OK // these do not need the card to be listed
	case !p.listed[c.card]:
		return call.BadParameter
	}
	return call.OK
}

func (s *Simulator) askNode(p *session, r call.Request) call.Result {
	switch r.Func {
	case call.Init:
		return s.initialise(p)
	case call.List:
		return s.list(p, r.V2)
	case call.Count:
		if r.V2 {
			return values(int64(len(s.chips)))
		} else if !p.listed[r.Card] {
			return failed(call.BadParameter)
		}
		return values(int64(s.build.perCard))
	case call.DiePolicy, call.SetDiePolicy:
		return s.askDiePolicy(r)
	case call.Subscribe:
		if p.subscribed || s.subscribers() == maxSubscribers {
			return failed(call.Occupied)
		}
		p.subscribed = true
		return values(p.id)
	default:
		return call.Result{Text: "25.0.sim"}
	}
}

func (s *Simulator) initialise(p *session) call.Result {
	p.listed, p.detached = nil, nil
	if s.driver.FailInits > 0 {
		s.driver.FailInits--
		return failed(call.Internal)
	}
	p.listed = map[int32]bool{}
	for _, c := range s.chips {
		p.listed[c.card] = !slices.ContainsFunc(s.chips, func(m *chip) bool { return m.card == c.card && (m.phase != Up || m.loss == Vanished) })
	}
	return call.Result{}
}

func (s *Simulator) list(p *session, v2 bool) (result call.Result) {
	for _, c := range s.where(func(c *chip) bool { return c.device == 0 }) {
		switch {
		case v2 && p.listed[c.card]:
			result.Values = append(result.Values, int64(c.logic))
		case p.listed[c.card]:
			result.Values = append(result.Values, int64(c.card))
		case !v2:
			result.Values = append(result.Values, -1)
		}
	}
	return result
}

// askChip answers the calls that work, in their way, on a chip that is down.
func (s *Simulator) askChip(p *session, r call.Request, c *chip) call.Result {
	gone := c.phase == OffBus || c.phase == Detached || c.phase == Up && c.loss == Vanished
	switch {
	case r.Func == call.LogicID:
		return values(int64(c.logic))
	case r.Func == call.Health && c.wasAway:
		c.wasAway = false
		return values(call.NoValue)
	case r.Func == call.Openers && r.Arg != 0:
		return values(wide(c.vnpuOpeners(uint32(r.Arg)))...)
	case r.Func == call.Openers:
		return values(wide(slices.Concat(c.pids, c.openers))...)
	case r.Func == call.BMCState && s.driver.BMCDown:
		return values(0)
	case r.Func == call.BMCState:
		return values(1)
	case r.Func == faultEvent && p.subscribed:
		return failed(call.Occupied)
	case r.Func == call.Detach:
		return failed(s.detach(p, c))
	case r.Func == call.Rescan:
		s.rescan(p, c)
		return call.Result{}
	case r.Func == call.BootStatus && gone:
		return failed(call.BadParameter)
	case r.Func == call.BootStatus:
		return values(map[Phase]int64{Starting: 0, OSUp: 3, Up: call.ServicesUp}[c.phase])
	case c.answers():
		return s.askRunningChip(r, c)
	case r.Func == call.Health && gone:
		return values(call.NoValue)
	case r.Func == call.Codes:
		return failed(call.Internal)
	case gone:
		return failed(call.NoSuchDevice)
	}
	return failed(call.NotReady)
}

func (s *Simulator) askRunningChip(r call.Request, c *chip) (result call.Result) {
	switch r.Func {
	case call.PhysicalID:
		return values(int64(c.id))
	case call.ChipInfo:
		if s.config.OldDriver && s.splits() { // only the totals of its vNPUs have the cores
			return call.Result{Values: []int64{0}, Text: s.build.model}
		}
		return call.Result{Values: []int64{s.build.aiCores}, Text: s.build.model}
	case call.ProductType:
		return s.productType(c)
	case call.BoardID:
		return values(s.build.board)
	case call.DieID, call.Serial, call.ECC:
		return s.askPart(r, c)
	case call.Memory:
		return values(s.build.memoryGiB << 10)
	case call.CPUs:
		return s.cpus(c)
	case call.PCIAddress:
		const domain = 0xA5CE // one that the host is unlikely to have
		return values(domain, 0xC0+int64(c.id), 2, 1)
	case call.SuperPod, call.URMADevices, call.EIDs:
		return s.askFabric(r, c)
	case call.Address:
		if r.Arg != call.IPv4 {
			return failed(call.NotSet)
		}
		return values(wide(append(c.address.AsSlice(), make([]byte, 12)...))...)
	case call.VNPUs, call.VNPU, call.CreateVNPU, call.DestroyVNPU:
		return s.askVNPUs(r, c)
	case call.Sharing:
		return values(bit(!s.driver.NoSharing))
	case call.Port:
		if c.find(npu.CodeLinkDown) >= 0 {
			return values(0)
		}
		return values(1)
	case call.CoreUse, call.MemoryUse, call.Traffic, call.CPUTime:
		return s.askActivity(r.Func, c)
	case call.Brother:
		return values(int64(s.brother(c)))
	case call.Health:
		var worst uint8
		for _, f := range s.shown(c) {
			worst = max(worst, severity(f.code))
		}
		return values(int64(worst))
	case call.Codes:
		return values(s.listed(c)...)
	case call.Network:
		const good, unreachable = 0, 3
		if c.find(npu.CodeLinkDown) >= 0 {
			return values(unreachable)
		}
		return values(good)
	case call.Processes:
		if s.driver.Privilege == PlainContainer {
			return result // it sees only its own
		}
		return values(wide(c.pids)...)
	default:
		return s.askUnbound(r, c)
	}
}
