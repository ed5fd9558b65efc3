package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// While the driver is out of reach it is tried again after a wait that doubles between these.
	driverRetry, driverRetryMax = time.Second, 10 * time.Second
	// The same for an inventory that lacks something, and for a subscription that is refused.
	partialRetry, partialRetryMax = 5 * time.Second, 30 * time.Second
	// Addresses and vNPUs change without a sign. They are asked for soon after an inventory, which may
	// have missed one, and then after a wait that doubles.
	refreshSoon, refreshInterval = 5 * time.Second, 30 * time.Second
	// relistInterval finds the rest of what may change.
	relistInterval = time.Hour

	notListed = string(words.Msg("the driver does not list it"))
)

// listing is the state of the inventory call.
type listing struct {
	listFailure string // of the last try
	listTried   stamp.Stamp
	listDue     stamp.Stamp
	listRetry   backoff
	surveying   bool // a List or a Refresh is under way

	refreshDue   stamp.Stamp
	refreshWait  backoff
	refreshOwed  bool        // one must begin after any that is under way
	missingSince stamp.Stamp // zero while every chip that the driver counts has answered
	pendingSince stamp.Stamp // zero while no chip's levels are awaited
}

// Listed takes the driver's inventory, and keeps it.
func (t *Tracker) Listed(inventory *pb.Inventory, now stamp.Stamp) {
	returned := t.listFailure != ""
	if product.Replaced(t.inventory, inventory) {
		for _, c := range t.chips {
			c.wipe()
		}
	}
	t.keep(inventory, now)
	t.surveying, t.listFailure, t.listTried, t.refreshWait = false, "", now, 0
	t.planRefresh(now)
	present := map[npu.ChipID]bool{}
	incomplete := inventory.GetPartial() || lacksGroups(inventory)
	for _, listed := range inventory.GetChips() {
		c := t.addChip(npu.ChipID(listed.GetId()))
		present[c.id], c.wiped = true, false
		if !c.listed || returned && c.blind != "" {
			c.listed, c.behind, c.owesReading = true, true, true
			c.hung, c.retry, c.due = false, 0, now
		}
	}
	t.sweep()
	for _, c := range t.chips {
		if !present[c.id] {
			c.listed, c.blind, incomplete = false, notListed, true
			c.doubt()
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

// lacksGroups reports whether another inventory might give a reset group to a chip that has none.
func lacksGroups(inventory *pb.Inventory) bool {
	return inventory.GetProduct() != pb.Product_PRODUCT_UNSPECIFIED &&
		slices.ContainsFunc(inventory.GetChips(), func(c *pb.Chip) bool { return len(c.GetResetGroup()) == 0 })
}

// keep stores an inventory. Chips are missing on every node that boots, so that calls for repair only once it lasts.
func (t *Tracker) keep(inventory *pb.Inventory, now stamp.Stamp) {
	inventory = proto.CloneOf(inventory)
	if inventory.GetMissingChips() == 0 {
		t.missingSince = stamp.Stamp{}
	} else {
		t.missingSince = cmp.Or(t.missingSince, now)
		inventory.MissingOverdue = t.inventory.GetMissingOverdue() || now.Sub(t.missingSince) >= time.Duration(inventory.GetBootTimeoutSeconds())*time.Second
	}
	t.awaitLevels(inventory, now)
	t.followVNPUs(inventory, now)
	t.offer(inventory)
}

// Refreshed takes the inventory with the chips' settings read again, or nil if that failed.
func (t *Tracker) Refreshed(inventory *pb.Inventory, now stamp.Stamp) {
	t.surveying = false
	t.planRefresh(now)
	if slices.EqualFunc(inventory.GetChips(), t.inventory.GetChips(), func(a, b *pb.Chip) bool { return a.GetId() == b.GetId() }) {
		t.keep(inventory, now)
	} else {
		t.listSoon()
	}
}

// OweRefresh asks for a refresh at once, since something else that goes into the inventory has changed.
func (t *Tracker) OweRefresh() { t.refreshOwed = true }

// Inventory returns the last inventory, which must not be changed. It is nil if there never was one.
func (t *Tracker) Inventory() *pb.Inventory { return t.inventory }

// planRefresh picks a moment at which the chips are polled, so that an idle process wakes no more often.
func (t *Tracker) planRefresh(now stamp.Stamp) {
	t.refreshDue = now.Add(t.refreshWait.next(refreshSoon, refreshInterval) - now.Uptime%min(t.config.Poll, refreshSoon))
}

// ListOverdue notes that the inventory call has gone on for too long.
func (t *Tracker) ListOverdue(cause error, now stamp.Stamp) {
	if t.surveying {
		t.listFailure, t.listTried = cmp.Or(t.listFailure, describe(cause)), now
	}
}

// ListFailed notes that the driver gave no inventory. Chips that still answer stay watched.
func (t *Tracker) ListFailed(cause error, now stamp.Stamp) {
	t.surveying, t.listFailure, t.listTried = false, describe(cause), now
	t.listDue = now.Add(t.listRetry.next(driverRetry, driverRetryMax))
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

// sighted reports whether any chip can be read.
func (t *Tracker) sighted() bool {
	return slices.ContainsFunc(t.chips, func(c *chip) bool { return c.listed && c.blind == "" })
}
