package detector

import (
	"context"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

const (
	// mergeWait is how long merged repeats wait for more, so that a flood makes few messages.
	mergeWait = 250 * time.Millisecond
	// maxLogged bounds the log lines for the events of one message. The journal has them all.
	maxLogged = 20
)

// publish has the loop report whenever there is news. While it waits for the bus, news gathers in the tracker.
func (d *detector) publish(ctx context.Context) error {
	for {
		if err := d.awaitNews(ctx); err != nil {
			return err
		}
		if err := d.sh.Do(ctx, func(*shell.Step) { d.flush = true }); err != nil {
			return err
		}
	}
}

func (d *detector) awaitNews(ctx context.Context) error {
	var merged <-chan struct{}
	for {
		var urgency core.Urgency
		d.track(func(t *core.Tracker) { urgency = t.Urgency() })
		if urgency == core.AtOnce {
			return nil
		}
		if urgency == core.Soon && merged == nil {
			wait, cancel := d.sh.Clock.WithTimeout(ctx, mergeWait)
			defer cancel()
			merged = wait.Done()
		}
		select {
		case <-d.news:
		case <-merged:
			return ctx.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Decide makes one report for each commit, however many have asked for one, which bounds the snapshot.
func (d *detector) Decide(step *shell.Step) (waitingFor []string) {
	var r core.Report
	d.track(func(t *core.Tracker) {
		if d.flush {
			r, d.flush = t.Report(step.Now()), false
		}
		waitingFor = t.WaitingFor()
	})
	if r.State == nil {
		return waitingFor
	}
	d.log(r)
	d.saved = r.State
	step.Changed()
	if r.Inventory != nil {
		step.Publish(&pb.Fact{Body: &pb.Fact_Inventory{Inventory: r.Inventory}})
	}
	if r.Blindness != nil {
		step.Publish(&pb.Fact{Body: &pb.Fact_Blindness{Blindness: r.Blindness}})
	}
	if r.Faults != nil {
		fact := &pb.Fact{Body: &pb.Fact_Faults{Faults: r.Faults}}
		if i := slices.IndexFunc(r.Faults.GetEvents(), func(e *pb.FaultEvent) bool { return e.GetTraceparent() != "" }); i >= 0 {
			fact.Traceparent = r.Faults.GetEvents()[i].GetTraceparent()
		}
		step.Publish(fact)
	}
	for _, sp := range r.Spans {
		step.Trace(sp)
	}
	return waitingFor
}

func (d *detector) Save(s *pb.Snapshot) { s.Body = &pb.Snapshot_Detector{Detector: d.saved} }

// The detector's only input is the driver.

func (*detector) Fact(*shell.Step, *pb.Fact)     {}
func (*detector) Peer(*shell.Step, *pb.Snapshot) {}
func (*detector) Gap(*shell.Step)                {}

// log says what a report changes. It must come before the report's state is kept.
func (d *detector) log(r core.Report) {
	log := d.sh.Log
	name := func(chip uint32) string { return npu.ChipID(chip).Name(r.State.GetInventory().GetNamePrefix()) }
	if inv := r.Inventory; inv != nil {
		log.Info("inventory", "product", inv.GetProduct(), "model", inv.GetChipModel(), "chips", len(inv.GetChips()), "partial", inv.GetPartial())
	}
	if b := r.Blindness; b != nil {
		was := d.saved.GetBlindness()
		if b.GetDriver() != "" {
			log.Error("the driver is out of reach, so no fault can be seen; run \"npuguard doctor\"", "cause", b.GetDriver())
		} else if len(b.GetChips()) == 0 && (was.GetDriver() != "" || len(was.GetChips()) > 0) {
			log.Info("every chip can be read again")
		}
		for _, c := range b.GetChips() {
			if !slices.ContainsFunc(was.GetChips(), func(old *pb.Blindness_Chip) bool { return old.GetChip() == c.GetChip() }) {
				log.Warn("cannot read a chip", "chip", name(c.GetChip()), "cause", c.GetCause())
			}
		}
	}
	if cause := r.State.GetPollingOnly(); cause != "" && cause != d.saved.GetPollingOnly() {
		log.Warn("no fault events arrive, so faults are found by polling alone", "cause", cause)
	} else if cause == "" && d.saved.GetPollingOnly() != "" {
		log.Info("fault events arrive again")
	}
	if n := r.State.GetDiscardedEvents() - d.saved.GetDiscardedEvents(); n > 0 {
		log.Error("discarded events of a chip that reports too many different codes", "events", n, "limit", core.MaxCodes)
	}
	events := r.Faults.GetEvents()
	for _, e := range events[:min(len(events), maxLogged)] {
		log.Info("fault", "chip", name(e.GetChip()), "code", npu.Code(e.GetCode()).String(), "assertion", e.GetAssertion(),
			"severity", e.GetSeverity(), "source", e.GetSource(), "repeats", e.GetRepeats())
	}
	if len(events) > maxLogged {
		log.Info("further fault events are in the journal", "events", len(events)-maxLogged)
	}
}
