package replay_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type fataler interface{ Fatalf(string, ...any) }

func run(t fataler, rec replay.Recording, policy *pb.Policy) replay.Report {
	report, err := replay.Run(context.Background(), rec, policy, func(float64) {})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return report
}

func expect(t fataler, what string, got, want replay.Tally) {
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func file(t fataler, n *node) []byte {
	out := bytes.NewBufferString(`{"node": "node", "items": [{"text": "\"recording\": {"}]`)
	if err := n.recording().WriteField(out); err != nil {
		t.Fatalf("%v", err)
	}
	return append(out.Bytes(), "\n}\n"...)
}

func runFile(r io.Reader, policy *pb.Policy) (replay.Report, error) {
	rec, err := replay.ReadFile(r, 0)
	if err != nil {
		return replay.Report{}, err
	}
	return replay.Run(context.Background(), rec, policy, func(float64) {})
}

func drawPolicy(t *rapid.T) *pb.Policy {
	minutes := func(label string, most int) time.Duration {
		return time.Duration(rapid.IntRange(1, most).Draw(t, label)) * time.Minute
	}
	return rules(rapid.Uint32Range(1, 4).Draw(t, "times"), minutes("release", 300), minutes("timeout", 10))
}

// live takes the nodes through the same random faults and waits, and calls also between them.
func live(t *rapid.T, also func(), nodes ...*node) {
	for range rapid.IntRange(1, 60).Draw(t, "steps") {
		chip := npu.ChipID(rapid.IntRange(0, 2).Draw(t, "chip"))
		code := rapid.SampledFrom([]npu.Code{flaky, flaky, grave, link, npu.CodeDropped}).Draw(t, "code")
		wait := time.Duration(rapid.IntRange(0, 7200).Draw(t, "wait"))*time.Second + time.Millisecond
		for _, n := range nodes {
			n.toggle(chip, code)
			n.pass(wait)
		}
		also()
	}
}

func drawProduct(t *rapid.T) pb.Product {
	return rapid.SampledFrom([]pb.Product{pb.Product_PRODUCT_A2, pb.Product_PRODUCT_300I_DUO}).Draw(t, "product")
}

func TestUnchangedPolicyGivesWhatHappened(t *testing.T) {
	scenario.Random(t, 200, func(t *rapid.T) {
		policy := drawPolicy(t)
		n := newNode(4, drawProduct(t), policy)
		live(t, func() {
			switch rapid.IntRange(0, 20).Draw(t, "mishap") {
			case 0:
				n.deaf = !n.deaf
			case 1:
				n.blind("gone")
				n.pass(time.Hour)
				n.blind("")
			case 2:
				n.release(0)
			case 3:
				n.expire()
			case 4:
				n.read(3) // the last that is known of this boot
				n.now = stamp.Stamp{Boot: fmt.Sprint("boot-", n.serial), Wall: n.now.Wall}
				n.readAll()
			}
		}, n)
		report := run(t, n.recording(), policy)
		decisions := n.tally.Isolations + n.tally.Escalations + n.tally.Releases
		if !report.Same || !report.Exact || report.Synthesised != 0 || report.Confirmed != decisions {
			t.Fatalf("with %d decisions: %+v", decisions, report)
		}
		expect(t, "replayed", report.Replayed, n.total())
		fromFile, err := runFile(bytes.NewReader(file(t, n)), policy)
		if diff := cmp.Diff(report, fromFile, cmp.AllowUnexported(replay.Report{})); err != nil || diff != "" {
			t.Fatalf("from a file: %v\n%s", err, diff)
		}
	})
}

func TestAnotherPolicyGivesWhatWouldHaveHappened(t *testing.T) {
	scenario.Random(t, 200, func(t *rapid.T) {
		other, product := drawPolicy(t), drawProduct(t)
		recorded, twin := newNode(4, product, drawPolicy(t)), newNode(4, product, other)
		live(t, func() {}, recorded, twin)
		report := run(t, recorded.recording(), other)
		expect(t, "recorded", report.Recorded, recorded.total())
		expect(t, "replayed", report.Replayed, twin.total())
	})
}

func TestARecordingUnderTheFleetsLimitGivesWhatHappened(t *testing.T) {
	scenario.Random(t, 100, func(t *rapid.T) {
		policy := drawPolicy(t)
		n := newNode(4, drawProduct(t), policy)
		n.runJob()
		n.hub(&pb.Brake{Limited: true})
		live(t, func() {
			b := &pb.Brake{Limited: true, Round: n.core.State().GetBrake().GetRound()}
			switch word := rapid.IntRange(0, 7).Draw(t, "hub"); word {
			case 0:
				b = &pb.Brake{Unanswered: true}
			case 1:
				b.On = true
			case 2, 3:
				b.Round++
				b.Order = &pb.BrakeOrder{Serial: b.GetRound(), WentAhead: b.GetRound() * uint64(word-2)}
			case 4:
				n.expire()
			default:
				b.Granted = n.core.Asking().GetChips()
			}
			n.hub(b)
		}, n)
		report, err := runFile(bytes.NewReader(file(t, n)), policy)
		if err != nil || !report.Same || !report.Exact || report.Synthesised != 0 {
			t.Fatalf("%v, %+v", err, report)
		}
		expect(t, "replayed", report.Replayed, n.total())
	})
}

func TestAnIsolationThatNoHubWasAskedForGoesAhead(t *testing.T) {
	n := newNode(2, pb.Product_PRODUCT_A2, rules(3, 0, time.Minute))
	n.hub(&pb.Brake{Limited: true})
	n.flap(1, 2)
	n.pass(2 * time.Hour)
	expect(t, "replayed", run(t, n.recording(), rules(2, 0, time.Minute)).Replayed, replay.Tally{Isolations: 1, ChipHours: 2})
}

func TestAnIsolationThatIsTakenBackCostsNoMoreHours(t *testing.T) {
	policy := rules(1, 0, time.Minute)
	n := newNode(4, pb.Product_PRODUCT_A2, policy)
	n.runJob()
	for chip := range npu.ChipID(3) {
		n.flap(chip, 1)
	}
	n.pass(5 * time.Hour)
	report := run(t, n.recording(), policy)
	expect(t, "recorded", report.Recorded, replay.Tally{Isolations: 2, Releases: 2})
	expect(t, "replayed", report.Replayed, report.Recorded)
}

func TestAJournalFromBeforeBurstsIsExactUnlessOneWouldHaveChangedIt(t *testing.T) {
	for code, exact := range map[npu.Code]bool{link: true, flaky: false} {
		policy := rules(1, 0, time.Minute)
		n := newNode(4, pb.Product_PRODUCT_A2, policy)
		// The core that records is not told of the job, so it sees no burst.
		told := newNode(4, pb.Product_PRODUCT_A2, policy)
		told.runJob()
		n.journal = slices.Clone(told.journal)
		for chip := range npu.ChipID(3) {
			n.toggle(chip, code)
		}
		n.pass(time.Hour)
		if report := run(t, n.recording(), policy); report.Exact != exact || n.total() == (replay.Tally{}) {
			t.Errorf("%s: %+v", code, report)
		}
	}
}

func TestBlindnessReleasesNothing(t *testing.T) {
	n := newNode(2, pb.Product_PRODUCT_A2, rules(9, time.Hour, time.Minute))
	n.flap(1, 2)
	n.blind("gone")
	n.pass(5 * time.Hour)
	n.blind("")
	n.pass(time.Hour)
	expect(t, "replayed", run(t, n.recording(), rules(2, time.Hour, time.Minute)).Replayed, replay.Tally{Isolations: 1, Releases: 1, ChipHours: 5})
}

func TestPersonReleasesTheTrialsIsolationToo(t *testing.T) {
	n := newNode(2, pb.Product_PRODUCT_A2, rules(3, 0, time.Minute))
	n.flap(1, 3)
	n.pass(2 * time.Hour)
	n.release(1)
	n.pass(time.Hour)
	expect(t, "replayed", run(t, n.recording(), rules(2, 0, time.Minute)).Replayed, replay.Tally{Isolations: 1, Releases: 1, ChipHours: 2})
}

func TestCheckpointIsJudgedByTheNewRules(t *testing.T) {
	n := newNode(2, pb.Product_PRODUCT_A2, rules(3, 0, time.Minute))
	n.flap(1, 2)
	n.expire()
	n.pass(3 * time.Hour)
	expect(t, "replayed", run(t, n.recording(), rules(2, time.Hour, time.Minute)).Replayed, replay.Tally{Isolations: 1, Releases: 1, ChipHours: 1})
}

func TestReportsWhatItCannotReproduce(t *testing.T) {
	policy := rules(1, 0, time.Minute)
	n := newNode(2, pb.Product_PRODUCT_A2, rules(2, 0, time.Minute))
	n.apply(&pb.Fact{Body: &pb.Fact_Policy{Policy: policy}})
	n.toggle(1, flaky)
	n.journal[len(n.journal)-1].GetEscalated().Chip = 0
	if report := run(t, n.recording(), policy); report.Exact || report.PolicyChanges != 1 {
		t.Errorf("%+v", report)
	}
}

type endless byte

func (b endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(b)
	}
	return len(p), nil
}

