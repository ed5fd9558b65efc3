package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Code is all that the configuration says of a fault code. Its JSON form is public.
type Code struct {
	Code        string   `json:"code"`
	Known       bool     `json:"known"` // it has words, a level or a rule
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Advice      []string `json:"advice,omitempty"`
	Listed      bool     `json:"listed"` // in the code table
	// Level is absent if there is no table. An unlisted code has it unless the driver calls the fault minor: then it has MinorLevel.
	Level      status.Level `json:"level,omitzero"`
	MinorLevel status.Level `json:"minorLevel,omitzero"`
	Frequency  *CodeRule    `json:"frequency,omitempty"`
	Duration   *CodeRule    `json:"duration,omitempty"`
	Switch     *SwitchCode  `json:"switch,omitempty"` // set for the code of a switch fault
}

// CodeRule is a rule, and the way back from it.
type CodeRule struct {
	Level               status.Level `json:"level"`
	Times               uint32       `json:"times,omitzero"`
	WindowSeconds       uint32       `json:"windowSeconds,omitzero"`
	FaultTimeoutSeconds uint32       `json:"faultTimeoutSeconds,omitzero"`
	QuietSeconds        *uint32      `json:"quietSeconds,omitempty"` // that release the chip; nil if only a person can
	ProbationSeconds    uint32       `json:"probationSeconds,omitzero"`
	ReleaseBackoff      float64      `json:"releaseBackoff,omitzero"`
	MaxReleases         uint32       `json:"maxReleases,omitzero"`
}

// Words is what a book of fault codes says of one.
type Words struct {
	Title, Description string
	Advice             []string
}

// Describe looks a code up. Its words, and any part of the policy, may be missing.
func Describe(l words.Lang, code npu.Code, entry *Words, policy *pb.Policy) Code {
	w := cmp.Or(entry, &Words{})
	ownTitle, ownAdvice := l.Own(code)
	c := Code{Code: code.String(), Title: cmp.Or(w.Title, ownTitle), Description: w.Description, Advice: w.Advice}
	if len(c.Advice) == 0 && ownAdvice != "" {
		c.Advice = []string{ownAdvice}
	}
	if table := policy.GetTable(); table != nil {
		row := pick.First(table.GetEntries(), func(e *pb.CodeTable_Entry) bool { return e.GetCode() == uint64(code) })
		c.Listed, c.Level = row != nil, status.Of(code.Level(row, pb.Severity_SEVERITY_MAJOR))
		if minor := code.Level(row, pb.Severity_SEVERITY_MINOR); minor != c.Level.Value {
			c.MinorLevel = status.Of(minor)
		}
	}
	for _, r := range policy.GetRules().GetFrequency() {
		if !slices.Contains(r.GetCodes(), uint64(code)) {
			continue
		}
		c.Frequency = &CodeRule{
			Level: status.Of(r.GetLevel()), Times: r.GetTimes(), WindowSeconds: r.GetWindowSeconds(),
			ProbationSeconds: r.GetProbationSeconds(), ReleaseBackoff: r.GetReleaseBackoff(), MaxReleases: r.GetMaxReleases(),
		}
		if r.GetReleaseSeconds() > 0 {
			c.Frequency.QuietSeconds = new(r.GetReleaseSeconds())
		}
	}
	for _, r := range policy.GetRules().GetDuration() {
		if slices.Contains(r.GetCodes(), uint64(code)) {
			c.Duration = &CodeRule{Level: status.Of(r.GetLevel()), FaultTimeoutSeconds: r.GetFaultTimeoutSeconds(), QuietSeconds: new(r.GetRecoverTimeoutSeconds())}
		}
	}
	c.Known = c.Title != "" || entry != nil || c.Listed || c.Frequency != nil || c.Duration != nil
	return c
}

// Codes shows each in a paragraph.
func Codes(p *term.Printer, codes []Code) {
	for i, c := range codes {
		if i > 0 {
			p.Paragraph()
		}
		about(p, term.Bold.Text(c.Code), cmp.Or(c.Title, p.T("there are no words for this code")))
		if p.Label(p.T("Means")); c.Description != "" && strings.TrimRight(c.Description, ".。") != c.Title {
			p.Linef("%s", c.Description)
		}
		p.Label(p.T("Advice"))
		for _, line := range c.Advice {
			p.Linef("%s", line)
		}
		if c.Switch != nil {
			switchCode(p, c.Switch, c.Listed)
		}
		if c.Level.Value == pb.Level_LEVEL_UNSPECIFIED {
			continue
		}
		switch p.Label(p.T("Level")); {
		case c.Listed:
			p.Linef("%s", c.Level)
		case c.MinorLevel.Value == pb.Level_LEVEL_UNSPECIFIED:
			p.Say("%s, as the table does not list it", c.Level)
		default:
			p.Say("%s, as the table does not list it; %s if the driver calls the fault minor", c.Level, c.MinorLevel)
		}
		if p.Label(p.T("Rules")); c.Frequency == nil && c.Duration == nil {
			p.Say("none")
		}
		codeRule(p, c.Frequency)
		codeRule(p, c.Duration)
	}
}

func codeRule(p *term.Printer, r *CodeRule) {
	if r == nil {
		return
	}
	back := p.T("only a person releases it")
	if r.QuietSeconds != nil {
		back = p.F("it is released after %s without the fault", p.Seconds(*r.QuietSeconds))
	}
	p.Say("%s; %s", rule(p, status.Rule{Level: r.Level, Times: r.Times, WindowSeconds: r.WindowSeconds, FaultTimeoutSeconds: r.FaultTimeoutSeconds}), back)
	if r.ProbationSeconds > 0 {
		p.Say("  for %s after such a release, once is enough", p.Seconds(r.ProbationSeconds))
	}
	if r.ReleaseBackoff > 1 {
		p.Say("  each relapse within 30 days multiplies the wait by %g", r.ReleaseBackoff)
	}
	if r.MaxReleases > 0 {
		p.Linef("  %s", p.N(int(r.MaxReleases), "after %d such release in 30 days, the next escalation is for good",
			"after %d such releases in 30 days, the next escalation is for good", r.MaxReleases))
	}
}
