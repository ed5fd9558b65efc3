package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// portInterval is how often a RoCE port is asked about when nothing suggests a change. Each time starts a process.
const portInterval = 5 * time.Minute

// HasNetwork reports whether the chips have a network side.
func (t *Tracker) HasNetwork() bool { return t.inventory.GetHasNetwork() }

func (t *Tracker) hasRoCE() bool {
	return t.HasNetwork() && t.inventory.GetProduct() != pb.Product_PRODUCT_A5
}

// PortInDoubt reports whether the look that has begun should ask if the RoCE port has a link.
// A code list need not show a link that is down, and its event may have come before anyone listened.
func (t *Tracker) PortInDoubt(id npu.ChipID, codes []npu.Code) bool {
	c := t.chip(id)
	return c != nil && t.hasRoCE() && (c.askPort || c.has(npu.CodeLinkDown)) && !slices.Contains(codes, npu.CodeLinkDown)
}

// LinkInDoubt reports whether the code list cannot tell that the chip's link is back, as it has never shown it down.
func (t *Tracker) LinkInDoubt(id npu.ChipID, codes []npu.Code) bool {
	return t.chip(id).onlyHeard(npu.CodeLinkDown) && !slices.Contains(codes, npu.CodeLinkDown)
}

func (c *chip) onlyHeard(code npu.Code) bool { return c.has(code) && c.faults[code].unlisted }

// unlisted gives the faults that a restart would else take for ended, on finding them in no code list.
func (t *Tracker) unlisted() (events []*pb.FaultEvent) {
	for _, c := range t.chips {
		for _, code := range []npu.Code{npu.CodeDropped, npu.CodeLinkDown} {
			if c.onlyHeard(code) {
				events = append(events, &pb.FaultEvent{Chip: uint32(c.id), Code: uint64(code)})
			}
		}
	}
	return events
}
