package simulator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// maxLog is how many entries each log keeps.
const maxLog = 10_000

// State is the node as it really is, whatever the driver reports.
type State struct {
	Hardware Hardware  `json:"hardware"`
	Chips    []Chip    `json:"chips"` // indexed by physical id
	Driver   Driver    `json:"driver"`
	Troubles []Trouble `json:"troubles"`
	Outcome  Outcome   `json:"resetOutcome"`
	// Clients is the processes that have the library loaded, Subscribers those that get
	// events, and Hung those that a [Hang] holds.
	Clients     int `json:"clients"`
	Subscribers int `json:"subscribers"`
	Hung        int `json:"hung"`
	// SwitchClients and SwitchSubscribers are the same for liblingqu-dcmi.so.
	SwitchClients     int           `json:"switchClients,omitempty"`
	SwitchSubscribers int           `json:"switchSubscribers,omitempty"`
	SwitchFaults      []SwitchFault `json:"switchFaults,omitempty"`
	// SingleDie is the multi-die policy: whether the two chips of a card may go to different containers.
	SingleDie bool `json:"singleDie,omitempty"`
	// Resets is every reset call, refused ones included.
	Resets []Reset `json:"resets"`
	// Overlaps is the calls that began while another ran in the same process.
	Overlaps []call.Func `json:"overlaps"`
}

// Chip is one chip of a [State].
type Chip struct {
	ID        npu.ChipID `json:"id"`
	LogicID   int32      `json:"logicId"`
	Card      int32      `json:"card"`
	Device    int32      `json:"device"`
	Phase     Phase      `json:"phase"`
	Loss      Loss       `json:"loss,omitempty"`
	Codes     []string   `json:"codes"` // the active faults, in hex
	Processes []int32    `json:"processes"`
	Openers   []int32    `json:"openers,omitempty"` // the processes that hold no memory
	Still     bool       `json:"still,omitempty"`   // its processes hang
	VNPUs     int        `json:"vnpus,omitempty"`
	VNPUList  []VNPU     `json:"vnpuList,omitempty"`

	DieID        string `json:"dieId"`
	Serial       string `json:"serial"`
	RetiredPages int64  `json:"retiredPages"`
}

// Reset is one reset call.
type Reset struct {
	At        time.Time     `json:"at"`
	Uptime    time.Duration `json:"-"` // of the same moment, which no step of the wall clock moves
	Target    npu.ChipID    `json:"target"`
	OutOfBand bool          `json:"outOfBand"`
	Status    call.Status   `json:"status"`
	// Down is the chips that it took down; none if it was refused or had no effect.
	Down []npu.ChipID `json:"down"`
	// Busy says that a process or a vNPU in use held a chip in its scope, and Overlapped that one was
	// still being reset. Either has it refused, and is the caller's mistake.
	Busy       bool `json:"busy"`
	Overlapped bool `json:"overlapped"`
}

// Call is one library call, logged as it begins.
type Call struct {
	// Client tells the calling processes apart.
	Client int64
	Func   call.Func
	// Chip is nil for a call about the whole node.
	Chip *npu.ChipID
}

func appendBounded[T any](log []T, entry T) []T {
	return append(log[max(len(log)+1-maxLog, 0):], entry)
}

func (s *Simulator) record(p *session, r call.Request, c *chip, overlapped bool) {
	entry := Call{Client: p.id, Func: r.Func}
	if c != nil {
		entry.Chip = new(c.id)
	}
	s.calls = appendBounded(s.calls, entry)
	if overlapped {
		s.overlaps = appendBounded(s.overlaps, r.Func)
	}
}

// Calls returns the newest 10,000 library calls.
func (s *Simulator) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// State returns a copy of the node's state.
func (s *Simulator) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state()
}

// WaitFor waits until done is true of the state. done must not call the simulator.
// A state that lasts only a moment may be missed: use [Simulator.Hold] to catch it.
func (s *Simulator) WaitFor(ctx context.Context, done func(State) bool) error {
	return s.await(ctx, func() bool { return done(s.state()) })
}

func (s *Simulator) state() State {
	state := State{
		Hardware: s.config.Hardware, Driver: s.driver, Outcome: s.outcome, Troubles: append([]Trouble{}, s.troubles...),
		Clients: len(s.sessions), Subscribers: s.subscribers(),
		Resets: append([]Reset{}, s.resets...), Overlaps: append([]call.Func{}, s.overlaps...),
	}
	state.SingleDie = s.diePolicy == call.DiesApart
	s.switchState(&state)
	for _, p := range s.sessions {
		if p.hung {
			state.Hung++
		}
	}
	for _, c := range s.chips {
		chip := Chip{
			ID: c.id, LogicID: c.logic, Card: c.card, Device: c.device, Phase: c.phase, Loss: c.loss,
			Codes: []string{}, Processes: append([]int32{}, c.pids...), Openers: slices.Clone(c.openers), VNPUs: len(c.vnpus), VNPUList: slices.Clone(c.vnpus),
			DieID: fmt.Sprintf("%08X-%08X-%08X-%08X-%08X", c.Die[0], c.Die[1], c.Die[2], c.Die[3], c.Die[4]), Serial: c.Serial, RetiredPages: c.pages,
			Still: c.still && len(c.pids) > 0,
		}
		for _, f := range c.faults {
			chip.Codes = append(chip.Codes, f.code.String())
		}
		state.Chips = append(state.Chips, chip)
	}
	return state
}
