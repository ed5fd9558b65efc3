package explain

import (
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// digestNotices is for a node that was read from its ConfigMap.
func digestNotices(p *term.Printer, n *status.Node) {
	d := n.Digest
	switch {
	case d == nil:
		return
	case d.Stale:
		p.Stress(term.Bad, "{STALE: %s has stopped writing its ConfigMap}. This is what it wrote %s.", n.Node, p.Relative(d.Written, n.Time))
	case n.Stale != "":
		p.Stress(term.Bad, "{STALE}: %s.", n.Stale)
	}
	if d.Lacks != "" {
		p.Stress(term.Warn, `{The ConfigMap had no room for %s}: "npuguard why" on the node has all.`, d.Lacks)
	}
}
