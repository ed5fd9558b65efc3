package digest

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// keptProblems is how many of the configuration's problems a digest has.
const keptProblems = 5

// Source is what a digest is made from. Only Health must be there. Nothing in it is changed.
type Source struct {
	// Health and Switches stand in for the upgrader's own, as the cmwriter may know of newer faults.
	Health     *pb.Health
	Switches   *pb.SwitchHealth
	Upgrader   *pb.UpgraderState
	Resetter   *pb.ResetterState
	Allocator  *pb.AllocatorState
	Hookrunner *pb.HookrunnerState
	Doubts     []*pb.Doubt
	PolicyHash string
	DryRun     bool
	Now        stamp.Stamp // by which a hold stands or has lapsed
}

// whole returns a copy of all that a reader shows, less what [restore] can put back.
func (s Source) whole() *pb.Digest {
	u, r, policy := s.Upgrader, s.Resetter, s.Upgrader.GetPolicy()
	d := &pb.Digest{
		Upgrader: &pb.UpgraderState{
			Health:   &pb.Health{Inventory: hardware(s.Health.GetInventory()), Chips: s.Health.GetChips(), Unread: s.Health.GetUnread(), Checkers: s.Health.GetCheckers()},
			Switches: s.Switches, Forgets: u.GetForgets(), Maintains: u.GetMaintains(),
		},
		Doubts: s.doubts(), DryRun: s.DryRun, PolicyHash: s.PolicyHash, Codes: uint32(len(policy.GetTable().GetEntries())),
		FrequencyRules: uint32(len(policy.GetRules().GetFrequency())), DurationRules: uint32(len(policy.GetRules().GetDuration())),
		Plugins: pick.Each(s.Hookrunner.GetPlugins().GetPlugins(), (*pb.PluginList_Plugin).GetName),
	}
	named := namedCodes(s.Health.GetChips())
	d.Upgrader.Glossary = wordsOf(u.GetGlossary(), named)
	if policy != nil {
		problems := slices.Concat(policy.GetProblems(), s.Hookrunner.GetProblems())
		refusals := pick.All(problems, func(p *pb.Problem) bool { return !p.GetWarning() })
		d.Upgrader.Policy = &pb.Policy{Rules: policy.GetRules(), DuoFailsTogether: policy.GetDuoFailsTogether(), Problems: head(refusals, keptProblems)}
	}
	if since := u.GetBrake().GetSinceMs(); since != 0 {
		d.Upgrader.Brake = &pb.BrakeState{SinceMs: since}
	}
	if r != nil {
		d.Resetter = &pb.ResetterState{
			Current: r.GetCurrent(), Resetting: r.GetResetting(), Repairs: r.GetRepairs(), Blocked: r.GetBlocked(), Last: r.GetLast(), Mode: r.GetMode(),
			Pause: r.GetPause(), Pauses: r.GetPauses(), Budget: r.GetBudget(), Phase: r.GetPhase(), Steps: r.GetSteps(), DrainMode: r.GetDrainMode(),
			Drains: r.GetDrains(), Reboots: r.GetReboots(), Orders: r.GetOrders(), Checks: r.GetChecks(), Deferrals: r.GetDeferrals(),
		}
	}
	if a := s.allocator(); a != nil {
		d.Allocator = &pb.AllocatorState{
			Usage: &pb.Usage{Holders: a.GetUsage().GetHolders()}, Roomy: a.GetRoomy(), Dra: a.GetDra(), TaintsDropped: a.GetTaintsDropped(), DraProblem: a.GetDraProblem(),
		}
	}
	d = proto.CloneOf(d)
	s.pare(d)
	keepRules(d, named)
	return d
}

// allocator leaves out the last word of one that has been removed.
func (s Source) allocator() *pb.AllocatorState {
	if s.Resetter.GetNoAllocator() {
		return nil
	}
	return s.Allocator
}

// doubts leaves out a service's that has yet to run out. Each restart makes one, and its end would need a write.
func (s Source) doubts() []*pb.Doubt {
	return pick.All(s.Doubts, func(d *pb.Doubt) bool {
		return d.GetWithheld() || d.GetCause() == pb.WithholdCause_WITHHOLD_CAUSE_DRIVER
	})
}

