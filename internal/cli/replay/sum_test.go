package replay_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func quietly(float64) {}

// troubled is a small fleet in which chips are isolated.
func troubled(seed uint64, nodes, days int) fleettest.Fleet {
	return fleettest.Fleet{Seed: seed, Nodes: nodes, Days: days, Noise: 5, Strikes: 2, Bad: 0.3, BadEvery: 4 * time.Hour, Idle: 0.5, Attend: 6 * time.Hour}
}

// hasty isolates on so many faults of a harmful code, and releases after an hour.
func hasty(times uint32) *pb.Policy {
	p := fleettest.Stock()
	p.Rules.Frequency = []*pb.FrequencyRule{{
		Codes: pick.As[uint64](fleettest.HarmfulCodes()), WindowSeconds: 86400, Times: times, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, ReleaseSeconds: 3600,
	}}
	return p
}

func plus(a, b replay.Tally) replay.Tally {
	return replay.Tally{Isolations: a.Isolations + b.Isolations, Escalations: a.Escalations + b.Escalations, Releases: a.Releases + b.Releases, ChipHours: a.ChipHours + b.ChipHours}
}

func near(a, b replay.Tally) bool {
	hours := math.Abs(a.ChipHours - b.ChipHours)
	a.ChipHours, b.ChipHours = 0, 0
	return a == b && hours < 1e-6
}

func TestTheSumIsThatOfTheSingleReplays(t *testing.T) {
	differing := 0
	for seed := range 12 {
		fleet := troubled(uint64(seed), rapid.IntRange(1, 4).Example(seed), 2)
		trial := hasty(rapid.Uint32Range(1, 4).Example(seed))
		var want replay.Change
		var events uint64
		var affected []string
		var recordings []replay.Recording
		for n := range fleet.All() {
			r, err := replay.Run(t.Context(), n.Recording(), trial, quietly)
			bustest.Must(t, err)
			want, events = replay.Change{Recorded: plus(want.Recorded, r.Recorded), Replayed: plus(want.Replayed, r.Replayed)}, events+r.Events
			if !r.Same {
				affected = append(affected, n.Name)
			}
			recordings = append(recordings, n.Recording())
		}
		// Neither the order nor a repeat changes anything.
		given := rapid.Permutation(append(recordings, recordings[0])).Example(seed)
		source, err := replay.FromRecordings(t.Context(), slices.Values(given))
		bustest.Must(t, err)
		sum, err := replay.Sum(t.Context(), source, trial, quietly)
		bustest.Must(t, err)
		bustest.Must(t, source.Close())

		var byCode replay.Change
		for _, c := range sum.Codes {
			byCode = replay.Change{Recorded: plus(byCode.Recorded, c.Recorded), Replayed: plus(byCode.Replayed, c.Replayed)}
		}
		named := slices.Sorted(slices.Values(pick.Each(sum.Affected, func(n replay.NodeChange) string { return n.Node })))
		if sum.Change != want || sum.Events != events || sum.Nodes != fleet.Nodes || !slices.Equal(named, affected) {
			t.Errorf("seed %d: the sum is %+v, want %+v of %d events, differing on %v", seed, sum, want, events, affected)
		}
		if !near(byCode.Recorded, want.Recorded) || !near(byCode.Replayed, want.Replayed) {
			t.Errorf("seed %d: the codes add up to %+v, want %+v", seed, byCode, want)
		}
		if len(sum.Lacks) != 1 || sum.Lacks[0].Cause != replay.Repeated {
			t.Errorf("seed %d: it lacks %+v", seed, sum.Lacks)
		}
		differing += len(affected)
	}
	if differing < 12 {
		t.Errorf("only %d nodes differed", differing)
	}
}

func TestChipHoursGoToTheCodeThatKeptTheChipOut(t *testing.T) {
	n := newNode(2, pb.Product_PRODUCT_UNSPECIFIED, rules(2, time.Hour, 10*time.Hour))
	n.flap(0, 2)
	n.toggle(1, grave)
	n.pass(5 * time.Hour)
	source, err := replay.FromRecordings(t.Context(), slices.Values([]replay.Recording{n.recording()}))
	bustest.Must(t, err)
	sum, err := replay.Sum(t.Context(), source, rules(2, 3*time.Hour, 10*time.Hour), quietly)
	bustest.Must(t, err)
	isolatedFor := func(hours float64) replay.Tally { return replay.Tally{Isolations: 1, Releases: 1, ChipHours: hours} }
	want := []replay.CodeChange{
		{Code: flaky.String(), Change: replay.Change{Recorded: isolatedFor(1), Replayed: isolatedFor(3)}},
		{Code: grave.String(), Change: replay.Change{Recorded: replay.Tally{ChipHours: 5}, Replayed: replay.Tally{ChipHours: 5}}},
	}
	if !slices.EqualFunc(sum.Codes, want, func(a, b replay.CodeChange) bool {
		a.Recorded.ChipHours, a.Replayed.ChipHours = math.Round(a.Recorded.ChipHours), math.Round(a.Replayed.ChipHours)
		return a == b
	}) {
		t.Errorf("by code: %+v, want %+v", sum.Codes, want)
	}
}

