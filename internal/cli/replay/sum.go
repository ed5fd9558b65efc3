package replay

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Summary says what another policy would have changed on many nodes. Its JSON form is public, and its fields add up those of [Report].
type Summary struct {
	Nodes         int       `json:"nodes"` // those that are summed
	From          time.Time `json:"from,omitzero"`
	To            time.Time `json:"to,omitzero"`
	Events        uint64    `json:"events"`
	Same          bool      `json:"same"`
	PolicyChanges int       `json:"policyChanges"`
	AssumedPasses int       `json:"assumedPasses"`
	PutDown       uint64    `json:"putDownToJobs"`
	Change
	// Codes parts the totals. Affected has the nodes that differ. Both begin with the greatest change.
	Codes    []CodeChange `json:"codes"`
	Affected []NodeChange `json:"affected"`
	Lacks    []Lack       `json:"lacks"`
}

// Change is what the two policies did.
type Change struct {
	Recorded Tally `json:"recorded"`
	Replayed Tally `json:"replayed"`
}

// CodeChange is a code's part. The code is empty for what none caused, such as a person's isolation or a maintenance.
type CodeChange struct {
	Code string `json:"code"`
	Change
}

// NodeChange is a node's part.
type NodeChange struct {
	Node  string `json:"node"`
	Chips int    `json:"chips"` // how many differ
	Change
}

func (c *Change) add(other Change) {
	c.Recorded.add(other.Recorded)
	c.Replayed.add(other.Replayed)
}

// greaterFirst goes by chip-hours, and then by isolations.
func greaterFirst(a, b Change) int {
	hours := func(c Change) float64 { return math.Abs(c.Replayed.ChipHours - c.Recorded.ChipHours) }
	isolations := func(c Change) float64 { return math.Abs(float64(c.Replayed.Isolations - c.Recorded.Isolations)) }
	return cmp.Or(cmp.Compare(hours(b), hours(a)), cmp.Compare(isolations(b), isolations(a)), cmp.Compare(b.Recorded.ChipHours, a.Recorded.ChipHours))
}

// Sum replays every history under the policy. A node that does not replay exactly is named among
// the lacks and left out, as its recorded side would not be what happened.
func Sum(ctx context.Context, source *Source, policy *pb.Policy, progress func(done float64)) (Summary, error) {
	reports, err := runEach(ctx, source, policy, progress, func(r *Report) { r.Differences, r.JobErrors = nil, nil })
	if err != nil {
		return Summary{}, err
	}
	sum := Summary{Codes: []CodeChange{}, Affected: []NodeChange{}, Lacks: append([]Lack{}, source.Lacks...)}
	codes := map[npu.Code]Change{}
	for _, r := range reports {
		switch {
		case r.Exact:
			sum.add(r)
			addCodes(codes, r.codes)
		case r.unknown:
			sum.Lacks = append(sum.Lacks, Lack{Node: r.Node, Cause: TooNew, Text: "it has journal entries that this version does not know, and does not replay exactly: use the node's version"})
		default:
			sum.Lacks = append(sum.Lacks, Lack{Node: r.Node, Cause: Inexact, Text: "the recorded policy does not give the recorded decisions again, perhaps as another version made them"})
		}
	}
	for _, code := range slices.Sorted(maps.Keys(codes)) {
		if c := (CodeChange{Change: codes[code]}); c.Change != (Change{}) {
			if code != 0 {
				c.Code = code.String()
			}
			sum.Codes = append(sum.Codes, c)
		}
	}
	slices.SortStableFunc(sum.Codes, func(a, b CodeChange) int { return greaterFirst(a.Change, b.Change) })
	slices.SortStableFunc(sum.Affected, func(a, b NodeChange) int { return greaterFirst(a.Change, b.Change) })
	sortLacks(sum.Lacks)
	sum.Same = sum.Nodes > 0 && len(sum.Affected) == 0
	return sum, nil
}

