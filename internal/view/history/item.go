// Package history reads the record and the journal into what happened, for people and programs.
//
// The JSON form of these types is public: fields are added, and never renamed or removed. Texts may
// hold users' words, so escape them for wherever they go.
package history

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Item is one thing that happened.
type Item struct {
	Node     string       `json:"node"`
	Sequence uint64       `json:"sequence"` // of its journal entry, which may give several items
	Time     time.Time    `json:"time"`
	Kind     Kind         `json:"kind"`
	Chip     *npu.ChipID  `json:"chip,omitempty"`  // nil if it concerns no one chip
	Chips    []npu.ChipID `json:"chips,omitempty"` // in its place, if it concerns several
	Text     string       `json:"text"`            // in words, which may change between versions
	Words    string       `json:"words,omitempty"` // what its fault code means

	Fault       *Fault           `json:"fault,omitempty"`
	Escalation  *status.Reason   `json:"escalation,omitempty"`
	Release     *status.Release  `json:"release,omitempty"`
	Command     *Command         `json:"command,omitempty"`
	Blocked     *status.Block    `json:"blocked,omitempty"`
	HeldBack    *status.HeldBack `json:"heldBack,omitempty"`
	Drain       *Drain           `json:"drain,omitempty"`
	Reset       *Reset           `json:"reset,omitempty"`
	Check       *Check           `json:"check,omitempty"`
	Hook        *Hook            `json:"hook,omitempty"`
	Burst       *Burst           `json:"burst,omitempty"`
	Maintenance *Maintenance     `json:"maintenance,omitempty"`
	Policy      *Policy          `json:"policy,omitempty"`
	Daily       *CodeCount       `json:"daily,omitempty"` // the whole of one day in UTC; with no code, all beyond that day's first 64
	PartEvent   *PartEvent       `json:"partEvent,omitempty"`
	Part        *status.Part     `json:"part,omitempty"` // in the slot, with a PartEvent or an escalation

	// An item of the kind "switch" has one of these.
	SwitchFault *SwitchFault          `json:"switchFault,omitempty"`
	Switches    *status.SwitchVerdict `json:"switches,omitempty"`

	Brought bool `json:"brought,omitzero"` // the escalation came with the part from another slot

	Run *Run `json:"run,omitempty"` // only if the query folds: the item stands for all of these

	allReadable bool // of the kind "blindness": it has ended
}

// Run is the like items of one chip that were folded into one.
type Run struct {
	Count  uint64    `json:"count"` // of a fault, its occurrences
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	Active bool      `json:"active"` // the fault had not recovered at the end
}

// Concerns reports whether the item is about the chip, a reset of its group, or the whole node.
func (it Item) Concerns(id npu.ChipID) bool {
	if len(it.Chips) > 0 {
		return slices.Contains(it.Chips, id)
	}
	return it.Chip == nil || *it.Chip == id || it.Reset != nil && it.Reset.Covers(id) || it.Drain != nil && slices.Contains(it.Drain.Group, id)
}

// Fault is one event from the driver.
type Fault struct {
	Code    string                    `json:"code"`
	Event   status.Enum[pb.Assertion] `json:"event"`
	Count   uint64                    `json:"count"` // above 1 if repeats were merged
	TraceID string                    `json:"traceId,omitempty"`

	// A [Reader] sets these.
	Expected      bool      `json:"expected,omitzero"`      // a reset or a maintenance explains it, or what it is the recovery from
	InMaintenance bool      `json:"inMaintenance,omitzero"` // it is the latter
	Began         time.Time `json:"began,omitzero"`         // of a recovery, when the fault began; zero if that was not read

	code       npu.Code
	driverText string
}

// Occurred reports whether the event is no recovery.
func (f *Fault) Occurred() bool { return f.Event.Value != pb.Assertion_ASSERTION_RECOVER }

// Offends reports whether the event counts against its chip, if a [Reader] gave it.
func (f *Fault) Offends() bool { return f.Occurred() && !f.Expected }

// Command is a person's order. What it changed is an item of its own.
type Command struct {
	ID        string `json:"id"`
	Action    string `json:"action"` // as its subject ends, such as "release"; empty if this version does not know it
	Who       string `json:"who"`
	Why       string `json:"why,omitempty"`
	Code      string `json:"code,omitempty"`
	AllLevels bool   `json:"allLevels,omitzero"`
	Dropped   string `json:"dropped,omitempty"` // on a second item with the same id: why an order of a reset ended with none
	Seconds   uint32 `json:"seconds,omitzero"`
}

// Reset is a reset and its hooks.
type Reset struct {
	status.Reset
	Hooks []Hook `json:"hooks"`
}

// Hook is one run of one plugin.
type Hook struct {
	ResetID    string                      `json:"resetId"`
	OccasionID string                      `json:"occasionId,omitempty"` // of a check or a notice, which has no ResetID
	Hook       status.Enum[pb.Hook]        `json:"hook"`
	Plugin     string                      `json:"plugin"`
	Outcome    status.Enum[pb.HookOutcome] `json:"outcome"`
	Error      string                      `json:"error,omitempty"`
	Started    time.Time                   `json:"started"`
	Finished   time.Time                   `json:"finished"`
	Took       time.Duration               `json:"-"` // finer than those two tell
	Output     string                      `json:"output,omitempty"`
}

// OK reports whether it returned no error.
func (h Hook) OK() bool { return h.Outcome.Value == pb.HookOutcome_HOOK_OUTCOME_OK }

// Brief says which hook ended how, and nothing that its plugin said.
func (h Hook) Brief(l words.Lang) string {
	return l.F("%s of %s: %s", h.Hook, h.Plugin, l.Enum(h.Outcome.Value, "HOOK_OUTCOME_"))
}

// Policy is a change of the configuration.
type Policy struct {
	Problems []status.Problem `json:"problems,omitempty"`
}
