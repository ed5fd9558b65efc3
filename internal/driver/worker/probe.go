package worker

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// probe asks a run of questions about one chip, and stops at the first error.
type probe struct {
	product.Chip
	d    *Driver
	send func(f call.Func, arg int32) (call.Result, error)
	err  error
	// answered is the optional calls that gave a value, or said that there is none.
	answered  map[call.Func]bool
	memoryMiB uint64
	pod       []int64 // the result of call.SuperPod
}

// probe gives each question a visit of its own, so that other callers' calls come in between.
func (d *Driver) probe(ctx context.Context, at address, limit time.Duration) *probe {
	return d.probeBy(at, func(f call.Func, arg int32) (call.Result, error) {
		// One chip that hangs must leave time to use the others' answers.
		if deadline, ok := ctx.Deadline(); ok {
			limit = max(min(limit, time.Until(deadline)/2), time.Millisecond)
		}
		return d.visit(ctx, subject{f, at}, func(v *visit) (call.Result, error) { return v.send(ctx, f, arg, limit) })
	})
}

func (d *Driver) probeBy(at address, send func(call.Func, int32) (call.Result, error)) *probe {
	return &probe{
		Chip: product.Chip{Card: at.card, Device: at.device, Logic: at.card, Brother: product.UnknownBrother},
		d:    d, send: send, answered: map[call.Func]bool{},
	}
}

func (p *probe) ask(f call.Func, arg int32) (result call.Result) {
	if p.err == nil {
		result, p.err = p.send(f, arg)
	}
	return result
}

func (p *probe) value(f call.Func, arg int32) int64 {
	if result := p.ask(f, arg); p.err == nil {
		return result.Values[0]
	}
	return 0
}

// optional is ask for what a chip may refuse to tell. After a hang or a crash it is asked nothing more.
func (p *probe) optional(f call.Func, arg int32) ([]int64, error) {
	result := p.ask(f, arg)
	err := p.err
	if refused(err) {
		p.err = nil
	}
	p.answered[f] = err == nil || errors.Is(err, call.Unsupported) || errors.Is(err, call.NotSet)
	return result.Values, err
}

// locate finds the chip's ids.
func (p *probe) locate(v2 bool) {
	if !v2 {
		p.Logic = int32(p.value(call.LogicID, 0))
	}
	id := p.value(call.PhysicalID, p.Logic)
	if id > int64(npu.MaxChipID) {
		p.err = fmt.Errorf("card %d gives physical id %d, and the highest is %d", p.Card, id, npu.MaxChipID)
	}
	p.ID = npu.ChipID(id)
}

// identify finds which chip it is, and of what product.
func (p *probe) identify(v2 bool) {
	p.locate(v2)
	if info := p.ask(call.ChipInfo, 0); p.err == nil {
		if p.Model = info.Text; info.Values[0] <= maxCores {
			p.AICores = uint32(info.Values[0])
		}
	}
	if p.Board = uint32(p.value(call.BoardID, 0)); p.Board == call.NoValue {
		p.err = fmt.Errorf("card %d gives board id %#x, which cannot be right", p.Card, p.Board)
	}
}

// fixtures asks what only some products know, and stays as it is while the node runs.
func (p *probe) fixtures() {
	spec := product.Detect(p.Model, p.Board, false)
	if spec.Product == pb.Product_PRODUCT_A3 {
		if brother, err := p.optional(call.Brother, 0); err == nil {
			p.Brother = int32(brother[0])
		}
	}
	if spec.Product == pb.Product_PRODUCT_A5 {
		if id, err := p.optional(call.MainboardID, 0); err == nil && id[0] != call.NoValue {
			p.Mainboard = new(uint32(id[0]))
		}
	}
	// The products with a network side are those with on-chip memory.
	if spec.Network {
		if size, err := p.optional(call.Memory, 0); err == nil {
			p.memoryMiB = uint64(size[0])
		}
	}
	p.NUMA = p.numa()
}

// settings asks what an operator may change at any time.
func (p *probe) settings() {
	spec := product.Detect(p.Model, p.Board, false)
	p.vnpus()
	if spec.Product == pb.Product_PRODUCT_A3 || spec.Product == pb.Product_PRODUCT_A5 {
		if p.pod, _ = p.optional(call.SuperPod, 0); p.pod != nil {
			p.SuperDeviceID = uint32(p.pod[0])
		}
	}
	if spec.Network && spec.Product != pb.Product_PRODUCT_A5 {
		p.address()
	}
	// It never changes. It is here so that a chip that did not tell is asked again.
	if spec.Product == pb.Product_PRODUCT_310P && p.ProductType == "" && p.err == nil {
		if result, err := p.send(call.ProductType, 0); err == nil {
			p.ProductType = result.Text
		}
	}
}

// address prefers IPv4. It counts as answered only if no family that was asked for gave an error.
func (p *probe) address() {
	answered := true
	defer func() { p.answered[call.Address] = answered }()
	for family, size := range []int{call.IPv4: 4, call.IPv6: 16} {
		values, _ := p.optional(call.Address, int32(family))
		answered = answered && p.answered[call.Address]
		if bytes := pick.As[byte](values); len(bytes) >= size {
			if ip, _ := netip.AddrFromSlice(bytes[:size]); !ip.IsUnspecified() && (ip.Is4() || !ip.IsLinkLocalUnicast()) {
				p.IP = ip.String()
				return
			}
		}
	}
}
