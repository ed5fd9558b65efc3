package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	maxChipsOnCard = 4
	// noAnswer stands for a super pod id or a server index that no chip gave.
	noAnswer = -2
)

// survey is what is known of the node. It is not changed once made.
type survey struct {
	Chips            []product.Chip
	Version          string
	MemoryMiB        uint64
	SuperPod, Server int32
	Rack             *int32

	inventory *pb.Inventory
}

func (s *survey) find(match func(product.Chip) bool) (product.Chip, bool) {
	if s != nil {
		if i := slices.IndexFunc(s.Chips, match); i >= 0 {
			return s.Chips[i], true
		}
	}
	return product.Chip{}, false
}

func (s *survey) chip(id npu.ChipID) (product.Chip, bool) {
	return s.find(func(c product.Chip) bool { return c.ID == id })
}

// Inventory implements [driver.Driver]. It includes chips that are down now and have
// been seen since the node started, so that reset groups stay whole. It is partial
// while the driver counts chips that have never answered.
func (d *Driver) Inventory(ctx context.Context) (*pb.Inventory, error) {
	return inTurn(ctx, d, func() (*pb.Inventory, error) {
		s, err := d.survey(ctx)
		if err != nil {
			return nil, err
		}
		return proto.CloneOf(s.inventory), nil
	})
}

