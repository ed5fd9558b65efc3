// Package outage says what keeps a chip from new pods, in the terms in which lost time is counted.
//
// Each service tells what it keeps out itself. [Join] gives a chip one cause, so that no hour is counted twice.
package outage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// Every is how often the upgrader tells of chips that have not changed. So a crash leaves no more than this unknown.
	Every = time.Hour
	// Silence is the longest time for which its word holds.
	Silence = 25 * time.Hour
)

// Causes returns every cause. Of several that hold at once, the first counts.
func Causes() []pb.OutageCause {
	return []pb.OutageCause{
		pb.OutageCause_OUTAGE_CAUSE_ISOLATED, pb.OutageCause_OUTAGE_CAUSE_FAULT, pb.OutageCause_OUTAGE_CAUSE_ABSENT,
		pb.OutageCause_OUTAGE_CAUSE_RESET, pb.OutageCause_OUTAGE_CAUSE_MAINTENANCE, pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_CARD,
		pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_RESET, pb.OutageCause_OUTAGE_CAUSE_CHECK, pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_HELD,
		pb.OutageCause_OUTAGE_CAUSE_WITHHELD,
	}
}

// Name gives a word such as "neighbour-held".
func Name(c pb.OutageCause) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(c.String(), "OUTAGE_CAUSE_")), "_", "-")
}

// Own reports whether the cause lies in the chip itself.
func Own(c pb.OutageCause) bool {
	return ill(c) || c == pb.OutageCause_OUTAGE_CAUSE_ISOLATED || c == pb.OutageCause_OUTAGE_CAUSE_RESET || c == pb.OutageCause_OUTAGE_CAUSE_CHECK
}

// Neighbour reports whether the chip is sound, and out for another.
func Neighbour(c pb.OutageCause) bool {
	return c == pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_RESET || c == pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_HELD || c == pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_CARD
}

func ill(c pb.OutageCause) bool {
	return c == pb.OutageCause_OUTAGE_CAUSE_FAULT || c == pb.OutageCause_OUTAGE_CAUSE_ABSENT
}

// Join returns the one outage that counts, of those that the services tell of a chip; nil if there is none.
// It takes the one that counted before, as what a reset does to its group is no fault of the members.
func Join(before *pb.Outage, told []*pb.Outage) (first *pb.Outage) {
	for _, cause := range Causes() {
		first = cmp.Or(first, pick.First(told, func(o *pb.Outage) bool { return o.GetCause() == cause }))
	}
	fence := pick.First(told, func(o *pb.Outage) bool {
		return o.GetCause() == pb.OutageCause_OUTAGE_CAUSE_RESET || o.GetCause() == pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_RESET
	})
	switch {
	case fence != nil && ill(first.GetCause()) && ill(before.GetCause()):
		return before
	case fence != nil && ill(first.GetCause()):
		return fence
	case first.GetCause() == pb.OutageCause_OUTAGE_CAUSE_CHECK && before.GetCause() == pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_RESET:
		return before
	}
	return first
}

// OfResetter returns the chips that the resetter fences or holds.
func OfResetter(s *pb.ResetterState) *pb.Outages {
	all := &pb.Outages{}
	add := func(chips []uint32, lead uint32, own, other pb.OutageCause, spelling string) {
		for _, id := range chips {
			o := &pb.Outage{Cause: other, Spelling: spelling, ForChip: lead}
			if id == lead {
				o.Cause, o.ForChip = own, 0
			}
			if !slices.ContainsFunc(all.Chips, func(c *pb.Outages_Chip) bool { return c.GetChip() == id }) {
				all.Chips = append(all.Chips, &pb.Outages_Chip{Chip: id, Outage: o})
			}
		}
	}
	for _, id := range s.GetResetting() {
		lead, spelling := id, ""
		if r := pick.First([]*pb.Reset{s.GetCurrent(), s.GetLast().GetInfo()}, func(r *pb.Reset) bool {
			return slices.ContainsFunc(r.GetGroup(), func(c *pb.Chip) bool { return c.GetId() == id })
		}); r != nil {
			lead, spelling = r.GetChip(), cmp.Or(words.Codes(r.GetCodes())...)
		}
		add([]uint32{id}, lead, pb.OutageCause_OUTAGE_CAUSE_RESET, pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_RESET, spelling)
	}
	for _, t := range s.GetChecks() {
		if t.GetStartedMs() != 0 {
			add(t.GetChips(), t.GetChip(), pb.OutageCause_OUTAGE_CAUSE_CHECK, pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_HELD, "")
		}
	}
	for _, d := range s.GetDrains() {
		own := pb.OutageCause_OUTAGE_CAUSE_RESET
		if d.GetCheck() {
			own = pb.OutageCause_OUTAGE_CAUSE_CHECK
		}
		if d.GetHoldLapses() != nil {
			add(d.GetGroup(), d.GetChip(), own, pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_HELD, "")
		}
	}
	return all
}

// OfDoubts returns the chips that the allocator withholds as nothing vouches for them.
func OfDoubts(doubts []*pb.Doubt) *pb.Outages {
	return &pb.Outages{Chips: pick.Each(pick.All(doubts, (*pb.Doubt).GetWithheld), func(d *pb.Doubt) *pb.Outages_Chip {
		return &pb.Outages_Chip{Chip: d.GetChip(), Outage: &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_WITHHELD}}
	})}
}
