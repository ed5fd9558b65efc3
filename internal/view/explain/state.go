package explain

import (
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// state is a state's word, in its colour.
func state(p *term.Printer, s status.State) term.Cell {
	switch s {
	case status.Healthy:
		return term.Good.Text(p.T("healthy"))
	case status.Resetting:
		return term.Busy.Text(p.T("resetting"))
	case status.Checking:
		return term.Busy.Text(p.T("checking"))
	case status.Held:
		return term.Busy.Text(p.T("held"))
	case status.InMaintenance:
		return term.Busy.Text(p.T("maintenance"))
	case status.Blind:
		return term.Warn.Text(p.T("unreadable"))
	case status.Withheld:
		return term.Warn.Text(p.T("withheld"))
	case status.Draining:
		return term.Warn.Text(p.T("draining"))
	case status.Degraded:
		return term.Warn.Text(p.T("degraded"))
	case status.Isolated:
		return term.Bad.Text(p.T("isolated"))
	case status.Absent:
		return term.Bad.Text(p.T("absent"))
	case status.Unhealthy:
		return term.Bad.Text(p.T("unhealthy"))
	case status.Unknown:
		return term.Bad.Text(p.T("unknown"))
	}
	return term.Bad.Text(string(s))
}

// seen is [state] on one node, where only a healthy chip becomes unknown.
func seen(p *term.Printer, s status.State) term.Cell {
	if s == status.Unknown {
		return term.Warn.Text(p.T("last seen healthy"))
	}
	return state(p, s)
}
