package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/policyhash"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Input is what one node's services have said.
type Input struct {
	Node      string
	Snapshots map[role.Role]*pb.Snapshot
	// Answers has an entry for each service that is on the bus: nil if it did not answer in time.
	Answers map[role.Role]*pb.StatusResponse
	// Expected lists the services that should run. If it is nil, the allocator should once it has run
	// on the node and while the resetter is told of one, the cmwriter unless the cluster has one, and the others always.
	Expected []role.Role
	// Hub is set if they were heard through the hub.
	Hub *Link
	// Clocks is set by a reader on the node. It then ends a hold when the services do, even if the wall clock was stepped.
	Clocks stamp.Stamp
	// Lang is the language of the texts. JSON for programs is built without one.
	Lang words.Lang

	digest *Digest // set if the snapshots were made from one
	stale  string  // why that is out of date
}

// Build describes the node as of now. It changes nothing in the input, and any part of that may be missing.
func Build(in Input, now time.Time) Node {
	detector, upgrader := in.Snapshots[role.Detector].GetDetector(), in.Snapshots[role.Upgrader].GetUpgrader()
	resetter, usage := in.Snapshots[role.Resetter].GetResetter(), in.Snapshots[role.Allocator].GetAllocator().GetUsage()
	if in.service(role.Allocator).State == Unused {
		usage = nil // the pods that a removed allocator last saw would be shown for ever
	}
	l := in.Lang
	n := Node{
		Lang: in.Lang, Node: in.Node, Time: Exact(now), Model: detector.GetInventory().GetChipModel(), DriverVersion: detector.GetInventory().GetDriverVersion(),
		DryRun:   resetter.GetMode() == pb.ResetMode_RESET_MODE_DRY_RUN || (in.Snapshots[role.Cmwriter].GetCmwriter().GetDryRun() && !in.Answers[role.Bus].GetClusterWriter()),
		Services: List(role.Services(), in.service),
		Policy:   policy(upgrader, in.Snapshots[role.Hookrunner].GetHookrunner(), in.Snapshots[role.Detector].GetDetector()),
		Resets:   resets(l, resetter),
		Blind:    l.Saved(detector.GetBlindness().GetDriver()), PollingOnly: l.Saved(detector.GetPollingOnly()), UsageUnknown: l.Saved(usage.GetUnknown()),
		DiePolicyProblem: l.Saved(detector.GetDiePolicyProblem()),
	}
	for _, source := range []role.Role{role.Detector, role.Upgrader} {
		if s := n.Service(source); !s.running() {
			n.Stale = l.F("the %s is %s", s.Name, s.State.Words(l))
		}
	}
	if n.Service(role.Allocator).State != Unused {
		n.JobProblems = pick.Each(in.Snapshots[role.Allocator].GetAllocator().GetJobProblems(), l.Saved)
	}
	if d := in.Answers[role.Bus].GetDisk(); d != nil {
		n.Disk = &Disk{d.GetPath(), d.GetFreeBytes(), d.GetReserveBytes(), d.GetFull(), l.Saved(d.GetFailure())}
		n.Stale = cmp.Or(n.Disk.Failure, n.Stale)
	}
	if inventory := detector.GetInventory(); inventory.GetMissingChips() > 0 {
		answering := len(inventory.GetChips())
		n.Missing = &Missing{Answering: answering, Expected: answering + int(inventory.GetMissingChips()), Overdue: inventory.GetMissingOverdue()}
	}
	n.Product = pick.First(product.All(), func(s product.Spec) bool { return s.Product == detector.GetInventory().GetProduct() }).Title
	if n.Hub = in.Hub; n.Hub != nil && n.Hub.Standing != Current {
		n.Stale = l.F("the hub finds the node %s", n.Hub.Standing.Words(l))
	}
	n.Digest, n.Stale = in.digest, cmp.Or(l.Saved(in.stale), n.Stale)
	n.noteSwitches(upgrader.GetSwitches(), detector.GetSwitches())
	n.Topology, n.inventory = topologyFrom(l, detector.GetInventory()), detector.GetInventory()
	n.notePauses(resetter)
	n.Resets.Reboots = rebootsFrom(l, resetter.GetReboots())
	n.Resets.Orders, n.Resets.Epoch = pick.Each(resetter.GetOrders(), worded(l, OpenOrderFrom)), in.Snapshots[role.Resetter].GetEpoch()
	doubts, at := in.doubts(&n), in.Clocks
	at.Wall = now
	n.Resets.DrainMode, n.Resets.Drains = Of(resetter.GetDrainMode()), drains(l, resetter, at)
	n.Resets.Checks, n.Resets.Deferrals = tries(l, resetter, at), deferrals(resetter)
	answers := answer.Node{
		Health: upgrader.GetHealth(), Policy: upgrader.GetPolicy(), Resetter: resetter,
		Withheld: offer.Withheld(upgrader.GetHealth(), doubts, resetter.GetDrains(), at), Doubts: doubts, Stale: n.Stale, Now: n.Time, Lang: l,
	}
	if s := n.Service(role.Resetter); s.Stopped() {
		answers.Stopped = l.F("the %s is %s", s.Name, s.State.Words(l))
	}
	if n.Missing != nil {
		n.Missing.Next = answers.NextMissing()
	}
	n.Chips = List(upgrader.GetHealth().GetChips(), chipBuilder{&n, upgrader.GetPolicy(), resetter, usage, doubts, answers}.chip)
	n.noteContests(detector.GetContests())
	n.noteUnits(detector.GetInventory(), upgrader.GetHealth(), in.Snapshots[role.Allocator].GetAllocator())
	n.Checkers = upgrader.GetHealth().GetCheckers().GetPlugins()
	n.maintains = upgrader == nil || upgrader.GetMaintains() // one that has never saved is yet to be judged
	n.SetAside, n.forgets = List(upgrader.GetSetAside(), worded(l, setAsideFrom)), upgrader.GetForgets()
	n.Mass, n.Brake = FindMass(n.Isolations()), brakeFrom(upgrader.GetBrake(), n.Chips)
	n.noteHangs(detector)
	n.noteWords(upgrader.GetGlossary())
	return n
}

