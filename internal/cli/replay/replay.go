// Package replay runs recorded inputs through the upgrader's core under another policy.
//
// Two cores take every input: one under the recorded policies, which is checked against the
// recorded decisions, and one under the policy on trial. Faults, resets and commands stay as they
// were, although under another policy some of them would not have happened.
package replay

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// Recording is a stretch of one node's journal.
type Recording struct {
	Node string
	// Start is the checkpoint that the facts follow; nil if they begin with the node's life.
	Start *pb.Fact
	// End is when the recording was made.
	End *pb.Stamp
	// Facts visits each fact in order, with the part of the recording that is done, from 0 to 1.
	Facts func(visit func(f *pb.Fact, done float64) error) error
}

// Run replays the recording as if the policy had been in force throughout.
func Run(ctx context.Context, rec Recording, policy *pb.Policy, progress func(done float64)) (Report, error) {
	r := begin(rec, policy)
	if err := rec.Facts(func(f *pb.Fact, done float64) error {
		r.take(f)
		progress(done)
		return ctx.Err()
	}); err != nil {
		return Report{}, err
	}
	if rec.End != nil && r.now.Boot != "" {
		r.passTo(stamp.From(rec.End))
	}
	return r.finish(), nil
}

type run struct {
	recorded, trial *core.Upgrader
	policy          *pb.Policy
	chips           map[npu.ChipID]*chip
	hardware        *pb.Inventory
	paired          bool // one chip's health may change another's

	timeline stamp.Timeline
	now      stamp.Stamp
	wake     time.Duration // no chip's due is before this uptime

	unconfirmed []*pb.Fact // decided again by the recorded core, and not yet found in the recording
	jobErrors   map[podCode]*JobError
	lost        [2]map[npu.Code]time.Duration // as [chip] counts it
	report      Report
}

func begin(rec Recording, policy *pb.Policy) *run {
	state := rec.Start.GetCheckpoint().GetState()
	r := &run{
		recorded: core.Restore(state), trial: core.Restore(proto.CloneOf(state)), policy: policy, chips: map[npu.ChipID]*chip{},
		jobErrors: map[podCode]*JobError{}, report: Report{Node: rec.Node, Exact: true, Chips: []ChipReport{}, Differences: []Difference{}, codes: map[npu.Code]Change{}},
		lost: [2]map[npu.Code]time.Duration{{}, {}},
	}
	if rec.Start == nil {
		return r
	}
	r.advance(stamp.From(rec.Start.GetStamp()))
	r.list(state.GetMemory().GetInventory())
	for _, record := range state.GetMemory().GetChips() {
		r.chip(record.GetChip().GetId()).restore(record)
	}
	// As a reload would, this judges what the checkpoint remembers by the new rules.
	if !sameRules(state.GetPolicy(), policy) {
		reload := &pb.Fact{Id: rec.Start.GetId(), Stamp: rec.Start.GetStamp(), Body: &pb.Fact_Policy{Policy: state.GetPolicy()}}
		r.compare(nil, r.try(r.translate(reload, nil)))
	}
	r.lookAtAll()
	return r
}

func sameRules(a, b *pb.Policy) bool {
	return proto.Equal(a.GetTable(), b.GetTable()) && proto.Equal(a.GetRules(), b.GetRules())
}

// decision reports whether the upgrader's core gave the fact.
func decision(f *pb.Fact) bool {
	return f.GetEscalated() != nil || f.GetReleased() != nil || f.GetMaintenance() != nil || f.GetBurst() != nil || f.GetHeldBack() != nil ||
		f.GetCheckChanged() != nil || f.GetPartChanged() != nil || f.GetPartNews() != nil
}

func (r *run) take(f *pb.Fact) {
	if decision(f) {
		r.confirm(f)
		return
	}
	switch body := f.GetBody().(type) {
	case *pb.Fact_Faults:
		r.observe(f, body.Faults)
		return
	case *pb.Fact_Inventory:
		r.list(body.Inventory)
	case *pb.Fact_Policy:
		if was := r.recorded.Policy(); was != nil && !sameRules(was, body.Policy) {
			r.report.PolicyChanges++
		}
	}
	if kind := fact.KindOf(f); !kind.Replayed {
		r.report.unknown = r.report.unknown || !kind.Known()
		return
	}
	// A command's stamp may be another machine's, and must not pass for a reboot.
	if at := stamp.From(f.GetStamp()); f.GetCommand() == nil || at.Boot == r.now.Boot {
		r.passTo(at)
	}
	r.apply(f)
	r.lookAtAll()
}

