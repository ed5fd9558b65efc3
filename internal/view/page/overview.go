package page

import (
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
)

// With these an answer does not grow with the fleet.
const (
	pageSize    = 50 // nodes
	maxMass     = 3
	maxPolicies = 12
)

// overview is the fleet as the page draws it: all of its totals, and one page of the nodes that a filter finds.
type overview struct {
	Time      time.Time               `json:"time"`
	Nodes     map[status.Standing]int `json:"nodes"`
	Chips     map[status.State]int    `json:"chips"`
	Pause     *status.Pause           `json:"pause,omitempty"`
	Brake     *status.Brake           `json:"brake,omitempty"`
	Resetting int                     `json:"resetting"` // nodes
	Mass      []status.Mass           `json:"massIsolations"`
	MoreMass  int                     `json:"moreMass"`

	Policies     []status.PolicyUse `json:"policies"`
	MorePolicies int                `json:"morePolicies"`

	Filter   string         `json:"filter"`            // the one that this answers
	Refusal  string         `json:"refusal,omitempty"` // what is wrong with it; the totals hold all the same
	Found    int            `json:"found"`
	Needy    int            `json:"needy"` // those of them that need attention, which come first
	From     int            `json:"from"`  // those of them that come before Rows
	PageSize int            `json:"pageSize"`
	Rows     []status.Match `json:"rows"`
}

func newOverview(l words.Lang, f status.Fleet, query url.Values) overview {
	mass, policies := min(len(f.Mass), maxMass), min(len(f.Policies), maxPolicies)
	o := overview{
		Time: f.Time, Nodes: f.Nodes, Chips: f.Chips, Pause: f.Pause, Brake: f.Brake, Resetting: len(f.Resetting), Mass: f.Mass[:mass], MoreMass: len(f.Mass) - mass,
		Policies: f.Policies[:policies], MorePolicies: len(f.Policies) - policies,
		Filter: words.Clip(query.Get("q"), status.MaxSearch), PageSize: pageSize, Rows: []status.Match{},
	}
	found, err := status.Search(slices.Concat(f.Attention, f.Others), inEnglish(l, query.Get("q")))
	if err != nil {
		o.Refusal = l.Saved(err.Error())
	}
	for _, m := range found {
		if o.Found++; m.NeedsAttention() {
			o.Needy++
		}
	}
	// An address outlives the list that it was made for, so one that leads past the end gets the last page.
	from, _ := strconv.Atoi(query.Get("from")) // what is no number is the start
	o.From = max(min(from, o.Found-1), 0) / pageSize * pageSize
	o.Rows = append(o.Rows, found[o.From:min(o.From+pageSize, o.Found)]...)
	return o
}

// reworded puts the overview into the reader's language. Only its rows are worded again, so the cost does not grow with the fleet.
func (o overview) reworded(l words.Lang, sight nodelink.Sight) overview {
	if l.Tag == "" {
		return o
	}
	rows := map[string]*status.Match{}
	for i, row := range o.Rows {
		rows[row.Node] = &o.Rows[i]
	}
	part := sight.Part(l, func(node string) bool { return rows[node] != nil })
	for _, m := range slices.Concat(part.Attention, part.Others) {
		if row := rows[m.Node]; row != nil {
			row.Member = m
		}
	}
	o.Pause = part.Pause
	return o
}