// doubts are those of the services that offer chips. One that has stopped would never take its own back.
func (in Input) doubts(n *Node) (doubts []*pb.Doubt) {
	for r, own := range map[role.Role][]*pb.Doubt{
		role.Allocator: in.Snapshots[role.Allocator].GetAllocator().GetDoubts(), role.Cmwriter: in.Snapshots[role.Cmwriter].GetCmwriter().GetDoubts(),
	} {
		if n.Service(r).running() {
			doubts = append(doubts, own...)
		}
	}
	slices.SortFunc(doubts, func(a, b *pb.Doubt) int {
		return cmp.Or(cmp.Compare(a.GetLapses().GetWallNanos(), b.GetLapses().GetWallNanos()), cmp.Compare(a.GetDetail(), b.GetDetail()))
	})
	return doubts
}

// ahead drops a time that should have come by now: what was to happen then has not.
func (n *Node) ahead(t time.Time) time.Time {
	if t.Before(n.Time) {
		return time.Time{}
	}
	return t
}

// Known reports whether the chip's verdict is current, as good news must be to be told.
func (n *Node) Known(c Chip) bool { return n.Stale == "" && c.Blind == "" }

// Seen is the state to show for the chip. Bad news stands, and good news goes stale.
func (n *Node) Seen(c Chip) State {
	if n.Stale != "" && c.State == Healthy {
		return Unknown
	}
	return c.State
}

// Chip returns the chip with that id, or nil.
func (n *Node) Chip(id npu.ChipID) *Chip {
	if i := slices.IndexFunc(n.Chips, func(c Chip) bool { return c.ID == id }); i >= 0 {
		return &n.Chips[i]
	}
	return nil
}

// Service returns the service with that role.
func (n *Node) Service(r role.Role) Service {
	if i := slices.IndexFunc(n.Services, func(s Service) bool { return s.Name == r }); i >= 0 {
		return n.Services[i]
	}
	return Service{Name: r, State: Unused}
}

func (in Input) service(r role.Role) Service {
	reply, present := in.Answers[r]
	s := Service{
		Name: r, State: Ready, WaitingFor: pick.Each(reply.GetWaitingFor(), in.Lang.Saved), Version: reply.GetVersion(), PID: reply.GetPid(),
		Saved: stamp.Millis(in.Snapshots[r].GetStamp().GetWallNanos() / int64(time.Millisecond)),
	}
	switch {
	case !present && !in.expects(r):
		s.State = Unused
	case !present:
		s.State = Down
	case reply == nil:
		s.State = Frozen
	case len(s.WaitingFor) > 0:
		s.State = Waiting
	}
	return s
}

func (in Input) expects(r role.Role) bool {
	if in.Expected != nil {
		return slices.Contains(in.Expected, r)
	}
	if r == role.Allocator {
		return in.Snapshots[r] != nil && !in.Snapshots[role.Resetter].GetResetter().GetNoAllocator()
	}
	return r != role.Cmwriter || !in.Answers[role.Bus].GetClusterWriter()
}

func policy(upgrader *pb.UpgraderState, hooks *pb.HookrunnerState, detector *pb.DetectorState) Policy {
	p := upgrader.GetPolicy()
	return Policy{
		Loaded: p != nil, Hash: policyhash.Of(p, upgrader.GetSwitchMemory().GetTable()), Codes: len(p.GetTable().GetEntries()),
		FrequencyRules: len(p.GetRules().GetFrequency()), DurationRules: len(p.GetRules().GetDuration()),
		Plugins:  List(hooks.GetPlugins().GetPlugins(), (*pb.PluginList_Plugin).GetName),
		Problems: List(slices.Concat(p.GetProblems(), hooks.GetProblems(), detector.GetProblems()), ProblemFrom),
		Notices:  waitingNotices(hooks), Unreached: unreachedPlugins(hooks),
	}
}

func resets(l words.Lang, s *pb.ResetterState) Resets {
	r := Resets{Mode: Of(s.GetMode()), Tokens: tokensFrom(s.GetBudget().GetNode()), WindowSeconds: s.GetBudget().GetWindowSeconds()}
	if s.GetCurrent() != nil {
		r.Current = new(ResetFrom(l, s.GetCurrent()))
		r.Current.Phase, r.Steps = Of(s.GetPhase()), List(s.GetSteps(), worded(l, stepFrom))
	}
	if s.GetLast() != nil {
		r.Last = new(FinishedFrom(l, s.GetLast()))
	}
	return r
}
