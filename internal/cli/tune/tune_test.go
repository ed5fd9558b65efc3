package tune

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// stock returns Huawei's rules if they are at hand, and else our example's.
func stock() *configfile.Source {
	dir := "../../../examples/config"
	if reference := os.Getenv("NPUGUARD_REFERENCE_DIR"); reference != "" {
		dir = filepath.Join(reference, "data", "master")
	}
	return new(configfile.Read(filepath.Join(dir, configfile.RulesName)))
}

// policyOf joins rules with the levels of the fleet's own codes.
func policyOf(t *testing.T, text []byte) *pb.Policy {
	t.Helper()
	rules, problems := policy.CompileRules(configfile.Source{Data: text}, nil, nil)
	if configfile.HasError(problems) {
		t.Fatalf("%v in\n%s", problems, text)
	}
	own := slices.Concat(fleettest.HarmfulCodes(), fleettest.NoiseCodes(), []npu.Code{npu.CodeDropped})
	entries := pick.All(fleettest.Stock().GetTable().GetEntries(), func(e *pb.CodeTable_Entry) bool { return slices.Contains(own, npu.Code(e.GetCode())) })
	return &pb.Policy{Table: &pb.CodeTable{Entries: entries}, Rules: rules}
}

func read(t *testing.T, recordings ...replay.Recording) []*node {
	t.Helper()
	return pick.Each(recordings, func(rec replay.Recording) *node {
		n, err := readNode(t.Context(), rec)
		if err != nil {
			t.Fatal(err)
		}
		return n
	})
}

