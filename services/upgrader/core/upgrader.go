// Package core decides which chips are healthy, which are escalated, and when they are released.
//
// It is a function of the journal alone: the same facts in the same order give the
// same decisions. Time moves only with the stamps in those facts. A deadline fires
// when a reading from the driver is stamped after it, never by itself, so nothing is
// escalated or released while the detector is down or blind. [Upgrader.Due] says
// when to ask for such a reading.
package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/excuse"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Upgrader is the state of one node. Make one with [Restore].
type Upgrader struct {
	timeline    stamp.Timeline
	off         time.Duration // see [Upgrader.vouched]
	rules       rulebook
	inventory   *pb.Inventory
	hardware    *pb.Inventory // see hardware.go
	aside       []*pb.SetAside
	former      []*pb.UpgraderMemory_Former
	blindness   *pb.Blindness
	inUse       []uint32
	chips       []*chip // ascending by id
	episodes    uint64
	reset       excuse.Window
	maintenance excuse.Maintenance
	jobs        []*job // those that have left first
	brake       brake
	checkers    *pb.Checkers // see check.go
	missingOwe  bool
	departed    []*pb.PartRecord    // oldest first; see part.go
	expected    map[uint32]*pb.Part // see [Upgrader.recallParts]
	hasHub      bool
	commands    []*pb.CommandResult
	unread      []string // see unread.go
	adopted     bool
	provisional bool // the ConfigMap is adopted but for a hand edit
	informed    bool // it has once had all that a verdict needs, and has given one ever since

	factID  string       // of the fact being applied
	now     stamp.Moment // of that fact, or of the event or reading in it, as a [life] counts time
	effects Effects      // not yet handed out
	watcher Watcher      // nil in a service
}

// Effects is what follows from one fact.
type Effects struct {
	Changed bool             // the fact was an input, so the state must be saved
	Facts   []*pb.Fact       // decisions, to publish
	Spans   []tracespan.Span // with no end time, which the caller knows better
	// Checkpoint asks for one now: readers of the journal learn from that whether a command was refused.
	Checkpoint bool
}

// Apply takes the next fact of the journal. The Upgrader keeps parts of it, so it must not be changed afterwards.
func (u *Upgrader) Apply(f *pb.Fact) Effects {
	u.factID = f.GetId()
	at := stamp.From(f.GetStamp())
	u.now = stamp.Moment{Elapsed: max(u.timeline.Peek(at).Elapsed-u.timeline.Unvouched(at)-u.off, u.vouched()), Wall: at.Wall}
	switch body := f.GetBody().(type) {
	case *pb.Fact_Faults:
		u.observe(body.Faults)
	case *pb.Fact_Policy:
		u.changePolicy(body.Policy, u.place(at))
	case *pb.Fact_Inventory:
		u.list(body.Inventory)
		u.recallParts()
	case *pb.Fact_PartsRead:
		u.place(at)
		u.readParts(body.PartsRead.GetReadings())
	case *pb.Fact_PartsFound:
		u.place(at)
		u.hearOfParts(body.PartsFound, role.Role(f.GetSource()))
	case *pb.Fact_Blindness:
		u.blindness = body.Blindness
	case *pb.Fact_Usage:
		u.inUse = pick.Distinct(pick.Each(body.Usage.GetHolders(), (*pb.Holder).GetChip))
		u.adopted = u.adopted && !body.Usage.GetResumed()
		u.usageForChecks(body.Usage)
		u.followJobs(body.Usage, u.timeline.Peek(at))
	case *pb.Fact_Adoption:
		u.once(func() string {
			u.adoptMaintenance(body.Adoption.GetMaintenance(), at)
			u.adoptParts(body.Adoption)
			if product.Renamed(u.inventory) {
				u.renameUnlisted()
			}
			return ""
		})
	case *pb.Fact_Command:
		if kind := fact.KindOfCommand(body.Command); kind.Known() && kind.AppliedBy != role.Upgrader {
			return Effects{}
		}
		u.once(func() string { return u.obey(body.Command, at) })
	case *pb.Fact_ResetStarted:
		u.resetStarted(body.ResetStarted.GetInfo(), u.place(at))
		u.oweForReset(body.ResetStarted.GetInfo())
	case *pb.Fact_ResetFinished:
		u.resetFinished(body.ResetFinished.GetInfo(), u.place(at))
		u.callOffForReset(body.ResetFinished)
	case *pb.Fact_Reboot:
		u.oweForReboot(body.Reboot)
	case *pb.Fact_Checkers:
		u.checkers = body.Checkers
	case *pb.Fact_CheckStarted:
		u.checkStarted(body.CheckStarted.GetOccasion(), u.place(at))
	case *pb.Fact_CheckFinished:
		u.place(at)
		u.checkFinished(body.CheckFinished)
	case *pb.Fact_Brake:
		u.hearBrake(body.Brake, u.place(at))
	case *pb.Fact_Checkpoint:
		now := u.place(at)
		for _, c := range u.chips {
			c.expire(now)
			u.expireCauses(c)
		}
	default:
		return Effects{}
	}
	u.dropUnderstood()
	u.dropMoot()
	u.settleAsking()
	u.enforceBounds()
	u.tendChecks()
	u.settle()
	u.informed = u.informed || len(u.WaitingFor()) == 0
	effects := u.effects
	effects.Changed, u.effects = true, Effects{}
	return effects
}

