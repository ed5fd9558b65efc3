package explain

import (
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

const shownPolicies = 4

// Policies says on how many nodes each policy is in force.
func Policies(p *term.Printer, uses []status.PolicyUse) {
	if len(uses) == 0 {
		return
	}
	shown := pick.Each(uses[:min(len(uses), shownPolicies)], func(u status.PolicyUse) string { return u.Hash + " on " + words.Count(u.Nodes, "node") })
	if more := len(uses) - shownPolicies; more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	p.Line(term.Bold.Text("Policy"), term.Plain.Text(" "+strings.Join(shown, ", ")))
}
