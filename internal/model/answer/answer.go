// Package answer gives each chip its one answer: what keeps it from new pods, when it returns, and what its next step is.
// The read model and the Events both ask here, so that nothing tells another cause or time. It does no I/O.
package answer

import (
	"cmp"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Cause is the kind of an answer. Its spellings are public.
type Cause string

// The causes that keep a chip from new pods. Of several, the answer names one that has no known end.
const (
	NotBack  Cause = "not-back" // it has not come back from a reset that is over
	Person   Cause = "person"   // an order isolated it
	Rule     Cause = "rule"     // a frequency or duration rule raised it
	Listed   Cause = "listed"   // a ConfigMap listed it, and gave no reason
	Reset    Cause = "reset"    // it is being reset
	Absent   Cause = "absent"   // the driver does not list it
	Fault    Cause = "fault"    // a fault is active
	Check    Cause = "check"    // it has yet to pass a check
	Card     Cause = "card"     // the other chip of its card is out
	Withheld Cause = "withheld" // it is not faulty, and is kept from new pods all the same
)

// The causes of a chip that nothing is known to keep out.
const (
	Unknown  Cause = "unknown"  // it was in service when last seen, and nothing confirms that now
	Degraded Cause = "degraded" // it is sub-healthy, or its network is unhealthy
	Flapping Cause = "flapping" // a fault keeps coming and going
	None     Cause = "none"     // it is known to be healthy
)

// Answer is all that is said of why a chip stands as it does.
type Answer struct {
	Cause Cause  `json:"cause"`
	Out   bool   `json:"out"`            // no new pod gets the chip
	Code  string `json:"code,omitempty"` // the fault code behind the cause, if there is one
	Text  string `json:"text"`           // the cause in words, such as "80E3A201 is active, at RestartNPU"
	// Returns is when a chip that is out is offered again if it stays quiet. It is set only if that
	// time is known, lies ahead, and ends everything that keeps the chip out.
	Returns time.Time `json:"returns,omitzero"`
	// Wait is set on a chip that is out and has no such time. It says why, such as "only a person can release it".
	Wait string `json:"wait,omitempty"`

	byHand bool
}

// Node is what the answers follow from. Any part may be missing.
type Node struct {
	Health   *pb.Health
	Policy   *pb.Policy
	Resetter *pb.ResetterState
	Withheld map[npu.ChipID]offer.Why
	Doubts   []*pb.Doubt // those behind Withheld, the soonest to lapse first
	Stale    string      // why Health may be out of date, in Lang
	Stopped  string      // why Resetter may be
	Now      time.Time
	Lang     words.Lang // of the answers
}

// For returns the answer for one of the node's chips.
func (n Node) For(h *pb.ChipHealth) Answer {
	a := n.withCard(h, n.own(h))
	if a.Cause == "" {
		a = n.notFaulty(h)
	}
	if !a.Returns.IsZero() {
		if a.Wait = cmp.Or(n.doubt(h, a.Returns), n.trouble(h, a.Returns)); a.Wait != "" {
			a.Returns = time.Time{}
		}
	}
	return a
}

// Sentence is the whole answer on one line, with a time in the reader's own form.
func (a Answer) Sentence(l words.Lang, when func(time.Time) string) string {
	switch {
	case !a.Returns.IsZero():
		return l.F("%s; it returns %s if it stays quiet", a.Text, when(a.Returns))
	case a.Wait != "":
		return l.Clauses(a.Text, a.Wait)
	}
	return a.Text
}

// NeedsPerson reports whether only a person can release the chip.
func (a Answer) NeedsPerson() bool { return a.byHand }
