package tune

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// Report is what a search found. Its JSON form is public.
type Report struct {
	Nodes int       `json:"nodes"`
	From  time.Time `json:"from,omitzero"`
	Split time.Time `json:"split,omitzero"` // where the earlier part ends
	To    time.Time `json:"to,omitzero"`
	Price float64   `json:"faultPrice"`
	Tried int       `json:"candidates"` // of all codes together
	// Codes is in the order of the search. The figures of each take in the changes to those before it.
	Codes    []CodeReport `json:"codes"`
	InForce  Parts        `json:"inForce"`
	Proposed *Parts       `json:"proposed,omitempty"`
	Policy   string       `json:"policy,omitempty"` // the faultCustomization.json to adopt, if the proposal gains in the later part too
	FromFile bool         `json:"fromFile"`         // the rules in force are a file's, and not the recorded ones
	// BlindHours is for how long the recorded frequency rules kept chips out.
	BlindHours float64       `json:"blindChipHours"`
	NoUsage    []string      `json:"nodesWithoutUsage"`
	OtherRules []string      `json:"nodesWithOtherRules"`
	Lacks      []replay.Lack `json:"lacks"`
}

// laterGain is what the proposal saves in the part that it did not see, in chip-hours.
func (r Report) laterGain() float64 { return r.InForce.Later.Total - r.Proposed.Later.Total }

// Parts is the fleet's cost in the part that the choice was made on, and in the part that it did not see.
type Parts struct {
	Earlier Cost `json:"earlier"`
	Later   Cost `json:"later"`
}

func (p Parts) priced(price float64) Parts {
	return Parts{p.Earlier.priced(price), p.Later.priced(price)}
}

// Verdict says what became of a code's rule.
type Verdict string

// The verdicts.
const (
	Changed Verdict = "changed"
	Best    Verdict = "best"         // no candidate did better
	Chance  Verdict = "chance"       // some did, perhaps by luck
	TooFew  Verdict = "tooFew"       // it was not searched, for want of faults
	Mild    Verdict = "keepsNoneOut" // it was not searched, as its rule keeps no chip out
)

// CodeReport is the trade-off for one code.
type CodeReport struct {
	Code    string  `json:"code"`
	Faults  int     `json:"faults"` // that counted, in the earlier part
	Verdict Verdict `json:"verdict"`
	Rules   []Row   `json:"rules"` // from the fewest chip-hours to the most
}

// Row is one candidate. With no Times it is no rule, and with no Release only a person releases.
type Row struct {
	Times    uint32 `json:"times"`
	Window   uint32 `json:"windowSeconds"`
	Release  uint32 `json:"releaseSeconds"`
	InForce  bool   `json:"inForce"`
	Proposed bool   `json:"proposed"`
	Parts
}

// looser reports whether the rule could have a chip in service that the other keeps out.
func (r Row) looser(than Row) bool {
	sooner := r.Release > 0 && (than.Release == 0 || r.Release < than.Release)
	return than.Times > 0 && (r.Times == 0 || r.Times > than.Times || r.Times > 1 && r.Window < than.Window || sooner)
}

func rowOf(r rule, costs Parts, inForce, proposed bool) Row {
	return Row{r.Times, r.Window, r.Release, inForce, proposed, costs}
}

// tradeOff returns the candidates to show, the rule in force first: the choice, the cheapest, and a few from end
// to end of those that no other beats in both hours and faults.
func tradeOff(outcomes []outcome, chosen int) []int {
	const steps = 4
	faults := func(i int) float64 { return outcomes[i].change.Faults + outcomes[i].change.Unseen }
	order, cheapest := make([]int, len(outcomes)), 0
	for i, o := range outcomes {
		if order[i] = i; o.gain() > outcomes[cheapest].gain() {
			cheapest = i
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(outcomes[a].change.hours(), outcomes[b].change.hours()), cmp.Compare(faults(a), faults(b)))
	})
	front := []int{order[0]}
	for _, i := range order {
		if faults(i) < faults(front[len(front)-1]) {
			front = append(front, i)
		}
	}
	shown := []int{0, chosen, cheapest}
	for step := range steps + 1 {
		shown = append(shown, front[step*(len(front)-1)/steps])
	}
	return pick.Distinct(shown)
}
