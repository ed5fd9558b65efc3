package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Advice is one thing to do. Its words may change.
type Advice struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"` // made of our own words and numbers alone, so it is safe to paste
}

// Next returns what to do about a chip, most urgent first. There is always a step.
func (n *Node) Next(c *Chip) (steps []Advice) {
	for _, s := range n.Services {
		if s.Stopped() {
			steps = append(steps, Advice{Text: fmt.Sprintf("Read the log of the %s, and restart it.", s.Name)})
		}
	}
	if c.Absent || c.Blind != "" {
		steps = append(steps, n.doctor("Find out why the driver does not answer for the chip"))
	}
	if n.Unforgettable(c) == "" {
		steps = append(steps, Advice{"If it was taken out for good, drop it from the node:", n.Command(`forget %d --reason "..."`, c.ID)})
	}
	steps = slices.Concat(steps, n.resetAdvice(c), faultAdvice(c), linkAdvice(c), n.releaseAdvice(c))
	if c.Withheld != nil && len(steps) > 0 && c.Withheld.Cause.Value == pb.WithholdCause_WITHHOLD_CAUSE_CONFIGMAP {
		steps = slices.Insert(steps, 0, n.withheldAdvice(c.Withheld))
	}
	if n.Missing != nil {
		steps = append(steps, n.doctor("If the node has finished booting, drain and reboot it for its missing chips. See what the driver finds"))
	}
	if len(steps) == 0 {
		steps = append(steps, n.quietAdvice(c))
	}
	if c.Repair != nil && (len(c.Faults) > 0 || slices.ContainsFunc(c.Reasons, func(r Reason) bool { return r.Code != "" })) {
		steps = append(steps, Advice{"For a hardware return, take its record:", n.Command("history %d --since all", c.ID)})
	}
	if n.Silent() {
		return slices.Insert(steps, 0, Advice{Text: "Find out why the node is silent. Until it is back, no command reaches it through the hub."})
	}
	return steps
}

// doctor is the one command that does not go through the hub.
func (n *Node) doctor(text string) Advice {
	if n.Hub != nil {
		text += ", on the node itself"
	}
	return Advice{text + ":", "npuguard doctor"}
}

// Unforgettable returns why the chip cannot be forgotten; "" if it can.
func (n *Node) Unforgettable(c *Chip) string {
	switch {
	case !c.Absent:
		return c.Name + " is present: only a chip that the driver does not list can be forgotten"
	case n.Resets.Current.Covers(c.ID):
		return c.Name + " is being reset, and may come back"
	case !n.forgets:
		return "the node's upgrader is of a version that cannot forget a chip: upgrade it first"
	}
	return ""
}

func (n *Node) resetAdvice(c *Chip) []Advice {
	watch := n.Command("watch %d", c.ID)
	switch notBack := c.Answer.Cause == answer.NotBack; {
	case notBack && (c.Repair != nil || c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_BUDGET)):
		return []Advice{{Text: "Drain the node and reboot it: no reset has brought the chip back. If a reboot does not, have it replaced."}}
	case notBack:
		return append(n.blockAdvice(c.Blocked, watch), Advice{Text: "If the chip does not come back, drain the node and reboot it."})
	case c.State == Resetting:
		return []Advice{{"Wait for the reset to end:", watch}}
	}
	return n.blockAdvice(c.Blocked, watch)
}

func (n *Node) blockAdvice(b *Block, watch string) []Advice {
	if b == nil {
		return nil
	}
	switch b.Cause.Value {
	case pb.BlockCause_BLOCK_CAUSE_DISABLED:
		return []Advice{{Text: "Reset the chip by hand once it is idle, or start npuguard with -hotReset=2 to have it done."}}
	case pb.BlockCause_BLOCK_CAUSE_PAUSED:
		return List(n.Resets.Pauses, func(p Pause) Advice {
			return Advice{"Resets are " + p.By() + ". If the cause of that is over, let them go on:", p.Command}
		})
	case pb.BlockCause_BLOCK_CAUSE_IN_USE:
		return []Advice{{Text: fmt.Sprintf("Wait for %s to finish, or drain the node. The reset follows once the group is idle.", strings.Join(b.Holders.Names(), ", "))}}
	case pb.BlockCause_BLOCK_CAUSE_USAGE_UNKNOWN:
		return []Advice{n.doctor("Find out why the use of its group cannot be told")}
	case pb.BlockCause_BLOCK_CAUSE_UNKNOWN_GROUP:
		return []Advice{{Text: "Drain the node, and reset the chip by hand."}}
	case pb.BlockCause_BLOCK_CAUSE_BUDGET:
		if b.Until.IsZero() {
			return []Advice{{Text: "The budget is spent. Have the chip repaired."}}
		}
		return []Advice{{Text: fmt.Sprintf("The budget is spent. Have the chip repaired, or wait for the next reset %s.", words.Relative(b.Until, n.Time))}}
	case pb.BlockCause_BLOCK_CAUSE_HUB_UNREACHABLE:
		return []Advice{{Text: "Bring back the hub, or this node's link to it: under the fleet's limit no reset starts without it."}}
	case pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT, pb.BlockCause_BLOCK_CAUSE_OTHER_RESET, pb.BlockCause_BLOCK_CAUSE_FLEET_LIMIT:
		return []Advice{{"Wait: the reset follows by itself.", watch}}
	case pb.BlockCause_BLOCK_CAUSE_STALE_HEALTH:
		return []Advice{{"See whether the upgrader keeps up:", n.Command("status")}}
	case pb.BlockCause_BLOCK_CAUSE_DRY_RUN:
		return []Advice{{Text: "Reset the chip by other means, or start npuguard without --dry-run to have it done."}}
	case pb.BlockCause_BLOCK_CAUSE_LEVEL, pb.BlockCause_BLOCK_CAUSE_DRIVER_HEALTHY, pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED:
	}
	return nil
}

