package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	keptCommands = 256
	// maxWords bounds who and why, in bytes, as they are saved with every snapshot.
	maxWords = 1024
	maxID    = 256
)

// once carries out the current fact unless it was sent before, and records its refusal, if any.
func (u *Upgrader) once(carryOut func() (refusal string)) {
	if u.factID == "" || len(u.factID) > maxID {
		u.factID = fmt.Sprintf("%.*s...", maxID/4, u.factID)
		carryOut = func() string { return fmt.Sprintf("a command needs an id of 1 to %d bytes", maxID) }
	}
	if slices.ContainsFunc(u.commands, func(r *pb.CommandResult) bool { return r.GetId() == u.factID }) {
		return
	}
	u.commands = pick.Last(append(u.commands, &pb.CommandResult{Id: u.factID, Refusal: carryOut()}), keptCommands)
}

func (u *Upgrader) obey(cmd *pb.Command, sent stamp.Stamp) (refusal string) {
	if cmd.GetRelease() == nil && cmd.GetIsolate() == nil && cmd.GetForget() == nil && cmd.GetMaintain() == nil && cmd.GetCheck() == nil {
		return "this version of the upgrader does not know the command"
	}
	if cmd.GetDeadline() != nil { // see hindsight.go
		return stateLost
	}
	at := u.timeline.Nearest(sent)
	u.now.Elapsed = u.vouched()
	if len(cmd.GetWho()) > maxWords || len(cmd.GetWhy()) > maxWords {
		return fmt.Sprintf("who and why may each have at most %d bytes", maxWords)
	}
	if cmd.GetMaintain() != nil {
		return u.maintain(cmd, sent)
	}
	id := npu.ChipID(cmp.Or(cmd.GetRelease().GetChip(), cmd.GetIsolate().GetChip(), cmd.GetForget().GetChip(), cmd.GetCheck().GetChip()))
	c := u.find(id)
	if c == nil {
		return fmt.Sprintf("this node has no chip %d", id)
	}
	// An autofill reason with no name on it would pass for an adopted one, which may expire.
	who := cmp.Or(cmd.GetWho(), "unknown")
	if cmd.GetIsolate() != nil {
		u.isolate(c, who, cmd.GetWhy(), at)
		return ""
	}
	if cmd.GetForget() != nil {
		return u.forget(c, who, cmd.GetWhy(), at)
	}
	if cmd.GetCheck() != nil {
		return u.orderCheck(c, cmd.GetCheck(), who, cmd.GetWhy())
	}

	order := cmd.GetRelease()
	if want := order.GetIsolationId(); want != "" && want != c.isolationID {
		return "that isolation of " + c.info.GetName() + " is already over"
	}
	released := u.releaseByOrder(c, order, who, cmd.GetWhy(), at)
	// The release of one code that kept no job away says nothing of the chip's return.
	overrides := order.GetCode() == 0 || slices.ContainsFunc(released, (*reason).keepsOut)
	if overridden := overrides && u.overrideCheck(c, who, cmd.GetWhy()); !overridden && len(released) == 0 {
		return c.info.GetName() + " has no isolation or escalation that this would release"
	}
	return ""
}

// releaseByOrder removes the reasons that a person's order covers, and returns them.
func (u *Upgrader) releaseByOrder(c *chip, order *pb.Command_Release, who, why string, at stamp.Moment) (released []*reason) {
	for _, r := range slices.Clone(c.reasons) {
		if npu.Removes(order, r.level, r.code) {
			u.release(c, r, &pb.Release{Kind: pb.ReleaseKind_RELEASE_KIND_MANUAL, Who: who, Why: why}, at)
			if rise := pick.First(c.waiting, r.sameRule); rise != nil {
				u.dropWaiting(c, rise, words.Save("%s released the chip", who))
			}
			released = append(released, r)
		}
	}
	return released
}

// forget drops a chip that has been taken out. Its reasons end as releases, so that their record is closed.
func (u *Upgrader) forget(c *chip, who, why string, at stamp.Moment) (refusal string) {
	switch {
	case u.inventory == nil:
		return "the driver has yet to say which chips the node has"
	case u.listed(c):
		return c.info.GetName() + " is present: only a chip that the driver does not list can be forgotten"
	case c.inReset && at.Elapsed < u.reset.Until.Elapsed:
		return c.info.GetName() + " is being reset, and may come back"
	}
	u.depart(c)
	defer u.clearDeparted()
	for _, r := range c.reasons {
		u.record(c, r, &pb.Release{Kind: pb.ReleaseKind_RELEASE_KIND_MANUAL, Who: who, Why: why})
	}
	u.chips = slices.DeleteFunc(u.chips, func(other *chip) bool { return other == c })
	return ""
}