func TestFiles(t *testing.T) {
	policy := rules(2, time.Hour, time.Minute)
	n := newNode(2, pb.Product_PRODUCT_A2, policy)
	n.flap(0, 5000) // more than one chunk
	whole := file(t, n)

	var parsed map[string]any
	if err := json.Unmarshal(whole, &parsed); err != nil {
		t.Fatal(err)
	}
	sorted, _ := json.Marshal(parsed)
	if report, err := runFile(bytes.NewReader(sorted), policy); err != nil || report.Events != 10_000 {
		t.Errorf("with its keys sorted: %v, %+v", err, report)
	}
	for name, text := range map[string]string{
		"empty": "", "text": "node: 8 chips", "list": "[]", "no recording": `{"items": [{}], "x": {"recording": 1}}`,
		"cut short": string(whole[:len(whole)/2]), "cut between chunks": string(whole[:bytes.LastIndex(whole, []byte(",\n"))]),
		"not protobuf": `{"recording": {"begin": {"format": 1}, "entries": ["////"]}}`,
	} {
		if _, err := runFile(strings.NewReader(text), policy); !errors.Is(err, replay.ErrNotRecording) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := runFile(strings.NewReader(`{"recording": {"begin": {"format": 2}}}`), policy); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format: %v", err)
	}
	if _, err := runFile(io.MultiReader(strings.NewReader(`{"node": "`), endless('x')), policy); !errors.Is(err, replay.ErrTooLarge) {
		t.Errorf("an endless value: %v", err)
	}
	if _, err := replay.ReadFile(endless(' '), replay.MaxFile+1); !errors.Is(err, replay.ErrTooLarge) {
		t.Errorf("a huge file: %v", err)
	}
}

// BenchmarkFile replays a file in which every event is a fact of its own, the slowest case, on a node of 16 chips.
func BenchmarkFile(b *testing.B) {
	const events = 100_000
	n := newNode(16, pb.Product_PRODUCT_A3, rules(3, time.Hour, time.Minute))
	for i := range events {
		n.toggle(npu.ChipID(i/2%16), []npu.Code{flaky, grave, link}[i/32%3])
		n.now = n.now.Add(10 * time.Second)
	}
	data, trial := file(b, n), rules(5, 2*time.Hour, 2*time.Minute)
	n.journal = nil
	began := cpuTime(b)
	for b.Loop() {
		if report, err := runFile(bytes.NewReader(data), trial); err != nil || report.Events != events {
			b.Fatal(err, report.Events)
		}
	}
	b.ReportMetric(float64(events*b.N)/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(float64(events*b.N)/(cpuTime(b)-began).Seconds(), "events/cpu-s") // which other load hardly changes
}

func cpuTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
