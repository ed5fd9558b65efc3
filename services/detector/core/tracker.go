// Package core turns what the driver says into one history of faults, with no I/O.
//
// The driver has two voices. Events are prompt but may be lost or late; a look at a
// chip is complete but may be stale. A [Tracker] takes both, says when to look next,
// and hands out a [Report] of whatever the journal has not been told.
package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/clip"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Config is what a [Tracker] is made with.
type Config struct {
	// Poll is the time between two looks at a chip.
	Poll time.Duration
	// Seed makes trace ids unique. It must differ between nodes and between starts.
	Seed string
}

// Tracker knows all that the detector does. It is not safe for concurrent use.
type Tracker struct {
	config    Config
	inventory *pb.Inventory
	chips     []*chip // all that were ever listed, by id
	discarded uint64

	listing
	subscription
	reported
}

// New makes a tracker from the saved state, which is nil on a first start.
func New(config Config, saved *pb.DetectorState) *Tracker {
	t := &Tracker{config: config, inventory: saved.GetInventory(), discarded: saved.GetDiscardedEvents()}
	for _, reading := range saved.GetChips() {
		c := t.addChip(npu.ChipID(reading.GetChip()))
		for _, a := range reading.GetActive() {
			c.faults[npu.Code(a.GetCode())] = &fault{active: true, severity: a.GetSeverity()}
		}
		c.out.told = c.activeCodes()
		c.active, c.allUBoEDown = len(c.out.told), c.has(npu.CodeUBoEPreSeparate)
	}
	for _, e := range saved.GetRecentRecoveries() {
		if c := t.chip(npu.ChipID(e.GetChip())); c != nil {
			f := c.fault(npu.Code(e.GetCode()))
			f.trusted, f.counted = stamp.From(e.GetStamp()).Add(lagWindow), true
		}
	}
	for _, b := range saved.GetBlindness().GetChips() {
		t.addChip(npu.ChipID(b.GetChip())).blind = b.GetCause()
	}
	return t
}

func (t *Tracker) find(id npu.ChipID) (int, bool) {
	return slices.BinarySearchFunc(t.chips, id, func(c *chip, id npu.ChipID) int { return cmp.Compare(c.id, id) })
}

func (t *Tracker) chip(id npu.ChipID) *chip {
	if i, found := t.find(id); found {
		return t.chips[i]
	}
	return nil
}

func (t *Tracker) addChip(id npu.ChipID) *chip {
	i, found := t.find(id)
	if !found {
		t.chips = slices.Insert(t.chips, i, newChip(id))
	}
	return t.chips[i]
}

// Task is a call that the driver is due.
type Task uint8

// The tasks, in the order in which they are done.
const (
	Rest      Task = iota // nothing is due
	List                  // answered by Listed or ListFailed
	Subscribe             // answered by Subscribed or Unsubscribed
	LookAt                // begun by BeginLook
)

// Next returns the task to do now, and its chip. With [Rest] it returns how long nothing is due.
func (t *Tracker) Next(now stamp.Stamp) (task Task, id npu.ChipID, rest time.Duration) {
	if rest = now.Until(t.listDue); rest == 0 {
		return List, 0, 0
	}
	var first *chip
	for _, c := range t.chips {
		// The longest overdue goes first, so that none is starved.
		if c.listed && (first == nil || c.due.Sub(first.due) < 0 || c.due.Boot != now.Boot) {
			first = c
		}
	}
	if first == nil {
		return Rest, 0, rest
	}
	if !t.watching {
		if rest = min(rest, now.Until(t.watchDue)); rest == 0 {
			return Subscribe, 0, 0
		}
	}
	if rest = min(rest, now.Until(first.due)); rest == 0 {
		return LookAt, first.id, 0
	}
	return Rest, 0, rest
}

// Chips returns the chips that have ever been listed.
func (t *Tracker) Chips() (ids []npu.ChipID) {
	for _, c := range t.chips {
		ids = append(ids, c.id)
	}
	return ids
}

// HasNetwork reports whether the chips have a network side.
func (t *Tracker) HasNetwork() bool { return t.inventory.GetHasNetwork() }

// maxCause bounds the text of a cause, in bytes.
const maxCause = 500

func describe(cause error) string {
	text := cmp.Or(cause.Error(), "no cause was given")
	return clip.Text(text, maxCause)
}

// AskedAll reports whether the driver has been asked for its inventory, and about each chip in it.
func (t *Tracker) AskedAll() bool {
	return t.tried() && !slices.ContainsFunc(t.chips, func(c *chip) bool { return c.listed && c.began == stamp.Stamp{} })
}
