package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Switches is the verdict on the switch chips that join an A3 node's NPUs.
type Switches struct {
	SwitchVerdict
	Since time.Time `json:"since,omitzero"`
	// Effect is what the level does to the node's jobs, in words; empty if nothing.
	Effect string `json:"effect,omitempty"`
	// CutOff lists the switch chips that have 16 or more faulty ports towards the second level.
	CutOff []uint32      `json:"cutOff,omitempty"`
	Faults []SwitchFault `json:"faults"` // worst first
	// PollingOnly is why no events of theirs arrive.
	PollingOnly string `json:"pollingOnly,omitempty"`
	// Rank is the level as a number, from 0 for no fault to 5 for Separate.
	Rank int `json:"-"`
}

// SwitchVerdict is the switches in brief.
type SwitchVerdict struct {
	// State is healthy, degraded, draining, unhealthy or unknown. Bad news stands while nothing newer is known.
	State State `json:"state"`
	// Level is FaultLevel in SwitchInfoCfg; empty with no fault.
	Level string `json:"level,omitempty"`
	// Unknown is why nothing vouches for them now.
	Unknown string `json:"unknown,omitempty"`
	// Text follows "the switches", such as "are at Separate: ...".
	Text string `json:"text"`
}

// Bad reports whether the switches bear on the node's jobs.
func (v SwitchVerdict) Bad() bool { return v.State != Healthy && v.State != Unknown }

// SwitchFault is one fault of a port, or of a whole switch chip.
type SwitchFault struct {
	Code       string    `json:"code"`
	SwitchChip uint32    `json:"switchChip"`
	Port       *uint32   `json:"port,omitempty"` // nil for the whole switch chip
	Text       string    `json:"text"`           // where it is, and what
	Since      time.Time `json:"since,omitzero"`
	// Only a verdict has the rest.
	Level    string `json:"level,omitempty"`
	Unlisted bool   `json:"unlisted,omitzero"`  // SwitchFaultCode.json lacks its code
	MaskedBy string `json:"maskedBy,omitempty"` // the id of the reset that is taken to cause it
}

// SwitchFaultFrom converts a fault that has not been judged.
func SwitchFaultFrom(l words.Lang, f *pb.SwitchFault) SwitchFault {
	out := SwitchFault{Code: switches.CodeOf(f).String(), SwitchChip: f.GetSwitchChip(), Text: switches.Words(l, f), Since: stampTime(f.GetStamp())}
	if f.GetPort() != switches.WholeChip {
		out.Port = new(f.GetPort())
	}
	return out
}

func stampTime(s *pb.Stamp) time.Time {
	return stamp.Millis(s.GetWallNanos() / int64(time.Millisecond))
}

// SwitchVerdictFrom converts a verdict.
func SwitchVerdictFrom(l words.Lang, h *pb.SwitchHealth) SwitchVerdict {
	v := SwitchVerdict{Level: switches.FaultLevel(h.GetLevel()), Unknown: l.Saved(h.GetUnknown()), Text: switches.Verdict(l, h)}
	v.State = map[string]State{
		switches.Healthy: Healthy, switches.SubHealthy: Degraded, switches.PreSeparate: Draining, switches.UnHealthy: Unhealthy,
	}[switches.NodeStatus(h.GetLevel())]
	if v.State == Healthy && v.Unknown != "" {
		v.State = Unknown
	}
	return v
}

// noteSwitches comes after Stale is known.
func (n *Node) noteSwitches(verdict *pb.SwitchHealth, reading *pb.SwitchReading) {
	if verdict == nil && reading == nil {
		return
	}
	l := n.Lang
	h := &pb.SwitchHealth{Level: verdict.GetLevel(), Faults: verdict.GetFaults(), CutOff: verdict.GetCutOff(), Unknown: cmp.Or(n.Stale, verdict.GetUnknown())}
	if verdict == nil {
		h.Unknown = cmp.Or(h.GetUnknown(), l.T("the upgrader has not reported their health"))
	}
	n.Switches = &Switches{
		SwitchVerdict: SwitchVerdictFrom(l, h), Effect: switches.Effect(l, h.GetLevel()),
		CutOff: h.GetCutOff(), PollingOnly: l.Saved(reading.GetPollingOnly()), Rank: switches.Rank(h.GetLevel()),
		Faults: List(h.GetFaults(), func(judged *pb.JudgedSwitchFault) SwitchFault {
			f := SwitchFaultFrom(l, judged.GetFault())
			f.Level, f.Unlisted, f.MaskedBy = switches.FaultLevel(judged.GetLevel()), !judged.GetListed(), judged.GetMaskedBy()
			return f
		}),
	}
	if n.Stale == "" || n.Switches.Bad() { // no time is on record for going stale
		n.Switches.Since = stampTime(verdict.GetSince())
	}
	n.Policy.Problems = append(n.Policy.Problems, List(verdict.GetProblems(), ProblemFrom)...)
}

// switchPointer leads from a chip to the switches, if they bear on its jobs.
func (n *Node) switchPointer() []Advice {
	if n.Switches == nil || !n.Switches.Bad() {
		return nil
	}
	return []Advice{{n.Lang.T("For the node's switches:"), n.Command("why switches")}}
}

// NextForSwitches says what to do about the switches of a node that has them. There is always some advice.
func (n *Node) NextForSwitches() []Advice {
	l, s, list := n.Lang, n.Switches, n.serviceAdvice()
	if s.Bad() {
		list = append(list,
			Advice{Text: l.T("Have the ports above checked, at both ends. npuguard resets no switch, and the node is back as soon as its faults end.")},
			Advice{l.T("To see how the faults came and went:"), n.Command("history --kind switch")},
			Advice{l.T("For a hardware return, take the evidence:"), n.Command("bundle")})
	}
	if s.Unknown != "" && n.Stale == "" || s.PollingOnly != "" {
		list = append(list, n.doctor("See what the switches' library says"))
	}
	if s.State == Unknown {
		list = append(list, Advice{Text: l.T("A bad status in the ConfigMap stays until they can be read. If you know that it is over, delete the key SwitchInfoCfg.")})
	}
	if slices.ContainsFunc(s.Faults, func(f SwitchFault) bool { return f.Unlisted }) {
		list = append(list, Advice{Text: l.T("To give an unlisted code a level, add it to SwitchFaultCode.json.")})
	}
	if len(list) == 0 {
		return []Advice{{Text: l.T("Nothing.")}}
	}
	return list
}