// place puts a stamp on the timeline. A reboot breaks every open episode, as nobody saw it last.
// The time that the node was off is no quiet time: only the wall clock tells it, and that may have been set.
func (u *Upgrader) place(s stamp.Stamp) stamp.Moment {
	rebooted, off := !u.timeline.Knows(s), u.timeline.Unvouched(s)
	at := u.timeline.Place(s)
	u.off += off
	u.now = stamp.Moment{Elapsed: u.vouched(), Wall: at.Wall}
	u.lapse(s, off)
	if rebooted {
		for _, c := range u.chips {
			c.spoil(words.Save("the node rebooted meanwhile"))
			for _, t := range c.tracks {
				if t.active && t.onset.Elapsed < at.Elapsed {
					t.onset = at
				}
			}
			for _, r := range c.standing() {
				if r.quietSince != nil {
					r.quietSince = new(r.quietSince.Add(off))
				}
			}
		}
	}
	return at
}

// QuietWindows returns the release window of each reason whose quiet time is running, and the length of each maintenance.
func (u *Upgrader) QuietWindows() (windows []time.Duration) {
	for _, o := range u.maintenance {
		windows = append(windows, time.Duration(o.GetMaintenance().GetUntilMs()-o.GetMaintenance().GetSinceMs())*time.Millisecond)
	}
	for _, c := range u.chips {
		for _, r := range c.reasons {
			if deadline, running := u.releaseDeadline(c, r); running {
				windows = append(windows, deadline.Sub(*r.quietSince))
			}
		}
	}
	return windows
}

// Policy returns the policy in force, or nil.
func (u *Upgrader) Policy() *pb.Policy { return u.rules.policy }

// WaitingFor lists what is missing for a first verdict.
func (u *Upgrader) WaitingFor() (missing []string) {
	if u.informed {
		return nil
	}
	if u.rules.policy == nil {
		missing = append(missing, words.Save("the fault configuration"))
	}
	if !u.adopted && !u.provisional {
		missing = append(missing, words.Save("the cmwriter to read the isolations in the existing ConfigMap"))
	}
	// A chip that is merely not read yet would be reported absent, and its job would be killed.
	unread := func(info *pb.Chip) bool {
		c := u.find(npu.ChipID(info.GetId()))
		return !c.read && u.blindChip(c) == ""
	}
	if u.inventory == nil || slices.ContainsFunc(u.inventory.GetChips(), unread) {
		missing = append(missing, words.Save("the detector to read the chips"))
	}
	if awaits, _ := u.AwaitsHub(); awaits {
		missing = append(missing, words.Save("the hub to say whether the parts have records"))
	}
	return missing
}

// chip returns the chip's record, which is made on first mention and kept until it is forgotten or set aside.
func (u *Upgrader) chip(id npu.ChipID) *chip {
	i, ok := pick.Search(u.chips, (*chip).id, id)
	if !ok {
		u.chips = slices.Insert(u.chips, i, newChip(id, u.inventory.GetNamePrefix()))
		if u.inventory.GetCustomPrefix() != "" {
			u.chips[i].info.Name = npu.SlotName(u.inventory, id)
		}
	}
	return u.chips[i]
}

// find returns the chip's record, or nil.
func (u *Upgrader) find(id npu.ChipID) *chip { return pick.ByKey(u.chips, (*chip).id, id) }

func (u *Upgrader) listed(c *chip) bool {
	return slices.ContainsFunc(u.inventory.GetChips(), func(info *pb.Chip) bool { return info.GetId() == c.info.GetId() })
}

// blind returns why the chip cannot be read, or "".
func (u *Upgrader) blind(c *chip) string { return cmp.Or(u.blindness.GetDriver(), u.blindChip(c)) }

func (u *Upgrader) blindChip(c *chip) string {
	return pick.First(u.blindness.GetChips(), func(b *pb.Blindness_Chip) bool { return b.GetChip() == c.info.GetId() }).GetCause()
}
