package allocator

import (
	"slices"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

// service keeps the ledger on the loop, and hands what follows from it to the goroutines that do the talking.
type service struct {
	cfg  Config
	sh   *shell.Shell
	feed *podFeed

	// gate is held exclusively from a question to kubelet until its answer is booked, and shared by
	// grants. So no grant falls between the two, and the fence and Allocate each see all that the other did.
	gate        *semaphore.Weighted
	look        wakeup.Signal // has kubelet asked for its pods
	offer       latest[core.Offer]
	chores      latest[chores]
	podsChanged latest[struct{}]
	names       latest[core.Names]
	sockets     latest[[]*deviceplugin.Socket] // set while kubelet takes all its chips from us

	evicts       latest[bool]        // whether the resetter may ask for evictions
	evicting     *semaphore.Weighted // held while a request to evict is served
	rightInDoubt wakeup.Signal       // has the API server asked whether we may evict

	tenure *tenure // belongs to the goroutine that offers
	jobs   jobs
	dra    dra

	workshop *workshop // nil unless vNPUs are made

	// These belong to the loop.
	upgrader       *pb.Snapshot
	resumption     *resumption // nil unless the offer waits for the ConfigMap
	ledger         *core.Ledger
	sentry         *sentry.Sentry
	saved          *pb.AllocatorState
	outages        shell.Outages
	retell         bool         // the journal may have lost the usage
	lookedAt       *stamp.Stamp // nil while a look is on its way
	misfit         string       // how our flags differ from the detector's, if they do
	offerAwaits    string       // what keeps the chips from being on offer, if anything
	evictionAwaits string       // what the evictions that the resetter may ask for would lack, if anything
}

func (s *service) Fact(step *shell.Step, f *pb.Fact) {
	if r := s.resumption; r != nil && f.GetId() == r.fact {
		r.store, r.sequence = step.StoreID(), step.Sequence()
	}
	if resets := f.GetAdoption().GetResets(); resets != nil && !s.cfg.DryRun {
		s.ledger.Inherit(step.Now(), f.GetId(), resets)
	}
}

func (s *service) Gap(*shell.Step) { s.retell = true; s.outages.Repeat() }

func (s *service) Peer(_ *shell.Step, p *pb.Snapshot) {
	switch body := p.GetBody().(type) {
	case *pb.Snapshot_Upgrader:
		s.upgrader = p
		s.sentry.SetVerdict(p)
		s.takeHealth()
	case *pb.Snapshot_Resetter:
		s.ledger.SetResetter(body.Resetter)
		s.setEvicts(body.Resetter.GetDrainMode() == pb.DrainMode_DRAIN_MODE_EVICT && body.Resetter.GetMode() != pb.ResetMode_RESET_MODE_DRY_RUN)
	}
}

// takeHealth has the pods read again if the verdict brings other names.
func (s *service) takeHealth() {
	s.ledger.SetHealth(s.sentry.Health())
	s.feed.files.SetProduct(s.ledger.Inventory().GetProduct())
	if old, _ := s.names.get(); !slices.Equal(old, s.ledger.Names()) {
		s.names.set(s.ledger.Names())
		s.feed.relist.Raise()
		s.look.Raise()
	}
}

func (s *service) Save(snapshot *pb.Snapshot) {
	snapshot.Body = &pb.Snapshot_Allocator{Allocator: s.state()}
}

func (s *service) state() *pb.AllocatorState {
	state := s.ledger.State()
	state.JobProblems = s.jobs.problems()
	s.saveDRA(state)
	return state
}

func (s *service) Decide(step *shell.Step) (waitingFor []string) {
	now := step.Now()
	s.takeHealth()
	s.ledger.SetDoubts(s.withMisfit(s.sentry.Doubts(step, s.ledger.Health())))
	if next := s.ledger.ReviewHolds(now); next > 0 {
		step.WakeAt(now.Add(next))
	}
	s.planSurveys(step, now)
	// kubelet is told without waiting for the write: good news is on disk already, and Allocate has the last word.
	if !s.sentry.Starting(now) {
		s.updateOffer()
	}
	s.updateChores()
	s.updateSharers()
	s.planReleases()
	s.planLook(step, now)
	if next := s.ledger.RenewFences(now); next > 0 {
		step.WakeAt(now.Add(next))
	}

	usage, changed := s.ledger.TellUsage()
	if changed || s.retell {
		s.tellUsage(step, usage)
	}
	if r := s.resumption; r != nil && r.answeredBy(s.upgrader) {
		s.resumption = nil
		close(r.done)
	}
	if state := s.state(); !proto.Equal(state, s.saved) {
		s.logStrays(state.GetVnpuProblems())
		s.saved = state
		step.Changed()
	}
	s.outages.Tell(step, outage.OfDoubts(s.saved.GetDoubts()))

	if s.ledger.Inventory() == nil {
		waitingFor = append(waitingFor, words.Save("the upgrader to report the chips' health"))
	} else if s.sentry.Starting(now) {
		waitingFor = append(waitingFor, words.Save("the detector and the upgrader to confirm the chips' health"))
	} else if s.resumption != nil {
		waitingFor = append(waitingFor, words.Save("the cmwriter to read the ConfigMap, which may have changed while we were away"))
	} else if !s.cfg.DryRun && s.offerAwaits != "" {
		waitingFor = append(waitingFor, s.offerAwaits)
	}
	if !s.ledger.Informed() {
		waitingFor = append(waitingFor, words.Save("the pods of this node"))
	} else if usage.GetUnknown() != "" {
		waitingFor = append(waitingFor, words.Save("usage: %v", usage.GetUnknown()))
	}
	if problem := s.saved.GetDraProblem(); problem != "" {
		waitingFor = append(waitingFor, words.Save("the API server to take the slices: %s", problem))
	}
	if s.evictionAwaits != "" {
		waitingFor = append(waitingFor, s.evictionAwaits)
	}
	return waitingFor
}

func (s *service) tellUsage(step *shell.Step, usage *pb.Usage) {
	told := proto.CloneOf(usage)
	told.Resumed = s.resumption != nil && s.retell
	f := &pb.Fact{Body: &pb.Fact_Usage{Usage: told}}
	step.Publish(f)
	if s.retell = false; told.Resumed {
		s.resumption.fact, s.resumption.sequence = f.GetId(), 0
	}
}

func (s *service) updateOffer() {
	if s.ledger.Inventory() == nil || !s.ledger.Informed() {
		return
	}
	if s.dra.front != nil {
		s.updateClaimOffer()
	}
	old, _ := s.offer.get()
	// An offer with no device has an outlet too.
	if o := s.ledger.Offer(); !slices.Equal(o.Devices, old.Devices) || len(o.Devices) == 0 && !slices.Equal(o.Outlets(), old.Outlets()) ||
		o.Inventory.GetTopologyFile() != old.Inventory.GetTopologyFile() {
		s.offer.set(o)
	}
}