// linkAdvice holds at any level: a link that is down, or keeps going down, is mended by no reset and no release.
func linkAdvice(c *Chip) []Advice {
	codes := List(c.Reasons, func(r Reason) string { return r.Code })
	if c.State != Resetting { // a reset takes the links down
		codes = append(List(c.Faults, func(f Fault) string { return f.Code }), codes...)
	}
	for _, spelling := range append(codes, c.flapping) {
		if code, _ := npu.ParseCode(spelling); code.Network() {
			return []Advice{{Text: fmt.Sprintf("Check the chip's cable, its optical module and the switch port: %s is a fault of its link.", spelling)}}
		}
	}
	return nil
}

// faultAdvice leaves a harmful fault to the resetter, unless a level rules a reset out.
func faultAdvice(c *Chip) (steps []Advice) {
	for _, f := range c.Faults {
		if f.Unhealthy && !f.Network && (!f.Level.Value.Restartable() || c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_LEVEL)) {
			steps = append(steps, Advice{Text: fmt.Sprintf("Have the chip checked: %s keeps it out of service for as long as it is active.", f.Code)})
		}
	}
	return steps
}

func (n *Node) releaseAdvice(c *Chip) (steps []Advice) {
	if c.Release == nil {
		return nil
	}
	if i := slices.IndexFunc(c.Reasons, func(r Reason) bool { return r.Isolates() && r.Code != "" && r.Rule == nil }); i >= 0 {
		steps = append(steps, Advice{
			"The rule that isolated it is gone. If that rule was wrong, release every chip that it isolated here:",
			n.Command(`release --code %s --since all --reason "..."`, c.Reasons[i].Code),
		})
	}
	release := Advice{Command: n.Command(`release %d --reason "..."`, c.ID)}
	if slices.ContainsFunc(c.Reasons, func(r Reason) bool { return !r.Isolates() }) {
		release.Command = n.Command(`release %d --all-levels --reason "..."`, c.ID)
	}
	o, a := c.Release, c.Answer
	i := slices.IndexFunc(c.Reasons, c.Causes)
	if i >= 0 && a.Out {
		o = c.Reasons[i].Release // a reason that lasts longer does not keep the chip out
	}
	switch o.Obstacle {
	case NoObstacle:
		if a.Out && (i < 0 || a.Returns.IsZero()) {
			return steps // neither waiting for the release nor ordering it brings the chip back
		}
		release.Text = fmt.Sprintf("Wait: it is released %s if it stays quiet. To release it now:", words.Relative(o.Due, n.Time))
	case NeedsPerson:
		release.Text = "Once it is repaired, or found sound, release it:"
	case ServiceDown:
		release.Text = fmt.Sprintf("Its release cannot be foreseen while %s. To release it all the same:", o.Detail)
	case FaultActive, Unreadable, OtherObstacle:
		release.Text = fmt.Sprintf("It is not released while %s. To release it all the same:", o.Detail)
	}
	return append(steps, release)
}

// quietAdvice is for a chip about which nothing else is to be done.
func (n *Node) quietAdvice(c *Chip) Advice {
	switch {
	case c.Withheld != nil:
		return n.withheldAdvice(c.Withheld)
	case c.State == Draining:
		return Advice{Text: "Let its job finish, and then have the chip checked."}
	case c.WithCard:
		return Advice{"Look at the other chip of its card:", n.Command("status")}
	case c.Unhealthy && c.Answer.Cause != answer.Fault:
		return Advice{"Wait, and follow it with:", n.Command("watch %d", c.ID)}
	case c.Unhealthy:
		return Advice{"Wait for the resetter:", n.Command("watch %d", c.ID)}
	case c.Answer.Cause == answer.Unknown:
		return Advice{"See why nothing confirms its health:", n.Command("status")}
	case c.Answer.Cause == answer.None && len(c.Progress) == 0:
		return Advice{Text: "Nothing."}
	}
	return Advice{"Nothing yet. To keep jobs off it as a precaution:", n.Command(`isolate %d --reason "..."`, c.ID)}
}

func (n *Node) withheldAdvice(w *Withholding) Advice {
	switch w.Cause.Value {
	case pb.WithholdCause_WITHHOLD_CAUSE_VNPU:
		return n.doctor("To have it offered whole, destroy its vNPUs with npu-smi. See what the driver says of them")
	case pb.WithholdCause_WITHHOLD_CAUSE_CONFIGMAP:
		return Advice{Text: "Edit ManuallySeparateNPU in this node's ConfigMap. Replace each item that is not understood with its chip's name, or delete it."}
	case pb.WithholdCause_WITHHOLD_CAUSE_DRIVER, pb.WithholdCause_WITHHOLD_CAUSE_DETECTOR, pb.WithholdCause_WITHHOLD_CAUSE_UPGRADER,
		pb.WithholdCause_WITHHOLD_CAUSE_BUS, pb.WithholdCause_WITHHOLD_CAUSE_DISK, pb.WithholdCause_WITHHOLD_CAUSE_UNSPECIFIED:
	}
	return Advice{"It is offered again by itself once the cause is gone. Follow it with:", n.Command("status")}
}
