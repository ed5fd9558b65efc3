// Package tune looks in a fleet's past for better frequency rules.
//
// The upgrader's core reads each history once, and tells which faults count and which would fail a job. Candidates
// are tried on the earlier part of that, one code at a time. The later part only shows how the choice fared.
package tune

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

const (
	// DefaultPrice is a job on 64 chips that loses an hour.
	DefaultPrice = 64
	// MaxPrice keeps every sum finite.
	MaxPrice = 1e9
	// fewestFaults is how many faults of a code the earlier part must hold for its rule to be searched.
	fewestFaults = 20
)

// Options is what the user says.
type Options struct {
	Price float64 // of a fault that meets a job, in chip-hours
	// File is the faultCustomization.json to start from. If it is nil, the rules that most nodes last had are.
	File     *configfile.Source
	Progress func(done float64)
}

// Run reads the histories, and searches them.
func Run(ctx context.Context, source *replay.Source, o Options) (Report, error) {
	var (
		nodes    = make([]*node, source.Len())
		mu       sync.Mutex
		distinct []*pb.Rules // so that a fleet holds one copy of each
		read     float64
	)
	if err := source.Each(ctx, func(i int, rec replay.Recording) error {
		n, err := readNode(ctx, rec)
		if n == nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if same := pick.First(distinct, func(r *pb.Rules) bool { return proto.Equal(r, n.rules) }); same != nil {
			n.rules = same
		} else if n.rules != nil {
			distinct = append(distinct, n.rules)
		}
		nodes[i], read = n, read+1
		o.Progress(read / float64(len(nodes)) / 2)
		return nil
	}); err != nil {
		return Report{}, err
	}
	report, err := search(ctx, pick.All(nodes, func(n *node) bool { return n != nil }), o)
	report.Lacks = append([]replay.Lack{}, source.Lacks...)
	return report, err
}

func search(ctx context.Context, nodes []*node, o Options) (Report, error) {
	report := Report{Price: o.Price, Codes: []CodeReport{}, NoUsage: []string{}, OtherRules: []string{}, FromFile: o.File != nil}
	if len(nodes) == 0 {
		return report, nil
	}
	file, rules, err := report.start(nodes, o.File)
	if err != nil {
		return report, err
	}
	inForce, mild := planOf(rules)
	earlier, later := divide(nodes, inForce)
	report.From, report.Split, report.To = time.Unix(earlier.from, 0).UTC(), time.Unix(earlier.to, 0).UTC(), time.Unix(later.to, 0).UTC()
	report.BlindHours = blindHours(nodes)

	codes := tally(nodes, earlier)
	lists := map[npu.Code][]rule{}
	for _, c := range codes {
		if c.faults >= fewestFaults && !mild[c.code] {
			lists[c.code] = candidates(inForce[c.code])
			report.Tried += len(lists[c.code]) - 1
		}
	}
	chosen, changes := maps.Clone(inForce), map[npu.Code]policy.Change{}
	costs := Parts{earlier.cost(nodes, inForce, quick), later.cost(nodes, inForce, quick)}
	report.InForce = costs.priced(o.Price)
	for i, c := range codes {
		o.Progress(0.5 + float64(i)/float64(len(codes))/2)
		entry, list := CodeReport{Code: c.code.String(), Faults: c.faults, Verdict: TooFew, Rules: []Row{}}, lists[c.code]
		if mild[c.code] {
			entry.Verdict = Mild
		}
		if list == nil {
			report.Codes = append(report.Codes, entry)
			continue
		}
		outcomes, err := earlier.try(ctx, nodes, chosen, c.code, list, o.Price)
		if err != nil {
			return report, err
		}
		var best int
		best, entry.Verdict = choose(outcomes, report.Tried, o.Price)

		// The choice is made, and only now is the later part looked at.
		shown := tradeOff(outcomes, best)
		afterwards, err := later.try(ctx, nodes, chosen, c.code, pick.Each(shown, func(i int) rule { return list[i] }), o.Price)
		if err != nil {
			return report, err
		}
		before := costs
		for at, i := range shown {
			with := Parts{before.Earlier.plus(outcomes[i].change, 1), before.Later.plus(afterwards[at].change, 1)}
			entry.Rules = append(entry.Rules, rowOf(list[i], with.priced(o.Price), i == 0, i == best && i > 0))
			if i == best && i > 0 {
				costs, chosen[c.code], changes[c.code] = with, list[i], list[i].Change
			}
		}
		slices.SortStableFunc(entry.Rules, func(a, b Row) int { return cmp.Compare(a.Earlier.hours(), b.Earlier.hours()) })
		report.Codes = append(report.Codes, entry)
	}
	if len(changes) == 0 {
		return report, nil
	}
	report.InForce.Later = later.cost(nodes, inForce, byCore).priced(o.Price)
	report.Proposed = new(Parts{costs.Earlier, later.cost(nodes, chosen, byCore)}.priced(o.Price))
	if report.laterGain() <= 0 {
		return report, ctx.Err() // with no file, which a script would adopt
	}
	text, err := policy.Amend(file, changes)
	report.Policy = string(text)
	return report, cmp.Or(err, ctx.Err())
}

