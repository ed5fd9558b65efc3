package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// Chips seldom break together, so this many isolations by one code, this close, point to a job or a driver.
const (
	massChips  = 4
	massWindow = 30 * time.Second
)

// Isolation is one code's hold on one chip.
type Isolation struct {
	Node  string     `json:"node"`
	Chip  npu.ChipID `json:"chip"`
	Name  string     `json:"name"`
	ID    string     `json:"isolationId"`
	Code  string     `json:"code"` // only ever hexadecimal digits
	Began time.Time  `json:"began"`
	// Stays is true if a person or another code isolates the chip as well.
	Stays bool `json:"stays"`
}

// Mass is one code's isolations that came in bursts, and still stand.
type Mass struct {
	Code  string    `json:"code"`
	Chips int       `json:"chips"`
	Nodes int       `json:"nodes"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Isolations lists what codes, and not people, have isolated. Through a hub the times are by the hub's clock, so that nodes can be compared.
func (n *Node) Isolations() (list []Isolation) {
	var ahead time.Duration
	if n.Hub != nil {
		ahead = time.Duration(n.Hub.ClockAhead) * time.Second
	}
	for _, c := range n.Chips {
		began := map[npu.Code]time.Time{} // under 0, the reasons that have no code
		for _, r := range c.Reasons {
			code, _ := npu.ParseCode(r.Code)
			if old, twice := began[code]; r.Isolates() && (!twice || r.began().Before(old)) {
				began[code] = r.began()
			}
		}
		for code, at := range began {
			if code != 0 {
				list = append(list, Isolation{n.Node, c.ID, c.Name, c.IsolationID, code.String(), at.Add(-ahead), len(began) > 1})
			}
		}
	}
	slices.SortFunc(list, func(a, b Isolation) int { return cmp.Or(cmp.Compare(a.Chip, b.Chip), cmp.Compare(a.Code, b.Code)) })
	return list
}

// began does not go by Time where it can help it, since a relapse moves that.
func (r Reason) began() time.Time {
	if len(r.Occurrences) == 0 {
		return r.Time
	}
	at := r.Occurrences[len(r.Occurrences)-1]
	if r.Rule != nil {
		at = at.Add(time.Duration(r.Rule.FaultTimeoutSeconds) * time.Second)
	}
	return at
}

// FindMass counts, for each code, the isolations that share a window of 30 s with enough others. The largest comes first.
func FindMass(all []Isolation) []Mass {
	byCode := map[string][]Isolation{}
	for _, i := range all {
		byCode[i.Code] = append(byCode[i.Code], i)
	}
	found := []Mass{}
	for code, list := range byCode {
		slices.SortFunc(list, func(a, b Isolation) int { return a.Began.Compare(b.Began) })
		var burst []Isolation
		for from, taken := 0, 0; from+massChips <= len(list); from++ {
			if to := from + massChips; list[to-1].Began.Sub(list[from].Began) <= massWindow {
				burst, taken = append(burst, list[max(from, taken):to]...), to
			}
		}
		if len(burst) > 0 {
			found = append(found, Mass{code, len(burst), CountNodes(burst), burst[0].Began, burst[len(burst)-1].Began})
		}
	}
	slices.SortFunc(found, func(a, b Mass) int { return cmp.Or(cmp.Compare(b.Chips, a.Chips), cmp.Compare(a.Code, b.Code)) })
	return found
}

// CountNodes returns on how many nodes the isolations are.
func CountNodes(list []Isolation) int {
	return len(pick.Ascending(List(list, func(i Isolation) string { return i.Node })))
}
