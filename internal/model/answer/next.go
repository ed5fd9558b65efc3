package answer

import (
	"cmp"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Step is what happens next to a chip that is out. Its spellings are public.
type Step string

// The steps.
const (
	StepWait    Step = "wait"
	StepDrain   Step = "drain"
	StepReset   Step = "reset"
	StepCheck   Step = "check"
	StepRelease Step = "release"
	StepReboot  Step = "reboot"
	StepReplace Step = "replace"
	StepInspect Step = "inspect" // a cable, a port or a policy: the text says which
)

// Words is the step for a reader.
func (s Step) Words(l words.Lang) string {
	return cmp.Or(l.T(map[Step]words.Msg{
		StepWait: "wait", StepDrain: "drain", StepReset: "reset", StepCheck: "check",
		StepRelease: "release", StepReboot: "reboot", StepReplace: "replace", StepInspect: "inspect",
	}[s]), string(s))
}

// Owner is who takes a step. Its spellings are public.
type Owner string

// The owners.
const (
	ByNpuguard Owner = "npuguard"
	ByPerson   Owner = "person"
)

// Words is the owner for a reader.
func (o Owner) Words(l words.Lang) string {
	if o == ByPerson {
		return l.T("person")
	}
	return string(o)
}

// Next is a chip's next step. The zero value is that of a chip that needs none.
type Next struct {
	Step Step      `json:"step"`
	By   Owner     `json:"by"`
	At   time.Time `json:"at,omitzero"` // when the step is taken or ends, if that is known; never in the past
	Text string    `json:"text"`        // the step in words
	// CallsPerson says that this chip itself calls for a person, so that repair systems may act on it.
	// A step can be a person's without that: it is taken for a neighbour, a person took the chip out,
	// or nothing shows that the chip is at fault.
	CallsPerson bool `json:"callsPerson,omitzero"`
	// For names the neighbour whose step this chip shares.
	For string `json:"for,omitempty"`
	// Changes is when time alone next changes any of this; zero if it never does. It lies ahead.
	Changes time.Time `json:"-"`
}

// Calls reports whether the chip itself calls for a person to take that step.
func (x Next) Calls(step Step) bool { return x.CallsPerson && x.Step == step }

// Brief is the step, its owner and its time, such as "reset by npuguard in 40s", with the time in the reader's own form.
func (x Next) Brief(l words.Lang, when func(time.Time) string) string {
	text := l.F("%s by npuguard", x.Step.Words(l))
	switch {
	case x.Step == "":
		return ""
	case x.Step == StepWait && x.By == ByPerson:
		text = l.T("wait for a person")
	case x.Step == StepWait:
		text = l.T("wait for npuguard")
	case x.By == ByPerson:
		text = l.F("%s by a person", x.Step.Words(l))
	}
	switch {
	case x.At.IsZero():
		return text
	case x.Step == StepWait || x.Step == StepDrain:
		return l.F("%s, ending %s", text, when(x.At))
	}
	return l.F("%[1]s %[2]s", text, when(x.At))
}

// Sentence is [Next.Brief] and the text.
func (x Next) Sentence(l words.Lang, when func(time.Time) string) string {
	if x.Step == "" {
		return ""
	}
	return l.Because(x.Brief(l, when), x.Text)
}

// Next returns the next step for one of the node's chips. Every chip that is out has one, and so has
// one that cannot be read or whose link is down. None stays npuguard's for ever: see [Patience].
func (n Node) Next(h *pb.ChipHealth) Next {
	x := n.step(h)
	if h.GetMaintenance() != nil || npu.IsolatedByPerson(h) {
		x.CallsPerson = false
	}
	// Only some readers know what has stopped. So that all name the same step and owner, it takes only the time away.
	if stopped := cmp.Or(n.Stale, n.Stopped); stopped != "" && x.By == ByNpuguard {
		x.At, x.Text = time.Time{}, n.Lang.F("%s; but %s", x.Text, stopped)
	}
	return x
}

// Changes returns when time alone next changes the step of any chip; zero if it never does.
func (n Node) Changes() (first time.Time) {
	for _, h := range n.Health.GetChips() {
		first = sooner(first, n.Next(h).Changes)
	}
	return first
}

func (n Node) step(h *pb.ChipHealth) Next {
	if m := h.GetMaintenance(); m != nil && !n.running(h) && !Checking(h) {
		waiting := n.ours(StepWait, "its maintenance ends by itself")
		if ill(h) || h.GetAbsent() {
			waiting.Text = n.Lang.T("its maintenance ends by itself, and until then npuguard neither resets it nor asks for a reboot")
		}
		return n.until(stamp.Millis(m.GetUntilMs()), waiting, n.inspect("find out why its maintenance has not ended"))
	}
	if x := n.wornOut(h); x.Step != "" {
		return x
	}
	own := n.ownStep(h)
	if other := n.cardCulprit(h); other != nil {
		a, x := n.For(h), n.ownStep(other)
		if x.Step == StepRelease && !x.At.IsZero() {
			x.At = a.Returns
		}
		// A reset of the card does not end its wait for a person.
		if a.Cause == Card || n.running(h) && own.By == ByNpuguard && x.By == ByPerson {
			return n.share(other, x)
		}
	}
	if own.Step != "" {
		return own
	}
	return n.soundStep(h)
}

// ownStep is the step of a chip that is faulty, absent, isolated or fenced by a reset; nothing for any other.
func (n Node) ownStep(h *pb.ChipHealth) Next {
	x := n.cure(h)
	if check := n.checkStep(h, x); check.Step != "" {
		return check
	}
	if npu.IsolatedByPerson(h) {
		return n.theirs(StepRelease, "release it once the cause of its isolation is over")
	}
	// A reboot that it asks for comes first, as it may bring back its neighbours.
	if spent := n.spentStep(h); spent.Step != "" && !x.Calls(StepReboot) && !x.Calls(StepReplace) {
		spent.Changes = x.Changes
		return spent
	}
	reason, outlook := npu.Longest(h, reasonsOut(h))
	switch {
	case reason == nil || x.Step == StepReboot || x.Step == StepReplace:
		return x
	case outlook.GetObstacle() == pb.ReleaseObstacle_RELEASE_OBSTACLE_NEEDS_PERSON:
		release := n.theirs(StepRelease, "release it once it is repaired, or found sound")
		release.Changes = x.Changes
		return release
	case x.By != ByPerson && !ill(h) && !h.GetAbsent():
		x = n.releaseStep(h, reason, outlook, x)
	}
	if f := lingering(h, outlook); f != nil {
		return n.atLongest(h, f, x)
	}
	return x
}

// share gives a chip the step of the neighbour that keeps it out.
func (n Node) share(other *pb.ChipHealth, x Next) Next {
	if x.For == "" {
		x.For = other.GetChip().GetName()
		x.Text = n.Lang.F("for %s, %s", x.For, x.Text)
	}
	if x.CallsPerson = false; x.Step != StepDrain && x.Step != StepReset && x.Step != StepReboot { // which it goes through too
		x.Step = StepWait
	}
	return x
}

func (n Node) ours(step Step, format words.Msg, args ...any) Next {
	return Next{Step: step, By: ByNpuguard, Text: n.Lang.F(format, args...)}
}

func (n Node) theirs(step Step, format words.Msg, args ...any) Next {
	return Next{Step: step, By: ByPerson, Text: n.Lang.F(format, args...), CallsPerson: true}
}

func (n Node) inspect(format words.Msg, args ...any) Next {
	return n.theirs(StepInspect, format, args...)
}

// blameless is a person's step that is no call to repair the node.
func blameless(x Next) Next {
	x.CallsPerson = false
	return x
}
