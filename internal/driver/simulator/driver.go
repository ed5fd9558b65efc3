package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// Driver is how the driver behaves as a whole. The zero value is at its best.
type Driver struct {
	// Absent fails every call and loses every event.
	Absent bool `json:"absent"`
	// FailInits is how many more inits fail.
	FailInits int `json:"failInits"`
	// Privilege is that of the callers; empty is [HostRoot].
	Privilege Privilege `json:"privilege"`
	// BMCDown makes the out-of-band channel's state 0.
	BMCDown bool `json:"bmcDown"`
	// Identity is how parts are named; empty is [Legible].
	Identity Identity `json:"identity"`

	// LoseEvents discards events, so that only polling finds faults.
	LoseEvents bool `json:"loseEvents"`
	// UnlistedLinks keeps a link that is down out of the code list and the chip's health.
	UnlistedLinks bool `json:"unlistedLinks"`
	// ListLag is how long a code stays listed after its recovery.
	ListLag time.Duration `json:"listLag"`
	// Epoch1970 stamps events with a clock that was never set, and the switches' with 0.
	Epoch1970 bool `json:"epoch1970"`
	// StaleRecoveryTime stamps a recovery with the time of its occurrence.
	StaleRecoveryTime bool `json:"staleRecoveryTime"`

	// BootNotice is how the end of a boot is announced; empty is [AsOneOff].
	BootNotice BootNotice `json:"bootNotice"`
	// RecoverOnBoot announces a recovery for each fault that a reset cured.
	RecoverOnBoot bool `json:"recoverOnBoot"`
	// ResetDropsVNPUs has a chip boot from a reset with none of its vNPUs.
	ResetDropsVNPUs bool `json:"resetDropsVnpus"`
	// NoSharing turns off the setting that lets several containers have one chip.
	NoSharing bool `json:"noSharing"`
	// ResetDropsPorts keeps the switches' ports towards a chip down while it is not up. Chip n is on port n of each.
	ResetDropsPorts bool `json:"resetDropsPorts"`
}

// Privilege is who calls the library, and from where.
type Privilege string

// The privileges.
const (
	HostRoot            Privilege = "root"
	PrivilegedContainer Privilege = "privileged-container"
	PlainContainer      Privilege = "container"
	NonRoot             Privilege = "non-root"
)

// BootNotice is the assertion of the "reset finished" event, which no document gives.
type BootNotice string

// The forms of that event.
const (
	AsOneOff    BootNotice = "one-off"
	AsOccurred  BootNotice = "occurred"
	AsRecovered BootNotice = "recovered"
	NotSent     BootNotice = "lost"
)

// SetDriver replaces the driver's behaviour.
func (s *Simulator) SetDriver(d Driver) error {
	err := cmp.Or(
		oneOf(cmp.Or(d.Privilege, HostRoot), HostRoot, PrivilegedContainer, PlainContainer, NonRoot),
		oneOf(cmp.Or(d.Identity, Legible), Legible, Blank, Garbled),
		oneOf(cmp.Or(d.BootNotice, AsOneOff), AsOneOff, AsOccurred, AsRecovered, NotSent))
	if err == nil {
		s.change(func() { s.driver = d })
	}
	return err
}

// Effect is what a [Trouble] does to a call.
type Effect string

// The effects.
const (
	Fail  Effect = "fail"  // the call gives an error
	Hang  Effect = "hang"  // the call blocks until [Simulator.Mend]
	Crash Effect = "crash" // the calling process dies inside the library
)

// Trouble makes library calls go wrong.
type Trouble struct {
	Effect Effect `json:"effect"`
	// Func narrows it to one function. Those of the switches are struck only if named.
	Func call.Func `json:"func,omitempty"`
	// Chips narrows it to calls about these.
	Chips []npu.ChipID `json:"chips,omitempty"`
	// Times is how many more calls it strikes; 0 is all of them.
	Times int `json:"times,omitempty"`
	// Status is what [Fail] gives, [call.Internal] by default.
	Status call.Status `json:"status,omitempty"`
}

// maxTroubles is far more than any test needs at once.
const maxTroubles = 1000

