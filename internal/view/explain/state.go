package explain

import (
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// state is a state's word, in its colour.
func state(p *term.Printer, s status.State) term.Cell {
	word := s.Words(p.Lang)
	switch s {
	case status.Healthy:
		return term.Good.Text(word)
	case status.Resetting, status.Checking, status.Held, status.InMaintenance:
		return term.Busy.Text(word)
	case status.Blind, status.Withheld, status.Draining, status.Degraded:
		return term.Warn.Text(word)
	case status.Isolated, status.Absent, status.Unhealthy, status.Unknown:
	}
	return term.Bad.Text(word)
}

// seen is [state] on one node, where only a healthy chip becomes unknown.
func seen(p *term.Printer, s status.State) term.Cell {
	if s == status.Unknown {
		return term.Warn.Text(p.T("last seen healthy"))
	}
	return state(p, s)
}
