package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A code list gives no severities. The chip's health is that of its worst alarm, so it stands in until an event tells.

func (l Look) worst() pb.Severity { return pb.Worse(l.Health, pb.Severity_SEVERITY_HINT) }

// assess gives a severity to a fault that a look has found.
func (f *fault) assess(code npu.Code, look Look) {
	switch {
	case code == npu.CodeDropped:
		f.severity = pb.Severity_SEVERITY_CRITICAL
	case f.severity != pb.Severity_SEVERITY_UNSPECIFIED && !f.guessed:
	case code == npu.CodeLinkDown && !slices.Contains(look.Codes, code):
		f.severity = pb.Severity_SEVERITY_MAJOR // the health says nothing of it
	default:
		f.severity, f.guessed = look.worst(), true
	}
}

// reassess keeps the guesses true to the health. None can be worse than it, and
// they are raised to it if no fault, present or just ended, accounts for it.
func (c *chip) reassess(look Look) {
	explained := false
	for _, f := range c.faults {
		explained = explained || f.severity.Compare(look.worst()) >= 0
	}
	for _, code := range look.Codes {
		if f := c.faults[code]; c.has(code) && f.guessed && (f.severity.Compare(look.worst()) > 0 || !explained) {
			f.severity, c.owesReading = look.worst(), true
		}
	}
}
