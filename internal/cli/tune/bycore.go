package tune

import (
	"strconv"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// plainCode stands for any code on the bench. What sets a real one apart has been dealt with when its faults were read.
const plainCode = 1

// bench is the upgrader's core with one chip, one code and one rule.
type bench struct {
	upgrader *core.Upgrader
	now      stamp.Stamp
	origin   int64 // the second at which its uptime is 0
	active   []*pb.ActiveCode
	spans    []span
	held     bool
}

// byCore is the judge behind the reported result: it plays the faults to the upgrader's own core.
func byCore(spans []span, r rule, faults []fault, freed []int64, cut int64) []span {
	if r.Times == 0 || len(faults) == 0 {
		return spans
	}
	b := &bench{upgrader: core.Restore(nil), now: stamp.Stamp{Boot: "bench", Wall: time.Unix(0, 0)}, origin: int64(faults[0].at)}
	b.apply(&pb.Fact{Body: &pb.Fact_Policy{Policy: &pb.Policy{Rules: &pb.Rules{Frequency: []*pb.FrequencyRule{{
		Codes: []uint64{plainCode}, Times: r.Times, WindowSeconds: r.Window, ReleaseSeconds: r.Release, Level: r.level,
		ProbationSeconds: r.probation, ReleaseBackoff: r.backoff, MaxReleases: r.maxReleases,
	}}}}}})
	b.apply(&pb.Fact{Body: &pb.Fact_Inventory{Inventory: &pb.Inventory{Chips: []*pb.Chip{{}}}}})
	quiet := b.origin
	// reach plays all but the faults up to a second.
	reach := func(t int64) {
		for {
			ends, frees := b.active != nil && quiet <= t, len(freed) > 0 && freed[0] < t
			switch {
			case ends && (!frees || quiet <= freed[0]):
				b.passTo(quiet)
				b.event(pb.Assertion_ASSERTION_RECOVER, 0)
				b.active = nil
			case frees:
				b.passTo(freed[0])
				release := &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{}}}
				b.apply(&pb.Fact{Id: strconv.Itoa(len(freed)), Body: &pb.Fact_Command{Command: release}})
				freed = freed[1:]
			default:
				b.passTo(t)
				return
			}
		}
	}
	for len(freed) > 0 && freed[0] < b.origin {
		freed = freed[1:]
	}
	for _, f := range faults {
		if int64(f.at) >= cut {
			break
		}
		if reach(int64(f.at)); b.held && f.byJob {
			continue
		}
		b.active, quiet = []*pb.ActiveCode{{Code: plainCode}}, max(quiet, min(int64(f.end), cut))
		if f.count > 0 {
			b.event(pb.Assertion_ASSERTION_OCCUR, uint32(f.count-1))
		} else {
			b.read() // which begins an episode, and counts nothing
		}
	}
	reach(cut)
	b.passTo(cut + horizon)
	if last := len(b.spans) - 1; last >= 0 {
		b.spans[last].to = min(b.spans[last].to, cut+horizon)
	}
	return append(spans, b.spans...)
}

// passTo makes the readings that the core asks for on the way.
func (b *bench) passTo(t int64) {
	for {
		left := max(time.Duration(t-b.origin)*time.Second-b.now.Uptime, 0)
		due, ever := b.upgrader.DueIn(0, b.now)
		if !ever || due > left {
			b.now = b.now.Add(left)
			return
		}
		b.now = b.now.Add(due)
		b.read()
	}
}

func (b *bench) read() {
	b.apply(&pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Readings: []*pb.ChipReading{{Active: b.active, Stamp: b.now.Proto()}}}}})
}

func (b *bench) event(assertion pb.Assertion, repeats uint32) {
	e := &pb.FaultEvent{Code: plainCode, Assertion: assertion, Repeats: repeats, Stamp: b.now.Proto()}
	b.apply(&pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{e}}}})
}

func (b *bench) apply(f *pb.Fact) {
	f.Stamp = b.now.Proto()
	for _, decided := range b.upgrader.Apply(f).Facts {
		switch now := b.origin + int64(b.now.Uptime/time.Second); {
		case decided.GetEscalated() != nil:
			b.spans, b.held = append(b.spans, span{now, 1 << 40}), true
		case decided.GetReleased() != nil:
			b.spans[len(b.spans)-1].to, b.held = now, false
		}
	}
}
