package simulator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// The shape of an A3 node's switches.
const (
	SwitchChips = 7
	SwitchPorts = 48
	// WholeSwitch is the port of a fault of a whole switch chip.
	WholeSwitch = 0xFFFF
	// MaxSwitchFaults is the simulator's own limit.
	MaxSwitchFaults = 2048
)

const (
	portDownType, portDown = 0x08520003, 0xFFFFFFFF

	peerCPU, peerNPU, peerL2, peerOther = 0, 1, 2, 3
)

// SwitchPlace says where a switch fault is.
type SwitchPlace struct {
	// Chip is the switch chip.
	Chip uint16
	// Ports each get a fault. With none, a code whose peer is `na` is of the whole switch chip. Any other
	// is raised on port PeerID for an NPU, 16 for a CPU and 24 for L2, and is cleared on all ports.
	Ports []uint16
	// PeerID is which CPU, NPU or second-level switch the ports lead to.
	PeerID uint16
}

// SwitchFault is one active fault of a [State].
type SwitchFault struct {
	Code   string `json:"code"`
	Chip   uint16 `json:"switchChip"`
	Port   uint16 `json:"port"`
	PeerID uint16 `json:"peerId"`
}

type switchFault struct {
	call.SwitchEvent
	// ofChip says that the fault lasts as long as the NPU at its port is down.
	ofChip bool
}

// samePlace reports whether the driver takes two faults for one.
func samePlace(a, b call.SwitchEvent) bool {
	return a.SubType == b.SubType && a.Chip == b.Chip && a.Port == b.Port
}

func (s *Simulator) hasSwitches() bool {
	return s.config.Hardware == A3 || s.config.Hardware == A3NoBrother
}

func peerNames() []string {
	return []string{peerCPU: "cpu", peerNPU: "npu", peerL2: "L2", peerOther: "na"}
}

func switchCode(e call.SwitchEvent) string {
	sub, peer := strconv.FormatUint(uint64(e.SubType), 10), peerNames()[e.PeerKind]
	if e.SubType == portDown {
		sub = "na"
	}
	if e.Port == WholeSwitch {
		peer = "na"
	}
	return fmt.Sprintf("[0x%08x,%s,%s,na]", e.Type, sub, peer)
}

// parseSwitchCode takes a code with or without its brackets, which a shell would need quoted.
func parseSwitchCode(code string) (call.SwitchEvent, error) {
	bad := fmt.Errorf("%.60q is not a switch fault's code: write it as in SwitchFaultCode.json, such as [0x08520003,na,npu,na]", code)
	parts := strings.Split(strings.TrimSuffix(strings.TrimPrefix(code, "["), "]"), ",")
	if len(parts) != 4 || parts[3] != "na" || !strings.HasPrefix(parts[0], "0x") {
		return call.SwitchEvent{}, bad
	}
	kind, err := strconv.ParseUint(parts[0][2:], 16, 32)
	sub, peer := uint64(portDown), slices.Index(peerNames(), parts[2])
	if err == nil && parts[1] != "na" {
		sub, err = strconv.ParseUint(parts[1], 10, 32)
	}
	if err != nil || peer < 0 {
		return call.SwitchEvent{}, bad
	}
	return call.SwitchEvent{Type: uint32(kind), SubType: uint32(sub), PeerKind: uint16(peer)}, nil
}

// switchFaults returns the faults that a code and a place stand for.
func (s *Simulator) switchFaults(code string, at SwitchPlace) (faults []call.SwitchEvent, _ error) {
	e, err := parseSwitchCode(code)
	switch {
	case err != nil:
		return nil, err
	case !s.hasSwitches():
		return nil, fmt.Errorf("a node of %s has no switch chips: only %s and %s have", s.config.Hardware, A3, A3NoBrother)
	case at.Chip >= SwitchChips:
		return nil, fmt.Errorf("there is no switch chip %d: this node has 0 to %d", at.Chip, SwitchChips-1)
	}
	e.Chip, e.PeerID = at.Chip, at.PeerID
	ports := at.Ports
	if len(ports) == 0 && e.PeerKind == peerOther {
		// The driver leaves the peer's kind at 0, which also means a CPU.
		e.Port, e.PeerKind = WholeSwitch, peerCPU
		return []call.SwitchEvent{e}, nil
	} else if len(ports) == 0 {
		ports = []uint16{[]uint16{peerCPU: 16, peerNPU: at.PeerID, peerL2: 24}[e.PeerKind]}
	}
	for _, e.Port = range pick.Ascending(ports) {
		if e.Port >= SwitchPorts {
			return nil, fmt.Errorf("there is no port %d: a switch chip has 0 to %d", e.Port, SwitchPorts-1)
		}
		faults = append(faults, e)
	}
	return faults, nil
}

