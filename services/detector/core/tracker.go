// Package core turns what the driver says into one history of faults, with no I/O.
//
// The driver has two voices. Events are prompt but may be lost or late; a look at a
// chip is complete but may be stale. A [Tracker] takes both, says when to look next,
// and hands out a [Report] of whatever the journal has not been told.
package core

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// While the driver is out of reach it is tried again after a wait that doubles between these.
	driverRetry, driverRetryMax = time.Second, 10 * time.Second
	// The same for an inventory that lacks something, and for a subscription that is refused.
	partialRetry, partialRetryMax = 5 * time.Second, 30 * time.Second
	// relistInterval finds what changes without a sign, such as a chip's address.
	relistInterval = time.Hour

	maxCause = 500 // bytes

	notListed = "the driver does not list it"
)

// Config is what a [Tracker] is made with.
type Config struct {
	// Poll is the time between two looks at a chip.
	Poll time.Duration
	// Seed makes trace ids unique. It must differ between nodes and between starts.
	Seed string
}

// Look is the driver's answer about one chip.
type Look struct {
	OffBus   bool       // nothing else is then known
	Critical bool       // the chip's health, which a lost heartbeat makes critical
	Codes    []npu.Code // the code list
	LinkDown bool       // the network probe was asked, and fails
	// AllUBoEDown says whether every UBoE port is down. It is nil if that was not learnt.
	AllUBoEDown *bool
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

// listing is the state of the inventory call.
type listing struct {
	listFailure string // of the last try
	listTried   stamp.Stamp
	listDue     stamp.Stamp
	listRetry   backoff
}

// subscription is the state of the events.
type subscription struct {
	pollingOnly string // why there are none
	watching    bool   // or there is no use in trying
	watchBegan  stamp.Stamp
	watchDue    stamp.Stamp
	watchRetry  backoff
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
			f.trusted, f.counted = stamp.From(e.GetStamp()).Add(LagWindow), true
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

// Listed takes the driver's inventory, and keeps it.
func (t *Tracker) Listed(inventory *pb.Inventory, now stamp.Stamp) {
	returned := t.listFailure != ""
	t.inventory, t.listFailure, t.listTried = inventory, "", now
	present := map[npu.ChipID]bool{}
	incomplete := inventory.GetPartial()
	for _, listed := range inventory.GetChips() {
		c := t.addChip(npu.ChipID(listed.GetId()))
		present[c.id] = true
		if !c.listed || returned && c.blind != "" {
			c.listed, c.behind, c.owesReading = true, true, true
			c.hung, c.retry, c.due = false, 0, now
		}
		incomplete = incomplete || len(listed.GetResetGroup()) == 0 && inventory.GetProduct() != pb.Product_PRODUCT_UNSPECIFIED
	}
	for _, c := range t.chips {
		if !present[c.id] {
			c.listed, c.blind, incomplete = false, notListed, true
		}
	}
	if returned {
		t.watchDue = now
	}
	t.listDue = now.Add(relistInterval)
	if incomplete || !t.sighted() {
		t.listDue = now.Add(t.listRetry.next(partialRetry, partialRetryMax))
	} else {
		t.listRetry = 0
	}
}

// ListFailed notes that the driver gave no inventory. Chips that still answer stay watched.
func (t *Tracker) ListFailed(cause error, now stamp.Stamp) {
	t.listFailure, t.listTried = describe(cause), now
	t.listDue = now.Add(t.listRetry.next(driverRetry, driverRetryMax))
}

// sighted reports whether any chip can be read.
func (t *Tracker) sighted() bool {
	return slices.ContainsFunc(t.chips, func(c *chip) bool { return c.listed && c.blind == "" })
}

// Subscribed notes that events arrive from now on. None is replayed, so every chip is read again.
func (t *Tracker) Subscribed(now stamp.Stamp) {
	t.watching, t.watchBegan, t.pollingOnly = true, now, ""
	for _, c := range t.chips {
		c.behind = true
		if c.blind == "" {
			c.lookBy(now)
		}
		// The events of changes found before now will never come.
		for _, f := range c.faults {
			f.echoes = nil
		}
	}
}

// Unsubscribed notes that the subscription was lost or refused. If for good, it is not tried again.
func (t *Tracker) Unsubscribed(cause error, forGood bool, now stamp.Stamp) {
	if t.watching {
		for _, c := range t.chips {
			c.behind = true
		}
		if now.Sub(t.watchBegan) > driverRetryMax {
			t.watchRetry = 0
		}
	}
	wait := time.Duration(t.watchRetry) // none at first, as every moment may lose an event
	t.watchRetry.next(driverRetry, partialRetryMax)
	t.watching, t.pollingOnly, t.watchDue = forGood, describe(cause), now.Add(wait)
}

// Event takes an event of the subscription, received now. It reports whether a task has come forward.
func (t *Tracker) Event(id npu.ChipID, code npu.Code, assertion pb.Assertion, severity pb.Severity, now stamp.Stamp) (hurry bool) {
	c := t.chip(id)
	if c == nil || !c.listed {
		hurry = t.listSoon()
	}
	if code == 0 || derived(code) || assertion != occur && assertion != recovered && assertion != notice {
		return hurry
	}
	if c == nil {
		return hurry // its first look will find what is still active
	}
	due := c.due
	switch {
	case code == npu.CodeResetFinished:
		c.rebooted(now)
	case len(c.faults) >= MaxCodes && c.faults[code] == nil:
		t.discarded++
		c.hurry(now)
	default:
		c.hear(event{code: code, assertion: assertion, severity: severity, source: subscribed, at: now})
		if code == codeUBPortDown || code == npu.CodeUBoEPortDown {
			t.derivePorts(subscribed, now)
		}
		if code == npu.CodeUBoEPortDown {
			c.hurry(now) // only a look tells how many ports
		}
	}
	return hurry || c.due != due
}

// listSoon brings the inventory call as far forward as is polite, and reports whether that moved it.
func (t *Tracker) listSoon() bool {
	soon := t.listTried.Add(driverRetry)
	sooner := soon.Until(t.listDue) > 0
	if sooner {
		t.listDue = soon
	}
	return sooner
}

func (l *listing) tried() bool { return l.listTried != stamp.Stamp{} }

// BeginLook is called just before the driver is asked about a chip, and is followed by
// [Tracker.Looked] or [Tracker.LookFailed]. Looks must not overlap. With reading set, the
// answer goes into the journal. It returns false if the chip is not to be asked: the
// driver does not list it, or it hung and its wait is not over.
func (t *Tracker) BeginLook(id npu.ChipID, reading bool, now stamp.Stamp) bool {
	c := t.chip(id)
	if c == nil || !c.listed || c.hung && now.Until(c.due) > 0 {
		return false
	}
	c.began, c.source = now, polled
	if c.behind {
		c.source = caughtUp
	}
	c.behind, c.owesReading, c.requested = false, c.owesReading || reading, reading
	c.glance = t.pollingOnly == "" && c.source == polled && !c.owesReading && len(c.faults) == 0 && now.Until(c.listDue) > 0
	if !c.glance {
		c.listDue = now.Add(quietListInterval)
	}
	// All chips fall due together, so an idle process wakes once for the lot.
	c.due = now.Add(t.config.Poll - now.Uptime%t.config.Poll)
	for _, f := range c.faults {
		f.overtook = false
	}
	return true
}

// Glance reports whether the look that has begun may stop at good health, and leave the
// code list unread. That halves the driver calls of an idle node.
func (t *Tracker) Glance(id npu.ChipID) bool { return t.chip(id).glance }

// LinkInDoubt reports whether only the network probe can tell that the chip's link is
// back: an event said that it is down, and the code list has never shown it.
func (t *Tracker) LinkInDoubt(id npu.ChipID, codes []npu.Code) bool {
	c := t.chip(id)
	return c.has(npu.CodeLinkDown) && c.faults[npu.CodeLinkDown].unlisted && !slices.Contains(codes, npu.CodeLinkDown)
}

// Looked takes the answer to [Tracker.BeginLook].
func (t *Tracker) Looked(id npu.ChipID, look Look, now stamp.Stamp) {
	c := t.chip(id)
	if c.blind != "" && !t.watching {
		t.watchDue = now // what kept the chip from answering may have kept the subscription too
	}
	c.blind, c.hung, c.retry = "", false, 0
	c.reconcile(look, now)
	if look.AllUBoEDown != nil {
		c.allUBoEDown = *look.AllUBoEDown
	}
	t.derivePorts(c.source, now)
	if c.owesReading {
		c.owesReading, c.out.reading, c.out.requested = false, new(c.began), c.out.requested || c.requested
	}
}

// LookFailed notes that the driver did not answer for the chip. Its faults stay as they were.
func (t *Tracker) LookFailed(id npu.ChipID, cause error, hung bool, now stamp.Stamp) {
	c := t.chip(id)
	wasSighted := c.blind == ""
	c.fail(describe(cause), hung, now)
	c.forget(now)
	if wasSighted && !t.sighted() {
		t.listSoon() // which tells whether the driver as a whole has gone
	}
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

func describe(cause error) string {
	text := cmp.Or(cause.Error(), "no cause was given")
	return strings.ToValidUTF8(text[:min(len(text), maxCause)], "?")
}

// Active reports whether the code is active on a chip that is being looked at.
func (t *Tracker) Active(id npu.ChipID, code npu.Code) bool { return t.chip(id).has(code) }

// AskedAll reports whether the driver has been asked for its inventory, and about each chip in it.
func (t *Tracker) AskedAll() bool {
	return t.tried() && !slices.ContainsFunc(t.chips, func(c *chip) bool { return c.listed && c.began == stamp.Stamp{} })
}