func (d *Driver) survey(ctx context.Context) (*survey, error) {
	before := d.child
	c, err := d.ready(ctx)
	if err == nil && c == before && !c.detached {
		err = d.initialise(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	s := &survey{SuperPod: noAnswer, Server: noAnswer}
	cards, problem := len(c.listed), errors.New("the driver lists no card that has booted")
	if d.v2 {
		node := probe{d: d, at: wholeNode()}
		cards = max(cards, int(node.value(ctx, call.Count)))
		if node.err != nil && !errors.Is(node.err, call.Unsupported) {
			return nil, fmt.Errorf("count the chips: %w", node.err)
		}
	}
	for _, card := range c.listed {
		if card >= 0 {
			problem = cmp.Or(d.surveyCard(ctx, s, int32(card)), problem)
		}
	}
	s.Version = (&probe{d: d, at: wholeNode()}).ask(ctx, call.Version, 0).Text
	if err := context.Cause(ctx); err != nil {
		return nil, fmt.Errorf("list the chips: %w", err)
	}
	s.fillFrom(d.known.Load())
	s.fillFrom(d.recall())
	if len(s.Chips) == 0 {
		return nil, fmt.Errorf("no chip answers: %w", problem)
	}
	s.conclude(cards)
	d.remember(s)
	d.known.Store(s)
	return s, nil
}

// surveyCard adds the chips of a card that answer, and returns why another did not.
func (d *Driver) surveyCard(ctx context.Context, s *survey, card int32) (problem error) {
	count := int64(1)
	if !d.v2 {
		p := probe{d: d, at: address{card, -1}}
		if count = p.value(ctx, call.Count); p.err != nil || count > maxChipsOnCard {
			return cmp.Or(p.err, fmt.Errorf("card %d claims %d chips", card, count))
		}
	}
	for device := range int32(count) {
		p := d.locate(ctx, card, device)
		p.OnCard = int32(count)
		if info := p.ask(ctx, call.ChipInfo, 0); p.err == nil {
			p.Model, p.AICores = info.Text, uint32(info.Values[0])
		}
		p.Board = uint32(p.value(ctx, call.BoardID))
		if _, twice := s.chip(p.ID); p.err == nil && (twice || p.Board == call.NoValue) {
			p.err = fmt.Errorf("card %d gives physical id %d and board id %#x, which cannot be right", card, p.ID, p.Board)
		}
		if p.err != nil {
			problem = p.err
			continue
		}
		p.details(ctx, s)
		s.Chips = append(s.Chips, p.Chip)
	}
	return problem
}

// probe asks a run of questions about one chip, and stops at the first error.
type probe struct {
	product.Chip
	d   *Driver
	at  address
	err error
}

func (p *probe) ask(ctx context.Context, f call.Func, arg int32) (result call.Result) {
	if p.err != nil {
		return result
	}
	var c *child
	if c, p.err = p.d.ready(ctx); p.err != nil {
		return result
	}
	// One chip that hangs must leave time for the others.
	limit := p.d.config.QueryLimit
	if deadline, ok := ctx.Deadline(); ok {
		limit = max(min(limit, time.Until(deadline)/2), time.Millisecond)
	}
	result, p.err = p.d.send(ctx, c, f, p.at, arg, limit)
	return result
}

func (p *probe) value(ctx context.Context, f call.Func) int64 {
	if result := p.ask(ctx, f, 0); p.err == nil {
		return result.Values[0]
	}
	return 0
}

// optional is ask for what a chip may refuse to tell. After a hang or a crash it is asked nothing more.
func (p *probe) optional(ctx context.Context, f call.Func, arg int32) []int64 {
	result := p.ask(ctx, f, arg)
	if status := call.OK; errors.As(p.err, &status) {
		p.err = nil
	}
	return result.Values
}

// locate finds the ids of the chip at an address. With dcmiv2, each chip passes for a card.
func (d *Driver) locate(ctx context.Context, card, device int32) probe {
	p := probe{Chip: product.Chip{Card: card, Device: device, Logic: card, Brother: product.UnknownBrother}, d: d, at: address{card, device}}
	if !d.v2 {
		p.Logic = int32(p.value(ctx, call.LogicID))
	}
	p.at.device = p.Logic
	id := p.value(ctx, call.PhysicalID)
	if id > int64(npu.MaxChipID) {
		p.err = fmt.Errorf("card %d gives physical id %d, and the highest is %d", card, id, npu.MaxChipID)
	}
	p.ID, p.at = npu.ChipID(id), d.address(p.Chip)
	return p
}

// details asks what only some products know.
func (p *probe) details(ctx context.Context, s *survey) {
	spec := product.Detect(p.Model, p.Board, false)
	if spec.Product == pb.Product_PRODUCT_A3 {
		if brother := p.optional(ctx, call.Brother, 0); brother != nil {
			p.Brother = int32(brother[0])
		}
	}
	if spec.Network {
		p.network(ctx, s, spec)
	}
	// The products with a network side are those with on-chip memory.
	if spec.Network && s.MemoryMiB == 0 {
		if size := p.optional(ctx, call.Memory, 0); size != nil {
			s.MemoryMiB = uint64(size[0])
		}
	}
	if at := p.optional(ctx, call.PCIAddress, 0); at != nil {
		p.NUMA = numaNode(filepath.Join(p.d.config.PCIDir, fmt.Sprintf("%04x:%02x:%02x.%x", at[0], at[1], at[2], at[3])))
	}
}

// numaNode reads a PCI device's node, which the kernel gives as -1 if the firmware does not say.
func numaNode(device string) *int32 {
	text, _ := os.ReadFile(filepath.Join(device, "numa_node")) // a kernel without NUMA has no such file
	node, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || node < 0 {
		return nil
	}
	return new(int32(node))
}

func (p *probe) network(ctx context.Context, s *survey, spec product.Spec) {
	if pod := p.optional(ctx, call.SuperPod, 0); pod != nil {
		p.SuperDeviceID = uint32(pod[0])
		if s.SuperPod == noAnswer {
			s.SuperPod, s.Server = int32(pod[1]), int32(pod[2]) // call.NoValue becomes -1
			if hasRacks := pod[4] == 1 || pod[4] == 2; hasRacks && spec.Product == pb.Product_PRODUCT_A5 {
				s.Rack = new(int32(pod[3]))
			}
		}
	}
	for family, size := range []int{call.IPv4: 4, call.IPv6: 16} {
		if bytes := convert[byte](p.optional(ctx, call.Address, int32(family))); len(bytes) >= size {
			if ip, _ := netip.AddrFromSlice(bytes[:size]); !ip.IsUnspecified() && (ip.Is4() || !ip.IsLinkLocalUnicast()) {
				p.IP = ip.String()
				return
			}
		}
	}
}

// conclude makes the inventory. cards is how many the driver counts, booted or not.
func (s *survey) conclude(cards int) {
	slices.SortFunc(s.Chips, func(a, b product.Chip) int { return cmp.Compare(a.Logic, b.Logic) })
	onCard, expected := map[int32]int32{}, 0
	for _, chip := range s.Chips {
		onCard[chip.Card] = chip.OnCard
	}
	for _, count := range onCard {
		expected += int(count)
	}
	s.inventory = product.Node{Chips: s.Chips, Partial: len(onCard) < cards || len(s.Chips) < expected}.Inventory()
	s.inventory.DriverVersion, s.inventory.SuperPodId, s.inventory.ServerIndex, s.inventory.RackId = s.Version, s.SuperPod, s.Server, s.Rack
	s.inventory.MemoryMib = s.MemoryMiB
}
