package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	maxChipsOnCard = 4
	// noAnswer stands for a super pod id or a server index that no chip gave.
	noAnswer = -2
	// knownPatience is how many times the patience a survey waits for a card that it could do without hearing from.
	knownPatience = 2
)

// survey is what is known of the node. It is not changed once made.
type survey struct {
	Chips            []product.Chip
	Version          string
	MemoryMiB        uint64
	SuperPod, Server int32
	Rack             *int32

	cards int // that the driver counts, booted or not
	// answered is [probe.answered] of each chip that was asked.
	answered  map[npu.ChipID]map[call.Func]bool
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
	s, err := d.survey(ctx)
	if err != nil {
		return nil, err
	}
	return proto.CloneOf(s.inventory), nil
}

// Refresh is Inventory at a fraction of the cost. It asks the known chips only what an operator
// may change: their addresses and their vNPUs. What a chip does not answer stays as it was.
func (d *Driver) Refresh(ctx context.Context) (*pb.Inventory, error) {
	if err := take(ctx, d.surveying); err != nil {
		return nil, err
	}
	defer func() { <-d.surveying }()
	earlier := d.known.Load()
	if earlier == nil {
		return nil, errors.New("the chips have not been listed")
	}
	s := newSurvey(earlier.cards)
	for _, p := range together(earlier.Chips, func(chip product.Chip) *probe {
		p := d.probe(ctx, addressOf(chip), d.config.QueryLimit)
		p.Chip, p.IP = chip, ""
		p.settings()
		return p
	}) {
		s.add(p)
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	s.fillFrom(earlier)
	d.adopt(s)
	return proto.CloneOf(s.inventory), nil
}

func newSurvey(cards int) *survey {
	return &survey{SuperPod: noAnswer, Server: noAnswer, cards: cards, answered: map[npu.ChipID]map[call.Func]bool{}}
}

// together does the work for all items at once, so that those which hang are waited for only once.
func together[In, Out any](items []In, work func(In) Out) []Out {
	results := make([]Out, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { results[i] = work(item) })
	}
	all.Wait()
	return results
}

func (d *Driver) survey(ctx context.Context) (*survey, error) {
	if err := take(ctx, d.surveying); err != nil {
		return nil, err
	}
	defer func() { <-d.surveying }()
	t, err := d.renew(ctx)
	if err != nil {
		return nil, err
	}
	d.updateListener(ctx, t)
	s, node := newSurvey(len(t.cards)), d.probe(ctx, wholeNode(), d.config.QueryLimit)
	if t.v2 {
		count, err := node.optional(call.Count, 0)
		if err == nil {
			s.cards = max(s.cards, int(count[0]))
		} else if !errors.Is(err, call.Unsupported) {
			return nil, fmt.Errorf("count the chips: %w", err)
		}
	}
	s.Version = node.ask(call.Version, 0).Text
	saved, thisBoot := d.recall()
	earlier := []*survey{d.known.Load()}
	if thisBoot {
		earlier = append(earlier, saved)
	}
	problem := cmp.Or(d.surveyCards(ctx, s, t, earlier), errors.New("the driver lists no card that has booted"))
	if err := context.Cause(ctx); err != nil {
		return nil, fmt.Errorf("list the chips: %w", err)
	}
	for _, e := range earlier {
		s.fillFrom(e)
	}
	if !thisBoot {
		s.fillAddressesFrom(saved)
	}
	if len(s.Chips) == 0 {
		return nil, fmt.Errorf("no chip answers: %w", problem)
	}
	d.adopt(s)
	return s, nil
}

// surveyCards adds the chips that answer, and returns why another did not.
func (d *Driver) surveyCards(ctx context.Context, s *survey, t *table, earlier []*survey) (problem error) {
	cards := slices.DeleteFunc(slices.Clone(t.cards), func(card int64) bool { return card < 0 })
	for _, p := range slices.Concat(together(cards, func(card int64) []*probe {
		limit := d.config.QueryLimit
		for _, e := range earlier {
			if _, known := e.find(func(c product.Chip) bool { return c.Card == int32(card) }); known {
				limit = min(limit, knownPatience*d.config.Patience)
			}
		}
		return d.surveyCard(ctx, int32(card), t.v2, limit)
	})...) {
		if _, twice := s.chip(p.ID); p.err == nil && twice {
			p.err = fmt.Errorf("card %d gives physical id %d, which another has", p.Card, p.ID)
		}
		if problem = cmp.Or(problem, p.err); p.err == nil {
			s.add(p)
		}
	}
	return problem
}

// surveyCard returns a probe for each chip of a card. One with an error found no chip.
func (d *Driver) surveyCard(ctx context.Context, card int32, v2 bool, limit time.Duration) (probes []*probe) {
	count := int64(1)
	if !v2 {
		p := d.probe(ctx, address{card, -1}, limit)
		if count = p.value(call.Count, 0); count > maxChipsOnCard {
			p.err = fmt.Errorf("card %d claims %d chips", card, count)
		}
		if p.err != nil {
			return []*probe{p}
		}
	}
	for device := range int32(count) {
		p := d.probe(ctx, address{card, device}, limit)
		p.OnCard = int32(count)
		if p.identify(v2); p.err == nil {
			p.fixtures()
			p.err = nil // a chip that hangs on one of those may still say whether it is split
			p.settings()
			p.err = nil
		}
		probes = append(probes, p)
	}
	return probes
}

// add takes a chip. What belongs to the node comes from the first that tells it.
func (s *survey) add(p *probe) {
	s.Chips, s.answered[p.ID] = append(s.Chips, p.Chip), p.answered
	s.MemoryMiB = cmp.Or(s.MemoryMiB, p.memoryMiB)
	if p.pod != nil && s.SuperPod == noAnswer {
		s.SuperPod, s.Server = int32(p.pod[1]), int32(p.pod[2]) // call.NoValue becomes -1
		if hasRacks := p.pod[4] == 1 || p.pod[4] == 2; hasRacks && product.Detect(p.Model, p.Board, false).Product == pb.Product_PRODUCT_A5 {
			s.Rack = new(int32(p.pod[3]))
		}
	}
}

// adopt makes the inventory, and the survey the one that is known.
func (d *Driver) adopt(s *survey) {
	slices.SortFunc(s.Chips, func(a, b product.Chip) int { return cmp.Compare(a.Logic, b.Logic) })
	onCard, expected, largest := map[int32]int{}, 0, 0
	for _, chip := range s.Chips {
		onCard[chip.Card] = int(chip.OnCard)
	}
	for _, count := range onCard {
		expected, largest = expected+count, max(largest, count)
	}
	// A card that has never answered is taken to be like the others.
	expected += max(s.cards-len(onCard), 0) * largest
	s.inventory = product.Node{Chips: s.Chips, Missing: max(expected-len(s.Chips), 0)}.Inventory()
	s.inventory.DriverVersion, s.inventory.SuperPodId, s.inventory.ServerIndex, s.inventory.RackId = s.Version, s.SuperPod, s.Server, s.Rack
	s.inventory.MemoryMib = s.MemoryMiB
	if err := d.remember(s); err != nil {
		slog.Warn("cannot save the chips' addresses; a service that starts while a chip is down will not reach it", "error", err)
	}
	d.known.Store(s)
}
