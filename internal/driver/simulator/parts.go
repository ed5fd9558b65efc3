package simulator

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// MaxPages is the most pages that a chip can be made to retire.
const MaxPages = 4096

// The notices of a memory error that a patrol has found, in HBM and in DDR.
const (
	hbmPatrolError npu.Code = 0x80E01809
	ddrPatrolError npu.Code = 0x80DE1803
)

// patrolListing is how long such an error is listed where no event tells of it: two polls, by default.
const patrolListing = 10 * time.Second

// Identity is how the driver answers when it is asked which part a chip is.
type Identity string

// The answers. Each comes with the status of success.
const (
	Legible Identity = "legible"
	Blank   Identity = "blank"   // the serial number is "NA", and the die id all zeros
	Garbled Identity = "garbled" // the serial number fills its field, with no end, and is not UTF-8
)

// part is what a chip takes along to another slot.
type part struct {
	label
	faults []fault
	loss   Loss
	// Each multi-bit error retires a page. recent is those since the chip started.
	pages, recent int64
}

// Card is a card as it would be if it were pulled: its chips, with their identity, faults and wear.
type Card struct {
	hardware Hardware
	parts    []part
}

// newCard makes one whose identifiers no other simulator has.
func (s *Simulator) newCard() Card {
	card, serial := Card{hardware: s.config.Hardware}, fmt.Sprintf("SIM%013X", rand.Uint64()>>12)
	for range s.build.perCard {
		p := part{label: label{Serial: serial}}
		for i := range p.Die {
			p.Die[i] = rand.Uint32()
		}
		card.parts = append(card.parts, p)
	}
	return card
}

func (s *Simulator) onSameCard(c *chip) []*chip {
	return s.where(func(other *chip) bool { return other.slot == c.slot })
}

func (s *Simulator) cardOf(c *chip) Card {
	return Card{s.config.Hardware, pick.Each(s.onSameCard(c), func(c *chip) part {
		p := c.part
		p.faults = slices.Clone(p.faults)
		return p
	})}
}

// Card returns a copy of the chip's card, for [Simulator.Install] on any node with the same hardware.
func (s *Simulator) Card(id npu.ChipID) (card Card, _ error) {
	err := s.onChip(id, func(c *chip) error { card = s.cardOf(c); return nil })
	return card, err
}

// Install puts a card in the place of the chip's own.
func (s *Simulator) Install(id npu.ChipID, card Card) error {
	if card.hardware != s.config.Hardware {
		return fmt.Errorf("a card of %q does not fit a node of %q", card.hardware, s.config.Hardware)
	}
	return s.onChip(id, func(c *chip) error {
		if err := s.pullable(c); err != nil {
			return err
		}
		s.plug(c, card)
		return s.saveLabels()
	})
}

// Swap replaces the chip's card, and so every chip on it, with a new one.
func (s *Simulator) Swap(id npu.ChipID) error { return s.Install(id, s.newCard()) }

// Move has the cards of two chips change slots.
func (s *Simulator) Move(a, b npu.ChipID) error {
	if err := s.onChip(b, func(*chip) error { return nil }); err != nil {
		return err
	}
	return s.onChip(a, func(first *chip) error {
		second := s.chips[b]
		if first.slot == second.slot {
			return fmt.Errorf("chips %d and %d are on one card: name chips of two cards", a, b)
		}
		if err := cmp.Or(s.pullable(first), s.pullable(second)); err != nil {
			return err
		}
		one, other := s.cardOf(first), s.cardOf(second)
		s.plug(first, other)
		s.plug(second, one)
		return s.saveLabels()
	})
}

func (s *Simulator) pullable(c *chip) error {
	for _, member := range s.onSameCard(c) {
		if member.resetting {
			return fmt.Errorf("chip %d is being reset, so its card cannot be pulled", member.id)
		} else if busy(member) || len(member.vnpus) > 0 {
			return fmt.Errorf("chip %d has processes or vNPUs, so its card cannot be pulled", member.id)
		}
	}
	return nil
}

// plug takes no time. What shows is a boot: its event or, where that is not heard, a chip that was away for one poll.
func (s *Simulator) plug(slot *chip, card Card) {
	for i, c := range s.onSameCard(slot) {
		c.part, c.phase, c.pending, c.lingering = card.parts[i], Up, "", nil
		c.faults, c.recent = slices.Clone(c.faults), 0
		c.wasAway = s.onlyPolled() || len(s.sessions) > 0 && s.driver.BootNotice == NotSent
		s.announceBoot(c)
	}
}

// onlyPolled reports whether the library is in use, and no event reaches anyone.
func (s *Simulator) onlyPolled() bool {
	return len(s.sessions) > 0 && (s.subscribers() == 0 || s.driver.LoseEvents)
}

// Wear says how many pages the chip has retired, and reports the memory error behind that.
func (s *Simulator) Wear(id npu.ChipID, pages int) error {
	if pages < 0 || pages > MaxPages {
		return fmt.Errorf("a chip has retired 0 to %d pages, not %d", MaxPages, pages)
	}
	return s.onChip(id, func(c *chip) error {
		more := int64(pages) - c.pages
		if more < 0 {
			return fmt.Errorf("chip %d has retired %d pages, and none comes back: swap it for a new one", id, c.pages)
		} else if more == 0 {
			return nil
		}
		c.pages, c.recent = c.pages+more, c.recent+more
		f := fault{code: ddrPatrolError, at: s.config.Clock.Now()}
		if s.memory() == call.HBM {
			f.code = hbmPatrolError
		}
		if s.announce(c, f, call.OneOff, 1); s.onlyPolled() {
			c.lingering = slices.DeleteFunc(c.lingering, func(l fault) bool { return l.code == f.code })
			c.lingering = append(c.lingering, fault{code: f.code, at: f.at.Add(patrolListing)})
		}
		return nil
	})
}

func (s *Simulator) memory() int32 {
	if s.build.memoryGiB > 0 {
		return call.HBM
	}
	return call.DDR
}

// askPart answers the calls about identity and wear.
func (s *Simulator) askPart(r call.Request, c *chip) call.Result {
	switch identity := s.driver.Identity; {
	case r.Func == call.DieID && identity == Blank:
		return values(make([]int64, len(c.Die))...)
	case r.Func == call.DieID:
		return values(pick.As[int64](c.Die[:])...)
	case r.Func == call.Serial && identity == Blank:
		return call.Result{Text: "NA"}
	case r.Func == call.Serial && identity == Garbled:
		return call.Result{Text: c.Serial + strings.Repeat("\xb9", call.MaxText-len(c.Serial))}
	case r.Func == call.Serial:
		return call.Result{Text: c.Serial}
	}
	const singlePerMulti = 3 // so that no two counts can be mistaken for each other
	if s.config.Hardware == Ascend310 || s.config.Hardware == Ascend310B {
		return values(singlePerMulti*c.recent, c.recent, 0, 0, 0) // they keep no counts for life
	}
	return values(singlePerMulti*c.recent, c.recent, singlePerMulti*c.pages, c.pages, c.pages)
}