// Breakable lists the calls that a [Trouble] may name.
func Breakable() []call.Func {
	return append(slices.Concat(call.Funcs(), call.SwitchFuncs()), call.Port, call.Openers, call.Traffic, call.CPUTime)
}

// Break adds a trouble. The first that matches a call strikes it.
func (s *Simulator) Break(t Trouble) error {
	err := cmp.Or(oneOf(t.Effect, Fail, Hang, Crash), oneOf(cmp.Or(t.Func, call.Init), Breakable()...))
	for _, id := range t.Chips {
		err = cmp.Or(err, s.onChip(id, func(*chip) error { return nil }))
	}
	if err != nil {
		return err
	}
	s.change(func() {
		if len(s.troubles) == maxTroubles {
			err = fmt.Errorf("there are %d troubles already: mend them first", maxTroubles)
			return
		}
		s.troubles = append(s.troubles, t)
	})
	return err
}

// Mend removes every trouble, and lets the calls that hang go on.
func (s *Simulator) Mend() {
	s.change(func() {
		s.troubles = nil
		for _, p := range s.sessions {
			p.hung = false
		}
	})
}

// strike returns the trouble that a call meets, if any. c is nil for a call about no chip.
func (s *Simulator) strike(f call.Func, c *chip) Trouble {
	concerned := func(id npu.ChipID) bool {
		return c != nil && (id == c.id || f == call.Serial && s.chips[id].slot == c.slot)
	}
	for i, t := range s.troubles {
		if (t.Func != f && (t.Func != "" || aboutSwitches(f))) || (len(t.Chips) > 0 && !slices.ContainsFunc(t.Chips, concerned)) {
			continue
		}
		s.troubles[i].Times = max(t.Times-1, 0)
		if t.Times == 1 {
			s.troubles = slices.Delete(s.troubles, i, i+1)
		}
		return t
	}
	return Trouble{}
}

// supports reports whether this hardware and driver have the function.
func (s *Simulator) supports(r call.Request) bool {
	hardware, old := s.config.Hardware, s.config.OldDriver
	if r.V2 != s.build.v2 || r.V2 && old {
		return false
	}
	switch r.Func {
	case call.Subscribe:
		return hardware != Ascend310
	case call.Network:
		return s.build.roce
	case call.Address, call.Port:
		return s.build.roce && !r.V2
	case call.LogicID:
		return !r.V2
	case call.VNPUs, call.VNPU, call.CreateVNPU, call.DestroyVNPU:
		return s.splits()
	case call.Sharing:
		return !r.V2 && !old
	case call.SuperPod:
		return s.build.superPod
	case call.Memory:
		return s.build.memoryGiB > 0 && !old
	case call.DieID:
		return !old && (r.V2 && r.Arg == call.DDie || !r.V2 && r.Arg == call.VirtualDie)
	case call.ECC:
		return !old && r.Arg == s.memory()
	case call.Version, call.PCIAddress, call.MainboardID, call.Serial:
		return !old
	case call.CPUs:
		return s.build.memoryGiB > 0 && !old
	case call.Brother, call.DiePolicy, call.SetDiePolicy:
		return (hardware == A3 || hardware == A3NoBrother) && !old
	case call.BMCState, call.Detach, call.Rescan:
		return s.build.bmc && !old
	case call.Reset:
		return r.Arg == call.InBand || s.build.bmc
	default:
		return true
	}
}

// permits reports whether the callers' privilege allows the function.
func (s *Simulator) permits(r call.Request) bool {
	inBand := r.Func == call.Reset && r.Arg == call.InBand
	outOfBand := r.Func == call.BMCState || r.Func.Disrupts() && !inBand
	switch s.driver.Privilege {
	case PrivilegedContainer:
		return (!inBand || s.config.Hardware != A2Cards) && (!outOfBand || s.build.superPod)
	case PlainContainer:
		early := slices.Contains([]Hardware{Ascend310, Ascend310B, Ascend310P, Duo, Ascend910}, s.config.Hardware)
		return (!inBand || early) && !outOfBand && r.Func != call.BootStatus && r.Func != call.Brother && r.Func != call.Openers && !r.Func.Splits()
	case NonRoot:
		return !inBand && !outOfBand && r.Func != call.BootStatus && r.Func != call.Openers && !r.Func.Splits()
	default:
		return true
	}
}
