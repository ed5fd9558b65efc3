package detector

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// policyPause, in real time, lets the upgrader read what we have, and keeps us from hammering the bus while it is down.
const policyPause = 250 * time.Millisecond

// batcher keeps a [core.Batch] on disk, and tells it the policy. It belongs to the loop.
type batcher struct {
	core.Batch
	sh     *shell.Shell
	spool  spool
	serial uint64 // of our last fact
	asking bool   // for the policy
	gaps   int    // in the journal, since the start
}

// resumeBatch also returns the state that the held events led to, or else the saved one.
func resumeBatch(sh *shell.Shell, saved *pb.Snapshot) (*batcher, *pb.DetectorState) {
	b := &batcher{sh: sh, spool: spool{path: filepath.Join(sh.Dir.Service(role.Detector), "batch")}, serial: saved.GetSerial()}
	notes, err := b.spool.read(sh.Epoch, b.serial)
	if err != nil {
		sh.Log.Warn("cannot read the harmless events that were held back", "cause", err)
	}
	state := saved.GetDetector()
	for _, note := range notes {
		state = note.GetDetector()
		for _, f := range note.GetOutbox() {
			b.Resume(f.GetFaults().GetEvents(), state)
		}
	}
	return b, state
}

// pass returns what is to be published now, of a report that may be empty and of those before it. With all, nothing is held back.
//
// Its write takes the place of a commit's, so the loop waits no longer than it would for that.
func (b *batcher) pass(step *shell.Step, r core.Report, all bool) core.Report {
	now := step.Now()
	if due, holding := b.Due(); all || holding && now.Until(due) == 0 {
		return b.end(step, r)
	}
	if r.State != nil {
		if !b.Hold(r, now) {
			b.askPolicy(step)
			return b.end(step, r)
		}
		note := &pb.Snapshot{
			Epoch: b.sh.Epoch, Serial: b.serial, Outbox: []*pb.Fact{{Body: &pb.Fact_Faults{Faults: r.Faults}}}, Body: &pb.Snapshot_Detector{Detector: r.State},
		}
		if b.spool.add(note) != nil { // as on a full disk, for which the bus has a reserve
			return b.end(step, core.Report{})
		}
	}
	if due, holding := b.Due(); holding {
		step.WakeAt(due)
	}
	return core.Report{}
}

func (b *batcher) end(step *shell.Step, r core.Report) core.Report {
	b.spool.rewind()
	return b.End(r, step.Now())
}

// publish is the way of all the detector's facts, as a note names the last.
func (b *batcher) publish(step *shell.Step, f *pb.Fact) {
	step.Publish(f)
	b.serial = f.GetSerial()
}

// askPolicy reads the upgrader's snapshot, for a policy that was published before our start. Later ones come as facts.
func (b *batcher) askPolicy(step *shell.Step) {
	if b.asking || !b.LacksPolicy() {
		return
	}
	b.asking = true
	store, sequence, gaps := step.StoreID(), step.Sequence(), b.gaps
	step.After(func() {
		b.sh.Go(func(ctx context.Context) error {
			retry.Pause(ctx, policyPause)
			upgrader, err := b.sh.Bus.Snapshot(ctx, role.Upgrader)
			// One that is behind may lack a policy which we have passed over.
			current := err == nil && upgrader.GetPosition().GetStoreId() == store && upgrader.GetPosition().GetSequence() >= sequence
			return b.sh.Do(ctx, func(*shell.Step) {
				if b.asking = false; current && gaps == b.gaps {
					b.Policy = cmp.Or(b.Policy, upgrader.GetUpgrader().GetPolicy())
				}
			})
		})
	})
}

// gap forgets the policy, as a newer one may have been lost.
func (b *batcher) gap() { b.Policy, b.gaps = nil, b.gaps+1 }
