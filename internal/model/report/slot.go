package report

import (
	"slices"
	"strconv"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/outage"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// overdue is the age past which a record has stood still, though its node answers. A stretch may end almost
// [outage.Every] before the upgrader's last word, the next is due as long after that, and it takes a moment to the hub.
const overdue = 2*outage.Every + 5*time.Minute

// slots is the chips of one node.
type slots struct {
	node string
	byID map[uint32]*slot
}

type slot struct{ stretches []stretch } // in the record's order

type stretch struct {
	*pb.Stretch
	period // which for a chip's last may go on past its spans
	slot   Slot
	part   *partSum
}

func (s *Sum) slotsOf(n Node) slots {
	all := slots{n.Name, map[uint32]*slot{}}
	for _, e := range n.Entries {
		if st := e.GetStretch(); whole(st, e.GetTimeMs()) {
			if all.byID[e.GetChip()] == nil {
				all.byID[e.GetChip()] = &slot{}
			}
			c := all.byID[e.GetChip()]
			c.stretches = append(c.stretches, stretch{Stretch: st, period: period{st.GetStartMs(), e.GetTimeMs()}, slot: Slot{n.Name, st.GetName()}})
		}
	}
	var open []*stretch
	var heard int64
	for _, c := range all.byID {
		var part *pb.Part
		for i := range slices.Backward(c.stretches) {
			st := &c.stretches[i]
			if npu.Identified(st.GetPart()) && (npu.Conflicting(part, st.GetPart()) || part.GetDieId() == "") { // else it had yet to be read
				part = st.GetPart()
			}
			st.part = s.partIn(st.slot, part, st.period)
		}
		if last := &c.stretches[len(c.stretches)-1]; !last.GetClosed() {
			open, heard = append(open, last), max(heard, last.until)
		}
	}
	end := heard
	if n.Live && s.until-heard <= overdue.Milliseconds() {
		end = max(heard, s.until)
	}
	for _, st := range open {
		if heard-st.until <= outage.Every.Milliseconds() { // an older one is of a record that has ended
			st.until = end
		}
	}
	return all
}

// whole reports whether a stretch adds up. At the hub it is a node's word.
func whole(st *pb.Stretch, until int64) bool {
	if len(st.GetSpans()) == 0 || len(st.GetSpans()) != len(st.GetLengthsMs()) || st.GetStartMs() < 0 || until < st.GetStartMs() || st.GetOutBeforeMs() > 1<<50 {
		return false
	}
	left := uint64(until - st.GetStartMs())
	for i, state := range st.GetSpans() {
		if int(state) >= len(st.GetStates()) || st.LengthsMs[i] > left {
			return false
		}
		left -= st.LengthsMs[i]
	}
	return left == 0
}

// partAt returns the part that a slot held at a time. Before its first stretch that is taken to be the same.
func (s *Sum) partAt(all slots, chip uint32, ms int64) *partSum {
	c := all.byID[chip]
	if c == nil {
		return s.partIn(Slot{all.node, strconv.FormatUint(uint64(chip), 10)}, nil, period{ms, ms + 1})
	}
	for _, st := range slices.Backward(c.stretches) {
		if st.from <= ms {
			return st.part
		}
	}
	return c.stretches[0].part
}