// RaiseSwitch makes a switch fault active, and announces it unless it was. The code is as in SwitchFaultCode.json.
func (s *Simulator) RaiseSwitch(code string, at SwitchPlace) error {
	faults, err := s.switchFaults(code, at)
	if err != nil {
		return err
	}
	s.change(func() {
		added := 0
		for _, e := range faults {
			if i := s.findSwitchFault(e); i < 0 {
				added++
			} else if other := switchCode(s.switches[i].SwitchEvent); other != switchCode(e) {
				err = fmt.Errorf("%s is active there, and the driver keeps one fault of a sub-type for each port: choose another port", other)
				return
			}
		}
		if added > 0 && len(s.switches)+added > MaxSwitchFaults {
			err = fmt.Errorf("the simulator keeps at most %d switch faults", MaxSwitchFaults)
			return
		}
		for _, e := range faults {
			s.raiseSwitch(switchFault{SwitchEvent: e})
		}
	})
	return err
}

// ClearSwitch ends switch faults and announces that. It does nothing about those that are not active.
func (s *Simulator) ClearSwitch(code string, at SwitchPlace) error {
	faults, err := s.switchFaults(code, at)
	if err == nil {
		s.change(func() {
			s.clearSwitches(func(f switchFault) bool {
				return f.Chip == at.Chip && switchCode(f.SwitchEvent) == switchCode(faults[0]) && (len(at.Ports) == 0 || slices.Contains(at.Ports, f.Port))
			})
		})
	}
	return err
}

func (s *Simulator) findSwitchFault(e call.SwitchEvent) int {
	return slices.IndexFunc(s.switches, func(f switchFault) bool { return samePlace(f.SwitchEvent, e) })
}

func (s *Simulator) raiseSwitch(f switchFault) {
	if i := s.findSwitchFault(f.SwitchEvent); i >= 0 {
		s.switches[i].ofChip = s.switches[i].ofChip && f.ofChip
		return
	}
	if f.Severity, f.Assertion = 2, call.Occurred; !s.driver.Epoch1970 {
		f.Millis = uint64(s.config.Clock.Now().Wall.UnixMilli())
	}
	s.switches = append(s.switches, f)
	s.announceSwitch(f.SwitchEvent)
}

func (s *Simulator) clearSwitches(ends func(switchFault) bool) {
	for _, f := range s.switches {
		if ends(f) {
			f.Assertion = call.Recovered
			s.announceSwitch(f.SwitchEvent)
		}
	}
	s.switches = slices.DeleteFunc(s.switches, ends)
}

// followChips keeps down the ports towards each NPU that is not up. NPU n is on port n of every switch chip.
func (s *Simulator) followChips() {
	down := func(c *chip) bool { return s.driver.ResetDropsPorts && s.hasSwitches() && c.phase != Up }
	s.clearSwitches(func(f switchFault) bool { return f.ofChip && !down(s.chips[f.Port]) })
	for _, c := range s.chips {
		for at := uint16(0); down(c) && at < SwitchChips; at++ {
			e := call.SwitchEvent{Type: portDownType, SubType: portDown, PeerKind: peerNPU, PeerID: uint16(c.id), Chip: at, Port: uint16(c.id)}
			s.raiseSwitch(switchFault{e, true})
		}
	}
}

func (s *Simulator) switchState(state *State) {
	for _, f := range s.switches {
		state.SwitchFaults = append(state.SwitchFaults, SwitchFault{switchCode(f.SwitchEvent), f.Chip, f.Port, f.PeerID})
	}
	for _, p := range s.sessions {
		if p.lingqu != nil {
			state.Clients--
			state.SwitchClients++
			if p.lingqu.subscribed {
				state.SwitchSubscribers++
			}
		}
	}
}
