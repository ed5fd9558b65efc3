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

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Config is what a [Tracker] is made with.
type Config struct {
	// Poll is the time between two looks at a chip.
	Poll time.Duration
	// Seed makes trace ids unique. It must differ between nodes and between starts.
	Seed string
	// Began is when this process did.
	Began stamp.Stamp
	// Asked and SingleDie give the inventory its offering.
	Asked     unit.Asked
	SingleDie bool
}

// Tracker knows all that the detector does. It is not safe for concurrent use.
type Tracker struct {
	config     Config
	naming     product.Naming
	inventory  *pb.Inventory
	chips      []*chip // all that were ever listed, by id
	discarded  uint64
	reset      *pb.Reset // the one under way, if any
	problems   []*pb.Problem
	dieProblem string
	switches   *Switches // nil on a node that has none

	hangs
	splits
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
			// Whether a severity was a guess is not saved. A mild one may be raised, and a grave one is never lowered.
			c.faults[npu.Code(a.GetCode())] = &fault{active: true, severity: a.GetSeverity(), guessed: a.GetSeverity().Compare(pb.Severity_SEVERITY_MINOR) <= 0}
		}
		c.out.told = c.activeCodes()
		c.active, c.allUBoEDown = len(c.out.told), c.has(npu.CodeUBoEPreSeparate)
	}
	t.resumeHangs(saved.GetHangs())
	t.resumeSplits(saved)
	for _, e := range saved.GetRecentRecoveries() {
		if c := t.chip(npu.ChipID(e.GetChip())); c != nil {
			f := c.fault(npu.Code(e.GetCode()))
			f.trusted, f.counted = stamp.From(e.GetStamp()).Add(lagWindow), true
		}
	}
	for _, e := range saved.GetUnlisted() {
		if c := t.chip(npu.ChipID(e.GetChip())); c.has(npu.Code(e.GetCode())) {
			c.faults[npu.Code(e.GetCode())].unlisted = true
		}
	}
	for _, b := range saved.GetBlindness().GetChips() {
		t.addChip(npu.ChipID(b.GetChip())).blind = b.GetCause()
	}
	return t
}

func (c *chip) key() npu.ChipID { return c.id }

func (t *Tracker) chip(id npu.ChipID) *chip { return pick.ByKey(t.chips, (*chip).key, id) }

func (t *Tracker) addChip(id npu.ChipID) *chip {
	i, found := pick.Search(t.chips, (*chip).key, id)
	if !found {
		t.chips = slices.Insert(t.chips, i, newChip(id))
	}
	return t.chips[i]
}

// Task is a call that the driver is due.
type Task uint8

// The tasks, in the order in which they are begun. Any may take long, and the others go on meanwhile.
const (
	Rest      Task = iota // nothing is due
	List                  // answered by Listed or ListFailed
	Subscribe             // answered by Subscribed or Unsubscribed
	LookAt                // begun by BeginLook
	Refresh               // answered by Refreshed
)

// Next returns the task to do now, and its chip. With [Rest] it returns how long nothing is due.
func (t *Tracker) Next(now stamp.Stamp) (task Task, id npu.ChipID, rest time.Duration) {
	rest = relistInterval
	due := func(at stamp.Stamp) bool {
		rest = min(rest, now.Until(at))
		return rest == 0
	}
	if !t.surveying && due(t.listDue) {
		return List, 0, 0
	}
	var first *chip
	for _, c := range t.chips {
		// The longest overdue goes first, so that none is starved.
		if c.listed && !c.looking && (first == nil || c.due.Sub(first.due) < 0 || c.due.Boot != now.Boot) {
			first = c
		}
	}
	switch {
	case first == nil:
	case !t.watching && !t.subscribing && due(t.watchDue):
		return Subscribe, 0, 0
	case !t.surveying && t.refreshOwed:
		return Refresh, 0, 0
	// A refresh comes after the round of looks, unless rounds never end.
	case !t.surveying && t.sighted() && (now.Until(first.due) > 0 || now.Sub(t.refreshDue) > t.config.Poll) && due(t.refreshDue):
		return Refresh, 0, 0
	case due(first.due):
		return LookAt, first.id, 0
	}
	return Rest, 0, rest
}

// Begin notes that a task other than [LookAt] is under way, so that it is not due again until it is answered.
func (t *Tracker) Begin(task Task) {
	if task == List || task == Refresh {
		t.surveying = true
		t.askVNPUs()
	}
	t.refreshOwed = t.refreshOwed && task != Refresh
	t.subscribing = t.subscribing || task == Subscribe
}

// Chips returns the chips that have ever been listed.
func (t *Tracker) Chips() []npu.ChipID { return pick.Each(t.chips, (*chip).key) }

// maxCause bounds the text of a cause, in bytes.
const maxCause = 500

func describe(cause error) string {
	text := cmp.Or(cause.Error(), words.Save("no cause was given"))
	return words.Clip(text, maxCause)
}

// AskedAll reports whether the driver has answered, or failed to, for its inventory and each chip in it.
func (t *Tracker) AskedAll() bool {
	return t.tried() && !slices.ContainsFunc(t.chips, func(c *chip) bool { return c.listed && !c.asked })
}