// answers has no time, so none of its waits ever runs out.
func (s Source) answers() answer.Node {
	return answer.Node{
		Health: s.Health, Policy: s.Upgrader.GetPolicy(), Resetter: s.Resetter, Withheld: offer.Withheld(s.Health, s.doubts(), s.Resetter.GetDrains(), s.Now),
	}
}

func (s Source) holds(d *pb.Drain) bool { return offer.NextLapse([]*pb.Drain{d}, s.Now) > 0 }

func hardware(i *pb.Inventory) *pb.Inventory {
	return &pb.Inventory{
		Product: i.GetProduct(), NamePrefix: i.GetNamePrefix(), Resource: i.GetResource(), ChipModel: i.GetChipModel(), AiCores: i.GetAiCores(),
		DriverVersion: i.GetDriverVersion(), MissingChips: i.GetMissingChips(), MissingOverdue: i.GetMissingOverdue(),
		CustomPrefix: i.GetCustomPrefix(), MixedInsert: i.GetMixedInsert(), Offering: i.GetOffering(),
	}
}

// pare clears what no view shows, what a plugin said, and what moves with time alone.
func (s Source) pare(d *pb.Digest) {
	health, r := d.GetUpgrader().GetHealth(), d.GetResetter()
	for _, h := range health.GetChips() {
		pareChip(h, health.GetInventory())
	}
	for _, holder := range d.GetAllocator().GetUsage().GetHolders() {
		holder.Uid = ""
	}
	for _, doubt := range d.GetDoubts() {
		doubt.Lapses = wall(doubt.GetLapses())
	}
	if v := d.GetUpgrader().GetSwitches(); v != nil {
		v.Since, v.Problems = wall(v.GetSince()), nil
		for _, judged := range v.GetFaults() {
			if f := judged.GetFault(); f != nil {
				f.Stamp, f.RaisedMs = wall(f.GetStamp()), 0
			}
		}
	}
	for _, drain := range r.GetDrains() {
		if s.holds(drain) { // the resetter keeps moving its end
			drain.HoldLapses = &pb.Stamp{}
		} else {
			drain.HoldLapses = wall(drain.GetHoldLapses())
		}
	}
	if last := r.GetLast(); last != nil {
		words.HideCause(last)
		last.Notes, last.Steps = nil, nil
	}
	for _, reset := range []*pb.Reset{r.GetCurrent(), r.GetLast().GetInfo()} {
		if reset != nil {
			reset.Traceparent, reset.Group = "", pick.Each(reset.GetGroup(), func(c *pb.Chip) *pb.Chip { return &pb.Chip{Id: c.GetId()} })
		}
	}
	maps.DeleteFunc(r.GetBudget().GetChips(), func(_ uint32, t *pb.ResetBudget_Tokens) bool {
		d.UnspentTokens = t.GetLimit() // which is the same for all
		return t.GetLeft() == t.GetLimit() && t.GetNextMs() == 0
	})
}

func pareChip(h *pb.ChipHealth, inventory *pb.Inventory) {
	c := h.GetChip()
	h.Chip = &pb.Chip{
		Id: c.GetId(), CardId: c.GetCardId(), ResetGroup: c.GetResetGroup(), NoGroupCause: c.GetNoGroupCause(), Resource: c.GetResource(),
		ProductType: c.GetProductType(), Vnpus: c.GetVnpus(), VnpusUnknown: c.GetVnpusUnknown(), VnpuList: c.GetVnpuList(), VnpusGone: c.GetVnpusGone(),
	}
	if c.GetName() != npu.SlotName(inventory, npu.ChipID(c.GetId())) {
		h.Chip.Name = c.GetName()
	}
	h.Ended, h.InUse = nil, false
	for _, f := range h.GetFaults() {
		f.Episode, f.Traceparent = 0, ""
	}
	if h.GetLastCheck() != nil {
		h.LastCheck.Said = ""
	}
}

func wall(s *pb.Stamp) *pb.Stamp {
	if s == nil {
		return nil
	}
	return &pb.Stamp{WallNanos: s.GetWallNanos()}
}

func head[T any](list []T, count int) []T { return list[:min(len(list), count)] }