func searched(t *testing.T, nodes []*node, file *configfile.Source) Report {
	t.Helper()
	report, err := search(t.Context(), nodes, Options{Price: DefaultPrice, File: file, Progress: func(float64) {}})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func tuned(t *testing.T, fleet fleettest.Fleet, file *configfile.Source) Report {
	t.Helper()
	return searched(t, read(t, slices.Collect(fleet.Recordings())...), file)
}

func printed(r Report) string {
	var out strings.Builder
	r.Print(term.NewPrinter(&out))
	return out.String()
}

// edited returns the fleet's recordings with each fact changed, or left out for nil.
func edited(fleet fleettest.Fleet, change func(*pb.Fact) *pb.Fact) []replay.Recording {
	return pick.Each(slices.Collect(fleet.Recordings()), func(rec replay.Recording) replay.Recording {
		facts := rec.Facts
		rec.Facts = func(visit func(*pb.Fact, float64) error) error {
			return facts(func(f *pb.Fact, done float64) error {
				if f = change(f); f == nil {
					return nil
				}
				return visit(f, done)
			})
		}
		return rec
	})
}

func planted(t *testing.T, seed uint64) fleettest.Fleet {
	t.Helper()
	return fleettest.Fleet{Seed: seed, Nodes: 12, Days: 7, Policy: policyOf(t, stock().Data), Noise: 3, Strikes: 0.05, Bad: 0.4, BadEvery: 4 * time.Hour}
}

// The judge is the generator, which runs the same world again under each policy, and knows what an isolated chip would have done.
func TestItBeatsTheStockRulesOnWhatItDidNotSee(t *testing.T) {
	for seed := range uint64(5) {
		fleet := planted(t, seed)
		past := slices.Collect(fleet.All())
		report := searched(t, read(t, pick.Each(past, (*fleettest.Node).Recording)...), stock())
		if report.Proposed == nil {
			t.Fatalf("seed %d:\n%s", seed, printed(report))
		}
		price := func(c fleettest.Cost) float64 { return (c.Out + c.Held).Hours() + DefaultPrice*float64(c.Met) }
		truth := fleet.CostUnder(policyOf(t, []byte(report.Policy)), report.Split, fleet.To())
		was, is := 0.0, price(truth)
		for _, n := range past {
			was += price(n.Cost(report.Split, fleet.To()))
		}
		t.Logf("seed %d: truly from %.0f to %.0f; reported from %.0f to %.0f", seed, was, is, report.InForce.Later.Total, report.Proposed.Later.Total)
		if is > 0.9*was || report.Proposed.Later.Total >= report.InForce.Later.Total {
			t.Errorf("seed %d gains too little:\n%s", seed, printed(report))
		}
		if told := report.Proposed.Later.Faults + report.Proposed.Later.Unseen; told < 0.75*float64(truth.Met) {
			t.Errorf("seed %d promises %.0f faults, and jobs really meet %d:\n%s", seed, told, truth.Met, printed(report))
		}
		for _, noise := range fleettest.NoiseCodes() {
			if slices.Contains(report.with(Changed), noise.String()) {
				t.Errorf("seed %d changes the rule of the harmless %s", seed, noise)
			}
		}
	}
}

func TestItProposesNothingOnNoise(t *testing.T) {
	for seed := range uint64(12) {
		// Harmless faults alone, and then harmful ones too that strike any chip alike, up to a rate at which any isolation would pay.
		fleet := fleettest.Fleet{Seed: seed, Nodes: 5, Days: 6, Policy: policyOf(t, stock().Data), Noise: 8, Strikes: []float64{0, 1, 3, 8}[seed%4]}
		if report := tuned(t, fleet, stock()); report.Policy != "" || report.Tried == 0 || !strings.Contains(printed(report), "Nothing is proposed") {
			t.Errorf("seed %d:\n%s", seed, printed(report))
		}
	}
}

func TestItProposesNothingOnFewFaults(t *testing.T) {
	report := tuned(t, fleettest.Fleet{Nodes: 2, Days: 3, Bad: 0.2}, nil)
	if report.Policy != "" || len(report.with(TooFew)) == 0 || !strings.Contains(printed(report), "too few faults") {
		t.Error(printed(report))
	}
	if text := printed(searched(t, nil, nil)); !strings.Contains(text, "nothing has been recorded") {
		t.Error(text)
	}
}

func TestTheLaterPartHasNoSay(t *testing.T) {
	fleet := planted(t, 1)
	whole := tuned(t, fleet, nil)
	blank := searched(t, read(t, edited(fleet, func(f *pb.Fact) *pb.Fact {
		if f.GetFaults() != nil && !stamp.From(f.GetStamp()).Wall.Before(whole.Split) {
			return nil
		}
		return f
	})...), nil)
	changes := func(r Report) string {
		var out strings.Builder
		r.printChanges(term.NewPrinter(&out))
		return out.String()
	}
	if whole.Policy == "" || changes(blank) != changes(whole) || blank.Proposed.Earlier != whole.Proposed.Earlier {
		t.Fatalf("with the later faults:\n%s\nand without:\n%s", printed(whole), printed(blank))
	}
	if blank.Policy != "" || !strings.Contains(printed(blank), "gains nothing") {
		t.Errorf("it does not own up to a loss, or gives a file all the same:\n%s%s", printed(blank), blank.Policy)
	}
}

// Resets drop every chip of a node, and the link flaps: none of that may count as a fault that met a job.
func TestTheRulesInForceCostWhatTheyReallyDid(t *testing.T) {
	for seed := range uint64(4) {
		fleet := planted(t, seed)
		fleet.Nodes, fleet.Attend, fleet.Strikes = 3, time.Duration(seed)*20*time.Hour, 1
		report := tuned(t, fleet, nil)
		got, want := report.InForce.Earlier.plus(report.InForce.Later, 1), fleet.CostUnder(fleet.Policy, fleet.From(), fleet.To())
		if got.Faults != float64(want.Met) || got.Unseen > 0.01 || math.Abs(got.ChipHours-want.Out.Hours()) > want.Out.Hours()/100 {
			t.Errorf("seed %d: %+v, and really %+v", seed, got, want)
		}
		if slices.ContainsFunc(report.Codes, func(c CodeReport) bool { return c.Code == npu.CodeDropped.String() }) {
			t.Errorf("seed %d counts the drops of resets", seed)
		}
	}
}

// The recorded rule catches every bad chip, which then shows no further fault.
func TestALooserRuleIsNotFree(t *testing.T) {
	report := tuned(t, fleettest.Fleet{Nodes: 20, Days: 6, Bad: 0.3, BadEvery: 3 * time.Hour, HarmfulCodes: []npu.Code{fleettest.Twice}}, nil)
	rows := report.Codes[0].Rules
	inForce, loosest := pick.First(rows, func(r Row) bool { return r.InForce }), rows[0]
	if loosest.Earlier.ChipHours > inForce.Earlier.ChipHours/2 || loosest.Earlier.Unseen == 0 || loosest.Earlier.Total < inForce.Earlier.Total {
		t.Errorf("a loose rule looks cheap:\n%s", printed(report))
	}
	if report.BlindHours == 0 || inForce.Later.HoursAfter == 0 || math.Mod(inForce.Later.HoursAfter, horizon/hour) != 0 {
		t.Errorf("chips that are never released do not cost a week each afterwards:\n%s", printed(report))
	}
}

func TestARuleOnHarmlessFaultsGoes(t *testing.T) {
	strict := policyOf(t, []byte(`{"FaultFrequency": [{"EventId": ["80E21007"], "TimeWindow": 86400, "Times": 3, "FaultHandling": "ManuallySeparateNPU"}]}`))
	report := tuned(t, fleettest.Fleet{Nodes: 30, Days: 3, Noise: 8, NoiseCodes: []npu.Code{fleettest.Chatter}, Policy: strict}, nil)
	if report.Proposed == nil || report.Proposed.Later.Total != 0 || len(policyOf(t, []byte(report.Policy)).GetRules().GetFrequency()) > 0 {
		t.Error(printed(report), report.Policy)
	}
	if text := printed(report); !strings.Contains(text, `80E21007: from "3 in 24h, until a person" to "none"`) || !strings.Contains(text, "This is looser") {
		t.Errorf("it drops a rule without a word:\n%s", text)
	}
}

func TestItSaysThatAReleaseTimeFreesChipsThatWait(t *testing.T) {
	for release, warns := range map[uint32]bool{0: false, day: true} {
		rows := []Row{{Times: 2, Window: day, InForce: true}, {Times: 1, Window: day, Release: release, Proposed: true}}
		var out strings.Builder
		Report{Codes: []CodeReport{{Verdict: Changed, Rules: rows}}}.printChanges(term.NewPrinter(&out))
		if text := out.String(); strings.Contains(text, "come back too") != warns || strings.Contains(text, "looser") != warns {
			t.Errorf("with a release after %d s:\n%s", release, text)
		}
	}
}

func TestWithoutAnAllocatorEachFaultMeetsAJob(t *testing.T) {
	fleet := fleettest.Fleet{Nodes: 2, Days: 3, Strikes: 4, Idle: 1, HarmfulCodes: []npu.Code{fleettest.Unruled}}
	report := searched(t, read(t, edited(fleet, func(f *pb.Fact) *pb.Fact {
		if f.GetUsage() != nil {
			return nil
		}
		return f
	})...), nil)
	want := fleet.CostUnder(nil, fleet.From(), fleet.To())
	if got := report.InForce.Earlier.Faults + report.InForce.Later.Faults; got != float64(want.Faults) || !strings.Contains(printed(report), "Usage is not known on 2 nodes") {
		t.Errorf("want %+v:\n%s", want, printed(report))
	}
}

func TestBurstsAndMaintenanceAreExcused(t *testing.T) {
	now := stamp.Stamp{Boot: "b", Uptime: time.Hour, Wall: time.Unix(1e9, 0)}
	var facts []*pb.Fact
	add := func(after time.Duration, f *pb.Fact) {
		now = now.Add(after)
		f.Id, f.Stamp = now.Wall.String(), now.Proto()
		facts = append(facts, f)
	}
	notice := func(after time.Duration, chip uint32) {
		e := &pb.FaultEvent{Chip: chip, Code: uint64(fleettest.Twice), Assertion: pb.Assertion_ASSERTION_NOTICE, Stamp: now.Add(after).Proto()}
		add(after, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{e}}}})
	}
	ids := []uint32{0, 1, 2}
	add(0, &pb.Fact{Body: &pb.Fact_Policy{Policy: fleettest.Stock()}})
	add(0, &pb.Fact{Body: &pb.Fact_Inventory{Inventory: &pb.Inventory{Chips: pick.Each(ids, func(id uint32) *pb.Chip { return &pb.Chip{Id: id} })}}})
	add(0, &pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{Holders: pick.Each(ids, func(id uint32) *pb.Holder { return &pb.Holder{Chip: id, Pod: "a/b"} })}}})
	for _, id := range ids {
		notice(time.Second, id)
	}
	notice(time.Hour, 0) // the only one that is the chip's own
	add(time.Hour, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Maintain_{Maintain: &pb.Command_Maintain{Chips: []uint32{1}, Seconds: 600}}}}})
	notice(time.Minute, 1)
	report := searched(t, read(t, replay.Recording{End: now.Add(9 * time.Hour).Proto(), Facts: func(visit func(*pb.Fact, float64) error) error {
		for _, f := range facts {
			if err := visit(f, 0); err != nil {
				return err
			}
		}
		return nil
	}}), nil)
	if len(report.Codes) != 1 || report.Codes[0].Faults != 1 || report.InForce.Earlier.Faults != 1 {
		t.Errorf("%+v", report)
	}
}
