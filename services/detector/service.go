package detector

import (
	"sync"
	"sync/atomic"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

type service struct {
	sh  *shell.Shell
	cfg Config

	dies    dies
	files   []*file // those of the configuration directory
	network network

	// mu guards tracker, occupancy, switches and the requests. It is never held across a call to the driver or the bus.
	mu        sync.Mutex
	tracker   *core.Tracker
	occupancy occupancy
	switches  *switchWatch             // nil on a node that has none
	requests  map[npu.ChipID][]request // that wait for a look to begin

	refreshRequests []refreshRequest // that wait for a refresh to begin

	news     wakeup.Signal // wakes the publisher
	tasks    wakeup.Signal // wakes the poller
	started  chan struct{} // closed after the first round of looks
	underWay atomic.Int32  // tasks that have begun and not ended

	// Only the shell's loop touches these.
	report   bool // the tracker has news
	flush    bool // all that is known must be published, harmless or not
	vigilant bool // a reset or a check is near, and even a harmless event may change its outcome
	batch    *batcher
	saved    *pb.DetectorState // what the facts so far lead to, so without the batch
}

// track runs use under the lock.
func (s *service) track(use func(*core.Tracker)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(s.tracker)
}

// Fact takes people's orders, and the start of each reset. What they do to vNPUs is saved together with the place in the journal.
func (s *service) Fact(_ *shell.Step, f *pb.Fact) {
	// Whatever else happens on the node, the events before it are not left behind.
	if _, holding := s.batch.Due(); holding && role.Role(f.GetSource()) != role.Detector {
		s.flush = true
	}
	if policy := f.GetPolicy(); policy != nil {
		s.batch.Policy = policy
	}
	if order := f.GetCommand().GetDismiss(); order != nil {
		s.track(func(t *core.Tracker) { t.Dismiss(f.GetId(), npu.ChipID(order.GetChip())) })
		s.flush = true
	}
	if f.GetResetStarted() != nil {
		s.track(func(t *core.Tracker) {
			if t.ResetStarted(f) {
				s.flush = true
				s.tasks.Raise()
			}
		})
	}
	if order := f.GetCommand().GetForget(); order != nil {
		s.track(func(t *core.Tracker) { t.Forget(npu.ChipID(order.GetChip())) })
		s.news.Raise()
	}
}

// Peer takes the resetter's state, which says whose trace a drop is in and when a reset is over, and the allocator's, which says whose a chip is.
func (s *service) Peer(_ *shell.Step, p *pb.Snapshot) {
	if r := p.GetResetter(); r != nil {
		s.vigilant = r.GetCurrent() != nil || len(r.GetChecks()) > 0
	}
	s.track(func(t *core.Tracker) {
		if s.occupancy.take(p); p.GetAllocator() != nil {
			t.AllocatorAt(p.GetAllocator())
		} else if t.Resetting(p.GetResetter().GetCurrent()); t.ResetterAt(p) {
			s.tasks.Raise()
		}
	})
}

func (s *service) Gap(*shell.Step) { s.batch.gap() }

// Decide makes one report for each commit, however many have asked for one, which bounds the snapshot.
func (s *service) Decide(step *shell.Step) (waitingFor []string) {
	var r core.Report
	s.track(func(t *core.Tracker) {
		if s.report || s.flush {
			r = t.Report(step.Now())
		}
		waitingFor = t.WaitingFor()
	})
	if r.State != nil {
		s.log(r)
		step.Trace(r.Spans...)
	}
	r = s.batch.pass(step, r, s.flush || s.vigilant)
	if s.report, s.flush = false, false; r.State != nil {
		s.saved = r.State
		step.Changed()
		s.tell(step, r)
	}
	return waitingFor
}

// tell publishes a report's facts.
func (s *service) tell(step *shell.Step, r core.Report) {
	step.After(func() {
		s.logEvents(r.State.GetInventory(), r.Earlier.GetEvents())
		s.logEvents(r.State.GetInventory(), r.Faults.GetEvents())
	})
	if r.Earlier != nil {
		s.batch.publish(step, faultsFact(r.Earlier))
	}
	if r.Inventory != nil {
		s.batch.publish(step, &pb.Fact{Body: &pb.Fact_Inventory{Inventory: r.Inventory}})
	}
	if r.Blindness != nil {
		s.batch.publish(step, &pb.Fact{Body: &pb.Fact_Blindness{Blindness: r.Blindness}})
	}
	if r.Switches != nil {
		s.batch.publish(step, &pb.Fact{Body: &pb.Fact_SwitchesObserved{SwitchesObserved: r.Switches}})
	}
	if r.Parts != nil {
		s.batch.publish(step, &pb.Fact{Body: &pb.Fact_PartsRead{PartsRead: r.Parts}})
	}
	for _, gone := range r.VNPUsGone {
		s.batch.publish(step, &pb.Fact{Body: &pb.Fact_VnpusGone{VnpusGone: gone}})
	}
	if r.Faults != nil {
		s.batch.publish(step, faultsFact(r.Faults))
	}
}

func faultsFact(faults *pb.FaultsObserved) *pb.Fact {
	traced := pick.First(faults.GetEvents(), func(e *pb.FaultEvent) bool { return e.GetTraceparent() != "" })
	return &pb.Fact{Traceparent: traced.GetTraceparent(), Body: &pb.Fact_Faults{Faults: faults}}
}

func (s *service) Save(snapshot *pb.Snapshot) {
	snapshot.Body = &pb.Snapshot_Detector{Detector: s.saved}
}
