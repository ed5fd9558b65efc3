package core

import (
	"slices"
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

	notListed = "the driver does not list it"
)

// listing is the state of the inventory call.
type listing struct {
	listFailure string // of the last try
	listTried   stamp.Stamp
	listDue     stamp.Stamp
	listRetry   backoff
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