func (s *Summary) add(r Report) {
	if s.Nodes++; s.From.IsZero() || !r.From.IsZero() && r.From.Before(s.From) {
		s.From = r.From
	}
	if r.To.After(s.To) {
		s.To = r.To
	}
	s.Events, s.PutDown = s.Events+r.Events, s.PutDown+r.PutDown
	s.PolicyChanges, s.AssumedPasses = s.PolicyChanges+r.PolicyChanges, s.AssumedPasses+r.AssumedPasses
	change := Change{r.Recorded, r.Replayed}
	if s.Change.add(change); !r.Same {
		s.Affected = append(s.Affected, NodeChange{r.Node, len(r.Chips), change})
	}
}

func addCodes(to, more map[npu.Code]Change) {
	for code, change := range more {
		change.add(to[code])
		to[code] = change
	}
}

// RunEach returns a report for each node, in order of name.
func RunEach(ctx context.Context, source *Source, policy *pb.Policy, progress func(done float64)) ([]Report, error) {
	return runEach(ctx, source, policy, progress, func(*Report) {})
}

// runEach lets trim free what is not needed of each recording's report, as soon as that is made.
func runEach(ctx context.Context, source *Source, policy *pb.Policy, progress func(float64), trim func(*Report)) (nodes []Report, _ error) {
	reports, done := make([]Report, source.Len()), 0
	var mu sync.Mutex
	if err := source.Each(ctx, func(i int, rec Recording) (err error) {
		reports[i], err = Run(ctx, rec, policy, func(float64) {})
		trim(&reports[i])
		mu.Lock()
		defer mu.Unlock()
		done++
		progress(float64(done) / float64(len(reports)))
		return err
	}); err != nil {
		return nil, err
	}
	for _, r := range reports {
		if last := len(nodes) - 1; last >= 0 && nodes[last].Node == r.Node {
			nodes[last].extend(r)
		} else {
			nodes = append(nodes, r)
		}
	}
	return nodes, nil
}

// extend adds a later stretch of the same node.
func (r *Report) extend(later Report) {
	r.From, r.To = cmp.Or(r.From, later.From), cmp.Or(later.To, r.To)
	r.Same, r.Exact, r.unknown = r.Same && later.Same, r.Exact && later.Exact, r.unknown || later.unknown
	r.Events, r.Confirmed, r.PolicyChanges = r.Events+later.Events, r.Confirmed+later.Confirmed, r.PolicyChanges+later.PolicyChanges
	r.Synthesised, r.AssumedPasses, r.PutDown = r.Synthesised+later.Synthesised, r.AssumedPasses+later.AssumedPasses, r.PutDown+later.PutDown
	r.Recorded.add(later.Recorded)
	r.Replayed.add(later.Replayed)
	addCodes(r.codes, later.codes)

	listed := min(len(later.Differences), MaxDifferences-len(r.Differences))
	r.Differences, r.Omitted = append(r.Differences, later.Differences[:listed]...), r.Omitted+later.Omitted+len(later.Differences)-listed
	r.JobErrors = append(r.JobErrors, later.JobErrors[:min(len(later.JobErrors), MaxDifferences-len(r.JobErrors))]...)

	differing := pick.Each(slices.Concat(r.Chips, later.Chips), func(c ChipReport) npu.ChipID { return c.Chip })
	for _, c := range later.all {
		i, found := pick.Search(r.all, func(c ChipReport) npu.ChipID { return c.Chip }, c.Chip)
		if !found {
			r.all = slices.Insert(r.all, i, ChipReport{Chip: c.Chip})
		}
		r.all[i].Name = c.Name
		r.all[i].Recorded.add(c.Recorded)
		r.all[i].Replayed.add(c.Replayed)
	}
	r.Chips = append([]ChipReport{}, pick.All(r.all, func(c ChipReport) bool { return slices.Contains(differing, c.Chip) })...)
}