func TestBadFilesAreNamedAndTheRestIsSummed(t *testing.T) {
	fleet, dir := troubled(1, 6, 2), t.TempDir()
	write := func(name string, n *fleettest.Node, change func([]byte) []byte) {
		var data bytes.Buffer
		bustest.Must(t, n.Recording().WriteFile(&data))
		bustest.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		bustest.Must(t, os.WriteFile(filepath.Join(dir, name), change(data.Bytes()), 0o600))
	}
	otherwise := func(i int, more ...*pb.Fact) *fleettest.Node {
		n := fleet.Node(i)
		for _, f := range append(more, &pb.Fact{Body: &pb.Fact_Released{Released: &pb.Released{Chip: 7}}}) {
			n.Journal = append(n.Journal, &pb.JournalEntry{Fact: f})
		}
		return n
	}
	write("a.json", fleet.Node(0), slices.Clone)
	write("copy/a.json", fleet.Node(0), slices.Clone)
	write("bundle/recording.json", fleet.Node(1), slices.Clone)
	write("bundle/status.json", fleet.Node(1), func([]byte) []byte { return []byte("{}") })
	write("bundle/summary.txt", fleet.Node(1), func([]byte) []byte { return nil })
	write("cut.json", fleet.Node(2), func(b []byte) []byte { return b[:len(b)-20] })
	write("newer.json", fleet.Node(3), func(b []byte) []byte { return bytes.Replace(b, []byte(`"format":1`), []byte(`"format":2`), 1) })
	write("inexact.json", otherwise(4), slices.Clone)
	write("unknown.json", otherwise(5, &pb.Fact{Id: "of a later kind"}), slices.Clone)

	sumOf := func(paths ...string) replay.Summary {
		source, err := replay.FromFiles(t.Context(), paths, nil, quietly)
		bustest.Must(t, err)
		defer source.Close()
		sum, err := replay.Sum(t.Context(), source, hasty(1), quietly)
		bustest.Must(t, err)
		return sum
	}
	got, want := sumOf(dir, filepath.Join(dir, "gone.json")), sumOf(filepath.Join(dir, "a.json"), filepath.Join(dir, "bundle"))
	lacks := pick.Each(got.Lacks, func(l replay.Lack) string {
		return l.Node + ":" + strings.TrimPrefix(l.File, dir) + ":" + string(l.Cause)
	})
	if want := []string{
		":/gone.json:missing", ":/newer.json:too-new", "sim-0000:/copy/a.json:repeated", "sim-0002:/cut.json:damaged", "sim-0004::inexact", "sim-0005::too-new",
	}; !slices.Equal(lacks, want) {
		t.Errorf("it lacks %q, want %q", lacks, want)
	}
	var text strings.Builder
	got.Print(term.NewPrinter(&text), "new")
	for _, l := range got.Lacks {
		if !strings.Contains(text.String(), l.Text) {
			t.Errorf("no %q in:\n%s", l.Text, &text)
		}
	}
	t.Log("\n", &text)
	if got.Lacks = want.Lacks; want.Nodes != 2 || want.Same || !reflect.DeepEqual(got, want) {
		t.Errorf("the sum is %+v, want %+v", got, want)
	}
}

func TestRecordingsOfOneNodeCountUnlessTheyOverlap(t *testing.T) {
	at := func(day, days int) replay.Recording {
		fleet := troubled(1, 1, days)
		fleet.Start = fleet.From().Add(time.Duration(day) * fleettest.Day)
		return fleet.Node(0).Recording()
	}
	source, err := replay.FromRecordings(t.Context(), slices.Values([]replay.Recording{at(4, 1), at(2, 2), at(0, 3)}))
	bustest.Must(t, err)
	defer source.Close()
	reports, err := replay.RunEach(t.Context(), source, hasty(1), quietly)
	bustest.Must(t, err)
	var want, ofChips replay.Tally
	for _, rec := range []replay.Recording{at(0, 3), at(4, 1)} {
		r, err := replay.Run(t.Context(), rec, hasty(1), quietly)
		bustest.Must(t, err)
		want = plus(want, r.Replayed)
	}
	for _, c := range reports[0].Chips {
		ofChips.Isolations += c.Replayed.Isolations
	}
	if r := reports[0]; len(reports) != 1 || r.Replayed != want || r.To.Sub(r.From) != 5*fleettest.Day || ofChips.Isolations != want.Isolations {
		t.Errorf("the reports are %+v, want one with %+v", reports, want)
	}
	if len(source.Lacks) != 1 || source.Lacks[0].Cause != replay.Overlapping {
		t.Errorf("it lacks %+v", source.Lacks)
	}
}