func (r *run) observe(f *pb.Fact, seen *pb.FaultsObserved) {
	// Only up to the first of them, since a reading made up for a later time would contradict it.
	switch events, readings := seen.GetEvents(), seen.GetReadings(); {
	case len(events) > 0:
		r.passTo(stamp.From(events[0].GetStamp()))
	case len(readings) > 0:
		r.passTo(stamp.From(readings[0].GetStamp()))
	}
	for _, e := range seen.GetEvents() {
		r.advance(stamp.From(e.GetStamp()))
		r.chip(e.GetChip()).event(e)
	}
	for _, reading := range seen.GetReadings() {
		r.advance(stamp.From(reading.GetStamp()))
		r.chip(reading.GetChip()).active = slices.Clone(reading.GetActive())
	}
	r.report.Events += uint64(len(seen.GetEvents()))
	decided := r.apply(f)
	for _, e := range seen.GetEvents() {
		r.look(r.chip(e.GetChip()))
	}
	for _, reading := range seen.GetReadings() {
		r.look(r.chip(reading.GetChip()))
	}
	// A reading may complete the first verdict, and a burst takes back the isolations of other chips.
	if r.paired || len(seen.GetReadings()) > 0 || decided {
		r.lookAtAll()
	}
}

// apply gives both cores a fact, and reports whether either decided anything.
func (r *run) apply(f *pb.Fact) bool {
	decided := r.recorded.Apply(f).Facts
	r.unconfirmed = append(r.unconfirmed, decided...)
	tried := r.try(r.translate(f, decided))
	r.compare(decided, tried)
	return len(decided)+len(tried) > 0
}

// try gives the trial a fact. No hub answered for an isolation that only the trial wants, so that goes ahead.
func (r *run) try(f *pb.Fact) []*pb.Fact {
	decided := r.trial.Apply(f).Facts
	if r.trial.Asking() != nil && r.recorded.Asking() == nil {
		silence := &pb.Fact{Id: f.GetId(), Stamp: r.now.Proto(), Body: &pb.Fact_Brake{Brake: &pb.Brake{Unanswered: true}}}
		decided = append(decided, r.trial.Apply(silence).Facts...)
	}
	return append(decided, r.assumePasses()...)
}

// translate returns the fact as the trial gets it, given what it led to in the recording.
func (r *run) translate(f *pb.Fact, decided []*pb.Fact) *pb.Fact {
	switch {
	case f.GetPolicy() != nil:
		// DuoFailsTogether comes from a flag, which the files on trial do not change.
		policy := &pb.Policy{Table: r.policy.GetTable(), Rules: r.policy.GetRules(), DuoFailsTogether: f.GetPolicy().GetDuoFailsTogether()}
		return &pb.Fact{Id: f.GetId(), Stamp: f.GetStamp(), Body: &pb.Fact_Policy{Policy: policy}}
	case f.GetCommand().GetRelease() != nil && len(decided) > 0:
		// The person meant the isolation that stood then, which may have another id in the trial.
		f = proto.CloneOf(f)
		f.GetCommand().GetRelease().IsolationId = ""
	case f.GetCommand().GetCheck().GetRelease() != nil && len(decided) > 0:
		f = proto.CloneOf(f)
		f.GetCommand().GetCheck().GetRelease().IsolationId = ""
	case f.GetCheckStarted() != nil || f.GetCheckFinished() != nil:
		return r.translateTry(f)
	}
	return f
}

// confirm checks a recorded decision. The last few may be missing, as the upgrader publishes them a moment later.
func (r *run) confirm(f *pb.Fact) {
	// The first release told of no bursts. One that takes anything back still shows, by its releases.
	for f.GetBurst() == nil && len(r.unconfirmed) > 0 && r.unconfirmed[0].GetBurst() != nil {
		r.unconfirmed = r.unconfirmed[1:]
	}
	if len(r.unconfirmed) == 0 {
		r.report.Exact = false
		return
	}
	again := r.unconfirmed[0]
	r.unconfirmed = r.unconfirmed[1:]
	if proto.Equal(&pb.Fact{Body: again.GetBody()}, &pb.Fact{Body: f.GetBody()}) {
		r.report.Confirmed++
	} else {
		r.report.Exact = false
	}
}

func (r *run) list(inventory *pb.Inventory) {
	if product.Replaced(r.hardware, inventory) {
		for _, c := range r.chips {
			c.active = nil
		}
	}
	r.hardware = product.Identity(r.hardware, inventory)
	r.paired = inventory.GetProduct() == pb.Product_PRODUCT_300I_DUO
	for _, info := range inventory.GetChips() {
		r.chip(info.GetId()).Name = info.GetName()
	}
}

func (r *run) finish() Report {
	for _, id := range slices.Sorted(maps.Keys(r.chips)) {
		c := r.chips[id]
		r.count(c)
		c.Recorded.ChipHours, c.Replayed.ChipHours = c.lost[0].Hours(), c.lost[1].Hours()
		r.report.Recorded.add(c.Recorded)
		r.report.Replayed.add(c.Replayed)
		if r.report.all = append(r.report.all, c.ChipReport); c.differs || c.Recorded != c.Replayed {
			r.report.Chips = append(r.report.Chips, c.ChipReport)
		}
	}
	for _, lost := range r.lost {
		for code := range lost {
			change := r.report.codes[code]
			change.Recorded.ChipHours, change.Replayed.ChipHours = r.lost[0][code].Hours(), r.lost[1][code].Hours()
			r.report.codes[code] = change
		}
	}
	r.report.To, r.report.Same = r.wall(), len(r.report.Chips) == 0
	return r.report
}
