package status

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Advice is one thing to do. Its words may change.
type Advice struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"` // made of our own words and numbers alone, so it is safe to paste
}

// Next puts a chip's next step into commands, after what the whole node needs. It decides no step itself.
// There is always some advice.
func (n *Node) Next(c *Chip) []Advice {
	l := n.Lang
	list := append(n.serviceAdvice(), n.switchPointer()...)
	own := slices.Concat(n.stepAdvice(c), n.hangAdvice(c), n.options(c), brakeAdvice(l, c))
	if m := n.Missing; m != nil {
		if m.Next.By == answer.ByPerson {
			own = append(own, Advice{Text: l.F("For the missing chips, %s.", m.Next.Text)})
		}
		own = append(own, n.doctor("See what the driver finds of the node's missing chips"))
	}
	if len(list)+len(own) == 0 {
		return []Advice{n.quietAdvice(c)}
	}
	return append(list, own...)
}

func (n *Node) serviceAdvice() (list []Advice) {
	l := n.Lang
	if n.Silent() {
		list = append(list, Advice{Text: l.T("Find out why the node is silent. Until it is back, no command reaches it through the hub.")})
	}
	for _, s := range n.Services {
		if s.Stopped() {
			list = append(list, Advice{Text: l.F("Read the log of the %s, and restart it.", s.Name)})
		}
	}
	return list
}

// doctor is the one command that does not go through the hub.
func (n *Node) doctor(text words.Msg) Advice {
	format := words.Msg("%s:")
	if n.Hub != nil {
		format = "%s, on the node itself:"
	}
	return Advice{n.Lang.F(format, n.Lang.T(text)), "npuguard doctor"}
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

// stepAdvice says the step in its own words, with the command that takes it or follows it.
func (n *Node) stepAdvice(c *Chip) []Advice {
	l := n.Lang
	x := c.Next
	if x.Step == "" {
		return nil
	}
	first, size := utf8.DecodeRuneInString(x.Text)
	text := strings.ToUpper(string(first)) + x.Text[size:]
	if x.By == answer.ByNpuguard {
		text = l.F("Wait: %s", x.Text)
	}
	switch other := pick.First(n.Chips, func(o Chip) bool { return o.Name == x.For }); {
	case x.For != "":
		return []Advice{{l.F("%s. For more:", text), n.Command("why %d", other.ID)}}
	case x.By == answer.ByNpuguard && x.Step == answer.StepRelease && !x.At.IsZero():
		return []Advice{{l.F("Wait: it is released %s if it stays quiet. To release it now:", l.Relative(x.At, n.Time)), n.release(c)}}
	case x.By == answer.ByNpuguard:
		return []Advice{{l.F("%s. To follow it:", text), n.Command("watch %d", c.ID)}}
	}
	switch x.Step {
	case answer.StepRelease:
		return []Advice{{l.F("%s:", text), n.release(c)}}
	case answer.StepReset:
		if c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_DISABLED) && len(c.Group) > 0 {
			return []Advice{{l.F("%s. To switch them on, start npuguard with -hotReset=2. To reset it once its group is free:", text), n.Command(`reset %d --wait --reason "..."`, c.ID)}}
		}
	case answer.StepReboot, answer.StepReplace:
		how := l.T("To take the node's chips out as their jobs end:")
		if r := n.Resets.Reboots; r != nil && r.Asked {
			how = l.T("The node asks for a reboot, so kured or medik8s may make one. To withdraw that, and take its chips out as their jobs end:")
		}
		return []Advice{{Text: l.F("%s.", text)}, {how, n.Command(`maintain --for 2h --reason "..."`)}}
	case answer.StepWait, answer.StepDrain, answer.StepCheck, answer.StepInspect:
	}
	return []Advice{{Text: l.F("%s.", text)}}
}

