package core_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// relapseFields reads "[probation WINDOW] [backoff FACTOR] [max N]".
func (p *player) relapseFields(f *pb.FrequencyRule, args []string) {
	for i, word := range args {
		switch word {
		case "probation":
			f.ProbationSeconds = p.seconds(args[i+1])
		case "backoff":
			factor, err := strconv.ParseFloat(args[i+1], 64)
			p.check(err)
			f.ReleaseBackoff = factor
		case "max":
			f.MaxReleases = p.number(args[i+1])
		}
	}
}

func (p *player) showRelapses(chip string) {
	health := p.core.Health()
	v := health.GetChips()[p.number(chip)]
	for _, c := range v.GetLife().GetCauses() {
		if c.GetProbationUntilMs() != 0 {
			p.out = append(p.out, fmt.Sprintf("%X on probation until %s", c.GetCode(), at(c.GetProbationUntilMs())))
		}
	}
	for _, r := range v.GetReasons() {
		p.out = append(p.out, fmt.Sprintf("%s: relapse %d, waits %v", answer.Reason(words.Lang{}, r), r.GetPast().GetRelapses(), time.Duration(r.GetReleaseAfterSeconds())*time.Second))
	}
	if next := (answer.Node{Health: health, Now: p.now.Wall}).Next(v); next.CallsPerson {
		p.out = append(p.out, string(next.Step)+": "+next.Text)
	}
}

// loseDisk leaves the node only its ConfigMap. The notice "CHIP CODE", if given, comes before that is read.
func (p *player) loseDisk(args []string) {
	health := p.core.Health()
	object := deviceinfo.RenderWithin(deviceinfo.MaxBytes, health, nil, nil, 1)
	object.KeepRelapses(deviceinfo.Object{}, health)
	found, skipped := object.Adoption()
	if len(skipped) > 0 {
		p.t.Fatal(skipped)
	}
	p.core = core.Restore(nil)
	p.loadPolicy()
	p.list()
	p.readAll()
	if len(args) > 0 {
		p.fault("notice", args)
	}
	p.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: found}})
}

// ledger is the three fields done the naive way, for notices of one code. It forgets nothing.
type ledger struct {
	rule   *pb.FrequencyRule
	hits   int // since the last release; the rule's window outlasts the test's pauses between them
	last   time.Duration
	out    bool
	spells []ledgerSpell
}

type ledgerSpell struct {
	from, to time.Duration
	auto     bool
}

const month = 30 * 24 * time.Hour

// wait is that of the last spell; 0 for good.
func (l *ledger) wait() time.Duration {
	n := len(l.spells) - 1
	run, autos := 0, uint32(0)
	for run < n && l.spells[n-run].from-l.spells[n-run-1].to <= month {
		run++
	}
	for _, s := range l.spells[:n] {
		if s.auto && l.spells[n].from-s.to <= month {
			autos++
		}
	}
	if l.rule.MaxReleases > 0 && autos >= l.rule.MaxReleases {
		return 0
	}
	own := float64(l.rule.ReleaseSeconds)
	return time.Duration(math.Round(max(own, min(own*math.Pow(max(l.rule.ReleaseBackoff, 1), float64(run)), month.Seconds())))) * time.Second
}

func (l *ledger) release(at time.Duration, auto bool) {
	s := &l.spells[len(l.spells)-1]
	s.to, s.auto, l.out, l.hits = at, auto, false, 0
}

func TestRelapsesAgreeWithALedgerThroughRestartsAndSteppedClocks(t *testing.T) {
	scenario.Random(t, 200, func(t *rapid.T) {
		rule := &pb.FrequencyRule{
			Codes: []uint64{0x80E21007}, Times: 2, WindowSeconds: 864000, Level: isolated,
			ReleaseSeconds:   rapid.SampledFrom([]uint32{60, 86400, math.MaxUint32}).Draw(t, "release"),
			ProbationSeconds: rapid.SampledFrom([]uint32{0, 3600, 2592000}).Draw(t, "probation"),
			ReleaseBackoff:   rapid.SampledFrom([]float64{0, 1, 1.5, 100}).Draw(t, "backoff"), MaxReleases: rapid.Uint32Range(0, 3).Draw(t, "max"),
		}
		n, l := ruledNode(1, rule), &ledger{rule: rule}
		for range 40 {
			from := n.elapsed
			n.passTo(from+rapid.SampledFrom([]time.Duration{7 * time.Second, 50 * time.Minute, 49 * time.Hour, 17 * 24 * time.Hour}).Draw(t, "wait")+time.Millisecond, func() {})
			if l.out && l.wait() > 0 && n.elapsed-l.last > l.wait() {
				l.release(l.last+l.wait(), true)
			}
			n.readAll()
			switch rapid.SampledFrom(strings.Fields("notice notice notice release reboot checkpoint")).Draw(t, "action") {
			case "notice":
				if n.elapsed-l.last > 864000*time.Second {
					l.hits = 0
				}
				l.hits, l.last = l.hits+1, n.elapsed
				probation := slices.ContainsFunc(l.spells[max(len(l.spells)-1, 0):], func(s ledgerSpell) bool {
					return s.auto && n.elapsed-s.to <= time.Duration(rule.ProbationSeconds)*time.Second
				})
				if !l.out && (l.hits >= 2 || probation) {
					l.out, l.spells = true, append(l.spells, ledgerSpell{from: n.elapsed})
				}
				n.event(&pb.FaultEvent{Code: 0x80E21007, Assertion: pb.Assertion_ASSERTION_NOTICE})
			case "release":
				if n.release(0, "on-call"); l.out {
					l.release(n.elapsed, false)
				}
			case "reboot":
				if l.hits == 0 || l.out { // the time that a node is off does age its counts
					n.now = stamp.Stamp{Boot: fmt.Sprint("boot at ", n.elapsed), Wall: n.now.Wall.Add(rapid.SampledFrom([]time.Duration{-month, 2 * month}).Draw(t, "step"))}
					n.readAll()
				}
			case "checkpoint":
				n.apply(&pb.Fact{Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{}}})
			}
			n.restart()
			reasons := n.core.Health().GetChips()[0].GetReasons()
			if l.out != (len(reasons) == 1) {
				t.Fatalf("the core has %v, and the ledger %+v", reasons, l)
			}
			for _, r := range reasons {
				plain := rule.ProbationSeconds+rule.MaxReleases == 0 && rule.ReleaseBackoff <= 1
				if time.Duration(r.GetReleaseAfterSeconds())*time.Second != l.wait() || r.GetForGood() != (l.wait() == 0) || plain && r.GetPast() != nil {
					t.Fatalf("the core has %v, and the ledger waits %v: %+v", r, l.wait(), l)
				}
			}
		}
	})
}
