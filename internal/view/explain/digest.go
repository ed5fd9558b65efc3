package explain

import (
	"github.com/npuguard/npuguard/internal/model/words"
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
		p.Line(term.Bad.Textf("STALE: %s has stopped writing its ConfigMap", n.Node), term.Plain.Textf(". This is what it wrote %s.", words.Relative(d.Written, n.Time)))
	case n.Stale != "":
		p.Line(term.Bad.Text("STALE"), term.Plain.Text(": "+n.Stale+"."))
	}
	if d.Lacks != "" {
		p.Line(term.Warn.Text("The ConfigMap had no room for "+d.Lacks), term.Plain.Text(`: "npuguard why" on the node has all.`))
	}
}
