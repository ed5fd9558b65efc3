package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// An A5 driver says only that a port is down. The code table gives its levels to codes that say how bad that is.
const (
	codeUBPortDown npu.Code = 0x81B18603
	// codeUBSeparate means that the chip's UB port is down while another chip's works.
	codeUBSeparate npu.Code = 0x020001002
	// codeUBSubHealth means that every chip's is down, which points to the fabric and not to the chips.
	codeUBSubHealth npu.Code = 0x020000002
)

// derived reports whether the code is made here, so that no code list shows it.
func derived(code npu.Code) bool {
	return code == npu.CodeHang || code == codeUBSeparate || code == codeUBSubHealth || code == npu.CodeUBoESubHealth || code == npu.CodeUBoEPreSeparate
}

// derivePorts brings the derived codes of every chip into line with the driver's port codes.
func (t *Tracker) derivePorts(source pb.FaultSource, now stamp.Stamp) {
	if !t.isA5() {
		return
	}
	fabric := !slices.ContainsFunc(t.chips, func(c *chip) bool { return c.listed && !c.has(codeUBPortDown) })
	for _, c := range t.chips {
		if !c.listed {
			continue
		}
		set := func(code, from npu.Code, applies bool) {
			e := event{code: code, assertion: recovered, source: source, at: now}
			if applies = applies && c.has(from); applies {
				e.assertion, e.severity = occur, c.faults[from].severity
			}
			if applies != c.has(code) {
				c.record(e)
			}
		}
		set(codeUBSeparate, codeUBPortDown, !fabric)
		set(codeUBSubHealth, codeUBPortDown, fabric)
		c.allUBoEDown = c.allUBoEDown && c.has(npu.CodeUBoEPortDown)
		set(npu.CodeUBoEPreSeparate, npu.CodeUBoEPortDown, c.allUBoEDown)
		set(npu.CodeUBoESubHealth, npu.CodeUBoEPortDown, !c.allUBoEDown)
	}
}

// Ports says which of an A5 chip's ports are down.
type Ports struct{ UBDown, UBoEDown, AllUBoEDown bool }

// keep reports whether the ports prolong a fault. They begin none, as a port may never have had a cable.
func (p *Ports) keep(code npu.Code) bool {
	return p != nil && (code == codeUBPortDown && p.UBDown || code == npu.CodeUBoEPortDown && p.UBoEDown)
}

func (t *Tracker) isA5() bool { return t.inventory.GetProduct() == pb.Product_PRODUCT_A5 }

func portCode(code npu.Code) bool { return code == codeUBPortDown || code == npu.CodeUBoEPortDown }

// A5PortsInDoubt reports whether the look that has begun should find out which ports are down.
func (t *Tracker) A5PortsInDoubt(id npu.ChipID, codes []npu.Code) bool {
	c := t.chip(id)
	return t.isA5() && (c.has(codeUBPortDown) || c.has(npu.CodeUBoEPortDown) || slices.ContainsFunc(codes, portCode))
}
