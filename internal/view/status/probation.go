package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Probation is how a frequency rule treats a chip that it has released, and does not hold now. It has Until, ReleasesLeft or both.
type Probation struct {
	Code         string    `json:"code"`
	Until        time.Time `json:"until,omitzero"`         // up to then one occurrence escalates again; never in the past
	ReleasesLeft *uint32   `json:"releasesLeft,omitempty"` // automatic ones; nil if the rule sets no limit
	Text         string    `json:"text,omitempty"`         // ReleasesLeft in words
}

// Relapse is what a chip's earlier releases mean for a reason.
type Relapse struct {
	Count        uint32  `json:"count"`                  // escalations in a row that each came within 30 days of a release
	OnProbation  bool    `json:"onProbation,omitzero"`   // so one occurrence was enough
	ForGood      bool    `json:"forGood,omitzero"`       // the chip had used its last release
	ReleasesLeft *uint32 `json:"releasesLeft,omitempty"` // automatic ones, this reason's included; nil if the rule sets no limit
	// Texts say why the wait is longer than the rule's, and how many releases are left.
	Texts []string `json:"texts,omitempty"`
}

// OnProbation reports whether one occurrence of some code would escalate the chip.
func (c *Chip) OnProbation() bool { return !c.ProbationEnds().IsZero() }

// ProbationEnds returns until when that is so; zero if it is not.
func (c *Chip) ProbationEnds() (last time.Time) {
	for _, p := range c.Probation {
		if p.Until.After(last) {
			last = p.Until
		}
	}
	return last
}

// ReleasesLeft returns the fewest automatic releases that a rule still allows the chip, and whether any rule counts them.
func (c *Chip) ReleasesLeft() (fewest uint32, limited bool) {
	take := func(left *uint32) {
		if left != nil && (!limited || *left < fewest) {
			fewest, limited = *left, true
		}
	}
	for _, p := range c.Probation {
		take(p.ReleasesLeft)
	}
	for _, r := range c.Reasons {
		if r.Relapse != nil {
			take(r.Relapse.ReleasesLeft)
		}
	}
	return fewest, limited
}

func (b chipBuilder) probation(h *pb.ChipHealth) (list []Probation) {
	for _, cause := range h.GetLife().GetCauses() {
		same := func(r *pb.Reason) bool { return r.GetCode() == cause.GetCode() && r.GetKind() == cause.GetKind() }
		if cause.GetKind() != pb.ReasonKind_REASON_KIND_FREQUENCY || slices.ContainsFunc(h.GetReasons(), same) {
			continue
		}
		p := Probation{Code: codeText(cause.GetCode()), Until: b.node.ahead(stamp.Millis(cause.GetProbationUntilMs()))}
		p.ReleasesLeft, p.Text = releasesLeft(b.node.Lang, ruleFor(b.policy.GetRules().GetFrequency(), cause.GetCode()), cause.GetAutomaticReleases())
		if !p.Until.IsZero() || p.ReleasesLeft != nil {
			list = append(list, p)
		}
	}
	return list
}

func releasesLeft(l words.Lang, rule *pb.FrequencyRule, used uint32) (left *uint32, text string) {
	limit := rule.GetMaxReleases()
	switch {
	case limit == 0:
		return nil, ""
	case used >= limit:
		return new(uint32(0)), l.F("no automatic release is left, of %d in 30 days", limit)
	}
	return new(limit - used), l.F("%s left, of %d in 30 days", answer.Releases(l, limit-used), limit)
}

// relapseFrom returns nil if the chip has no past with the rule, and that sets no limit.
func relapseFrom(l words.Lang, r *pb.Reason, rule *pb.FrequencyRule) *Relapse {
	past := r.GetPast()
	if past == nil && rule.GetMaxReleases() == 0 {
		return nil
	}
	out := &Relapse{Count: past.GetRelapses(), OnProbation: past.GetOnProbation(), ForGood: r.GetForGood()}
	if own := cmp.Or(rule.GetReleaseSeconds(), r.GetReleaseAfterSeconds()); r.GetReleaseAfterSeconds() > own {
		out.Texts = append(out.Texts, l.F("the wait is %s and not %s, after %s: each multiplies it by %g, up to 30 days",
			l.Seconds(r.GetReleaseAfterSeconds()), l.Seconds(own), l.N(int(out.Count), "%d relapse", "%d relapses", out.Count), rule.GetReleaseBackoff()))
	}
	var text string
	if out.ReleasesLeft, text = releasesLeft(l, rule, past.GetAutomaticReleases()); text != "" {
		out.Texts = append(out.Texts, text)
	}
	return out
}
