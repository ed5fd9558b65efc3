package core

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	Name        string
	Covers      []string // the evictees that it selects, as `namespace/name`
	Allowed     int      // how many disruptions it allows now
	UnreadyFree bool     // a pod that is not ready may go without using one up
}

// BudgetObstacle says what in the budgets keeps a pod from being evicted along with the others, if anything does.
// A dry run cannot tell: it uses nothing up, so each of two pods passes where only one may go.
func BudgetObstacle(t Tenant, evictees []Tenant, budgets []Budget) string {
	over := budgetsOver(t, budgets)
	if len(over) > 1 {
		return words.Save("the disruption budgets %s all select it, and Kubernetes evicts no such pod: change their selectors",
			strings.Join(pick.Each(over, func(b Budget) string { return b.Name }), ", "))
	}
	for _, b := range over {
		costs := func(t Tenant) bool { return b.judges(t) && (t.Ready || !b.UnreadyFree) }
		if needed := len(pick.All(evictees, costs)); costs(t) && needed > max(b.Allowed, 1) {
			return words.Save("the disruption budget %s allows %v, and freeing the group takes %d", b.Name, words.Lang{}.N(b.Allowed, "%d disruption", "%d disruptions", b.Allowed), needed)
		}
	}
	return ""
}

// GuardedFirst puts the pods that are under a budget before the others. If
// somebody else uses that budget up meanwhile, the fewest have then gone in vain.
func GuardedFirst(evictees []Tenant, budgets []Budget) []Tenant {
	guarded := func(t Tenant) bool { return len(budgetsOver(t, budgets)) > 0 }
	return append(pick.All(evictees, guarded), pick.All(evictees, func(t Tenant) bool { return !guarded(t) })...)
}

func budgetsOver(t Tenant, budgets []Budget) []Budget {
	return pick.All(budgets, func(b Budget) bool { return b.judges(t) })
}

func (b Budget) judges(t Tenant) bool { return !t.Pending && slices.Contains(b.Covers, t.Name) }