// choose returns the candidate that gains most of those whose gain is sure, or else 0, the rule in force.
func choose(outcomes []outcome, tried int, price float64) (best int, verdict Verdict) {
	const least = 1e-6 // chip-hours; less is rounding
	verdict = Best
	for i, o := range outcomes {
		switch {
		case o.gain() <= outcomes[best].gain()+least:
		case o.sure(tried, price):
			best, verdict = i, Changed
		case verdict == Best:
			verdict = Chance
		}
	}
	return best, verdict
}

// start notes which nodes are unlike the rest, and returns the rules in force and their file.
func (r *Report) start(nodes []*node, file *configfile.Source) (configfile.Source, *pb.Rules, error) {
	last, votes := map[string]*pb.Rules{}, map[*pb.Rules]int{}
	for _, n := range nodes {
		if last[n.name] = n.rules; n.assumed {
			r.NoUsage = append(r.NoUsage, n.name)
		}
	}
	names := slices.Sorted(maps.Keys(last))
	r.Nodes, r.NoUsage = len(names), slices.Compact(r.NoUsage)
	var rules *pb.Rules
	for _, name := range names {
		if votes[last[name]]++; votes[last[name]] > votes[rules] {
			rules = last[name]
		}
	}
	if file == nil {
		files, err := policy.Files(&pb.Policy{Rules: rules})
		if err != nil {
			return configfile.Source{}, nil, err
		}
		file = &configfile.Source{Name: configfile.RulesName, Data: files[configfile.RulesName]}
	} else {
		rules, _ = policy.CompileRules(*file, nil, nil)
	}
	r.OtherRules = append(r.OtherRules, pick.All(names, func(name string) bool {
		return !proto.Equal(cmp.Or(last[name], &pb.Rules{}), cmp.Or(rules, &pb.Rules{}))
	})...)
	return *file, rules, nil
}

// planOf also returns the codes whose rules keep no chip out. Those serve some other end, and are left alone.
func planOf(rules *pb.Rules) (p plan, mild map[npu.Code]bool) {
	p, mild = plan{}, map[npu.Code]bool{}
	for _, r := range rules.GetFrequency() {
		for _, code := range pick.As[npu.Code](r.GetCodes()) {
			if mild[code] = !core.KeepsOut(code, r.GetLevel()); !mild[code] {
				p[code] = ruleOf(r)
			}
		}
	}
	return p, mild
}

// divide cuts the history where two thirds of the nodes' time have passed, so that one node with a long past does not move the cut far.
func divide(nodes []*node, inForce plan) (earlier, later part) {
	whole := span{nodes[0].epoch + nodes[0].from, nodes[0].epoch + nodes[0].to}
	for _, n := range nodes {
		whole = span{min(whole.from, n.epoch+n.from), max(whole.to, n.epoch+n.to)}
	}
	passed := func(t int64) (sum int64) {
		for _, n := range nodes {
			sum += max(min(t-n.epoch, n.to)-n.from, 0)
		}
		return sum
	}
	cut := whole.from + int64(sort.Search(int(whole.to-whole.from), func(i int) bool { return 3*passed(whole.from+int64(i)) >= 2*passed(whole.to) }))
	earlier = part{span: span{whole.from, cut}, inForce: inForce}
	var faults, hours float64
	for _, n := range nodes {
		s, some := earlier.of(n)
		for _, c := range n.chips {
			if _, served := coverOf(slices.Concat(c.out, c.blind)).hours(s.from, s.to); some {
				faults, hours = faults+float64(upTo(c.met, s.to-1)), hours+served
			}
		}
	}
	earlier.rate = faults / max(hours, 1)
	return earlier, part{span{cut, whole.to}, inForce, earlier.rate}
}

func blindHours(nodes []*node) (hours float64) {
	for _, n := range nodes {
		for _, c := range n.chips {
			for _, s := range c.blind {
				hours += float64(min(s.to, n.to)-s.from) / hour
			}
		}
	}
	return hours
}

type codeTally struct {
	code        npu.Code
	faults, met int
}

// tally counts each code's faults in the part. Those come first that met jobs most, so that theirs are the rules that take a bad chip out.
func tally(nodes []*node, p part) []codeTally {
	sums := map[npu.Code]codeTally{}
	for _, n := range nodes {
		s, _ := p.of(n)
		for _, c := range n.chips {
			for _, t := range c.tracks {
				sum := sums[t.code]
				for _, f := range t.faults {
					if f.count > 0 && s.from <= int64(f.at) && int64(f.at) < s.to {
						if sum.code, sum.faults = t.code, sum.faults+1; f.met {
							sum.met++
						}
					}
				}
				if sum.faults > 0 {
					sums[t.code] = sum
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b codeTally) int {
		return cmp.Or(cmp.Compare(b.met, a.met), cmp.Compare(b.faults, a.faults), cmp.Compare(a.code, b.code))
	})
}
