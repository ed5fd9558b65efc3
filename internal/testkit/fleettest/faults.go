package fleettest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// longestNoise is under the 20 seconds after which the stock rules count a link's fault.
const longestNoise = 15 * time.Second

type chip struct {
	faults []*fault
	job    *job
	out    bool
	stays  int // how often it has gone out
	parts  int // how often its part was replaced
}

type fault struct {
	code   npu.Code
	resets int // that it takes to cure; 0 if it ends by itself
}

func (c *chip) has(code npu.Code) bool {
	return slices.ContainsFunc(c.faults, func(f *fault) bool { return f.code == code })
}

// planFaults starts the sources of faults. Each draws the same numbers whatever state the chips are in.
func (n *node) planFaults() {
	f := n.fleet
	n.recur(n.chance(ofNoise), f.Noise, func(r *rand.Rand) {
		id, code, luck := r.Uint32N(Chips), f.NoiseCodes[r.IntN(len(f.NoiseCodes))], r.Float64()
		lasts := time.Second + time.Duration(r.Int64N(int64(longestNoise-time.Second)))
		if (!n.chips[id].out || luck < f.Idle) && n.raise(id, &fault{code: code}) {
			n.after(lasts, func() { n.clear(id, code) })
		}
	})
	n.recur(n.chance(ofStrikes), f.Strikes, func(r *rand.Rand) {
		n.strike(r, r.Uint32N(Chips), f.HarmfulCodes[r.IntN(len(f.HarmfulCodes))])
	})
	for _, id := range allChips() {
		r := n.chance(ofChip + stream(id))
		if r.Float64() >= f.Bad {
			continue
		}
		onset, code := time.Duration(r.Float64()*float64(f.To().Sub(f.From()))), f.HarmfulCodes[r.IntN(len(f.HarmfulCodes))]
		n.Bad = append(n.Bad, BadChip{Chip: npu.ChipID(id), Code: code, Since: f.From().Add(onset)})
		n.after(onset, func() {
			n.recur(r, float64(Day)/float64(f.BadEvery), func(r *rand.Rand) {
				if n.chips[id].parts == 0 {
					n.strike(r, id, code)
				}
			})
		})
	}
}

// recur calls do by chance, so many times a day.
func (n *node) recur(r *rand.Rand, daily float64, do func(*rand.Rand)) {
	if daily > 0 {
		n.after(exponential(r, time.Duration(float64(Day)/daily)), func() { do(r); n.recur(r, daily, do) })
	}
}

func (n *node) strike(r *rand.Rand, id uint32, code npu.Code) {
	c, luck, f := &n.chips[id], r.Float64(), &fault{code: code, resets: 1}
	if r.Float64() < n.fleet.Stubborn {
		f.resets++
	}
	if c.job == nil && luck >= n.fleet.Idle || !n.raise(id, f) {
		return
	}
	cost := Cost{Faults: 1}
	if n.review = true; c.job != nil {
		cost.Met = 1
		n.crash(c.job)
	}
	n.book(cost)
}

// raise reports whether the fault is a new one. A chip that is off the bus has none.
func (n *node) raise(id uint32, f *fault) bool {
	c := &n.chips[id]
	if c.has(f.code) || c.has(npu.CodeDropped) {
		return false
	}
	c.faults = append(c.faults, f)
	n.announce(id, f.code, pb.Assertion_ASSERTION_OCCUR)
	return true
}

func (n *node) clear(id uint32, code npu.Code) {
	if c := &n.chips[id]; c.has(code) {
		c.faults = slices.DeleteFunc(c.faults, func(f *fault) bool { return f.code == code })
		n.announce(id, code, pb.Assertion_ASSERTION_RECOVER)
	}
}

func (n *node) announce(id uint32, code npu.Code, what pb.Assertion) {
	e := &pb.FaultEvent{Chip: id, Code: uint64(code), Assertion: what, Stamp: n.now.Proto(), Source: pb.FaultSource_FAULT_SOURCE_SUBSCRIPTION}
	n.publish(&pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{e}}}})
}

func (n *node) read(ids ...uint32) {
	n.publish(&pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Readings: pick.Each(ids, func(id uint32) *pb.ChipReading {
		active := pick.Each(n.chips[id].faults, func(f *fault) *pb.ActiveCode { return &pb.ActiveCode{Code: uint64(f.code)} })
		return &pb.ChipReading{Chip: id, Stamp: n.now.Proto(), Active: active}
	})}}})
}

func (n *node) readParts() {
	n.publish(&pb.Fact{Body: &pb.Fact_PartsRead{PartsRead: &pb.PartsRead{Readings: pick.Each(allChips(), func(id uint32) *pb.PartsRead_Reading {
		number := fmt.Sprintf("%04d-%d-%d", n.index, id, n.chips[id].parts)
		return &pb.PartsRead_Reading{Chip: id, Part: &pb.Part{DieId: "DIE-" + number, Serial: "SN-" + number}, Wear: &pb.Wear{}}
	})}}})
}