// options are the commands that bear on what is wrong with the chip. They are open to a person whoever owns the step.
func (n *Node) options(c *Chip) (list []Advice) {
	l := n.Lang
	if c.Next.For != "" {
		return n.releaseOptions(c)
	}
	switch {
	case c.Absent || c.Blind != "":
		list = append(list, n.doctor("To see why the driver does not answer for the chip"))
	case c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_USAGE_UNKNOWN):
		list = append(list, n.doctor("To see why the use of its group cannot be told"))
	case len(c.Unoffered) > 0, c.VNPUsGone == nil && c.Withheld != nil && c.Withheld.Cause.Value == pb.WithholdCause_WITHHOLD_CAUSE_VNPU:
		list = append(list, n.doctor("To see what the driver says of its vNPUs"))
	}
	if c.VNPUsGone != nil {
		list = append(list, Advice{l.T("Make the vNPUs that the reset took again, with npu-smi. To do without them:"), n.Command("dismiss %d", c.ID)})
	}
	if n.Unforgettable(c) == "" {
		list = append(list, Advice{l.T("If it was taken out for good, drop it from the node:"), n.Command(`forget %d --reason "..."`, c.ID)})
	}
	if c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_PAUSED) {
		for _, p := range n.Resets.Pauses {
			list = append(list, Advice{l.F("Resets are %s. If the cause of that is over, let them go on:", p.By(l)), p.Command})
		}
	}
	if c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_BUDGET) {
		list = append(list, Advice{l.T("The budget is spent. To reset it all the same:"), n.Command(`reset %d --over-budget --reason "..."`, c.ID)})
	}
	if c.State == InMaintenance {
		list = append(list, Advice{l.T("To end its maintenance now:"), n.Command("maintain %d --end", c.ID)})
	}
	list = slices.Concat(list, linkAdvice(l, c), n.checkOptions(c), n.releaseOptions(c))
	if c.Next.Step == answer.StepReplace || c.Repair != nil && (len(c.Faults) > 0 || slices.ContainsFunc(c.Reasons, func(r Reason) bool { return r.Code != "" })) {
		list = append(list, Advice{l.T("For a hardware return, take its evidence:"), n.Command("bundle %d", c.ID)})
	}
	return list
}

// linkAdvice is for a link that the step leaves out: no reset and no release mends one that is down, or keeps going down.
func linkAdvice(l words.Lang, c *Chip) []Advice {
	codes := List(c.Reasons, func(r Reason) string { return r.Code })
	if c.State != Resetting { // a reset takes the links down
		codes = append(List(c.Faults, func(f Fault) string { return f.Code }), codes...)
	}
	for _, spelling := range append(codes, c.flapping) {
		if code, _ := npu.ParseCode(spelling); code.Network() {
			if text := l.F(answer.CheckLink, spelling); text != c.Next.Text {
				return []Advice{{Text: l.F("For its network, %s.", text)}}
			}
			break
		}
	}
	return nil
}

func (n *Node) release(c *Chip) string { return n.Command("%s", releaseOf(c)) }

func releaseOf(c *Chip) string {
	if slices.ContainsFunc(c.Reasons, func(r Reason) bool { return !r.Isolates() }) {
		return fmt.Sprintf(`release %d --all-levels --reason "..."`, c.ID)
	}
	return fmt.Sprintf(`release %d --reason "..."`, c.ID)
}

// releaseOptions promise no time: only the step has one.
func (n *Node) releaseOptions(c *Chip) (list []Advice) {
	l := n.Lang
	if x := c.Next; len(c.Reasons) > 0 && (x.Step != answer.StepRelease || x.By == answer.ByNpuguard && x.At.IsZero()) {
		list = append(list, Advice{l.T("To release it now, whatever else is wrong with it:"), n.release(c)})
	}
	if i := slices.IndexFunc(c.Reasons, func(r Reason) bool { return r.Isolates() && r.Code != "" && r.Rule == nil }); i >= 0 {
		list = append(list, Advice{
			l.T("The rule that isolated it is gone. If that rule was wrong, release every chip that it isolated here:"),
			n.Command(`release --code %s --since all --reason "..."`, c.Reasons[i].Code),
		})
	}
	return list
}

// quietAdvice is for a chip that has no step.
func (n *Node) quietAdvice(c *Chip) Advice {
	l := n.Lang
	switch {
	case c.Answer.Cause == answer.Unknown:
		return Advice{l.T("See why nothing confirms its health:"), n.Command("status")}
	case c.Answer.Cause == answer.None && c.Wear != nil && c.Wear.Warning != "":
		return Advice{Text: l.T("Order a spare card: this chip still works, but its memory is wearing out.")}
	case c.Answer.Cause == answer.None && len(c.Progress) == 0:
		return Advice{Text: l.T("Nothing.")}
	}
	return Advice{l.T("Nothing yet. To keep jobs off it as a precaution:"), n.Command(`isolate %d --reason "..."`, c.ID)}
}
