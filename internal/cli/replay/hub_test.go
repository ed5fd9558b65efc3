package replay_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// sent is entries of a journal, as a node forwards them.
type sent struct {
	store   string
	entries []*pb.JournalEntry
}

func TestEveryFateOfAJournalAtTheHub(t *testing.T) {
	fleet := fleettest.Fleet{Seed: 3, Nodes: 1, Days: 3, Strikes: 1, Bad: 0.2, BadEvery: 6 * time.Hour, Attend: 6 * time.Hour}
	n := fleet.Node(0)
	fleet.Seed, fleet.Start, fleet.Days = 4, fleet.To().Add(time.Hour), 1
	reborn := fleet.Node(0)
	all, store := n.Journal, n.StoreID
	next := func(after int, subject string) int {
		return after + 1 + slices.IndexFunc(all[after+1:], func(e *pb.JournalEntry) bool { return e.GetSubject() == subject })
	}
	second := next(next(0, "input.checkpoint"), "input.checkpoint")
	fault := next(second, "fault.observed")
	third, last := next(fault, "input.checkpoint"), len(all)-1
	timeOf := func(i int) time.Time { return stamp.From(all[i].GetFact().GetStamp()).Wall }
	changed := func(entries []*pb.JournalEntry, change func(*pb.JournalEntry)) []*pb.JournalEntry {
		return pick.Each(entries, func(e *pb.JournalEntry) *pb.JournalEntry { e = proto.CloneOf(e); change(e); return e })
	}
	// A repeat that the node left out has taken a sequence.
	afterRepeat := changed(all[fault:], func(e *pb.JournalEntry) {
		if e.Sequence++; e.GetFact().GetCheckpoint() != nil {
			e.GetFact().GetCheckpoint().Sequence++
		}
	})
	garbled := changed(all[fault:fault+1], func(e *pb.JournalEntry) { e.GetFact().ProtoReflect().SetUnknown([]byte{0xff}) })
	lostEnd := changed(all[fault:third], func(e *pb.JournalEntry) { e.Fact.Id += "-lost" })
	noCheckpoints := pick.All(all[fault:], func(e *pb.JournalEntry) bool { return e.GetSubject() != "input.checkpoint" })

	cases := map[string]struct {
		sent   []sent
		begins []time.Time
		cause  replay.Cause
		text   string
	}{
		"whole":    {sent: []sent{{store, all}}, begins: []time.Time{timeOf(0)}},
		"twice":    {sent: []sent{{store, all[:third]}, {store, all}}, begins: []time.Time{timeOf(0)}},
		"repeat":   {sent: []sent{{store, all[:fault]}, {store, afterRepeat}}, begins: []time.Time{timeOf(0)}},
		"expired":  {sent: []sent{{store, all[second-1:]}}, begins: []time.Time{timeOf(second)}},
		"resent":   {sent: []sent{{store, all[second-1:]}, {store, all}}, begins: []time.Time{timeOf(second)}},
		"hole":     {[]sent{{store, all[:fault]}, {store, all[fault+1:]}}, []time.Time{timeOf(0), timeOf(third)}, replay.Partial, "the hub lacks some"},
		"damaged":  {[]sent{{store, slices.Concat(all[:fault], garbled, all[fault+1:])}}, []time.Time{timeOf(0), timeOf(third)}, replay.Damaged, "damaged"},
		"rewound":  {[]sent{{store, all[:fault]}, {store, lostEnd}, {store, all[fault:]}, {store, all}}, []time.Time{timeOf(0), timeOf(third)}, replay.Partial, "lost its end"},
		"wiped":    {[]sent{{store, all}, {reborn.StoreID, reborn.Journal}}, []time.Time{timeOf(0), fleet.From()}, replay.Partial, "replaced"},
		"no-start": {[]sent{{store, noCheckpoints}}, nil, replay.Missing, "neither its start nor a checkpoint"},
		"no-facts": {nil, nil, replay.Missing, "no journal entries of it"},
	}
	h := hubtest.Start(t, hubtest.Options{Bulk: true})
	for name, c := range cases {
		node, atHub := h.SimNode(name), uint64(0)
		bustest.Must(t, node.Announce(t.Context(), time.Minute))
		for _, s := range c.sent {
			for _, e := range changed(s.entries, func(e *pb.JournalEntry) { e.Fact.Node = name }) {
				var err error
				atHub, err = node.Uplink.Append(t.Context(), s.store, atHub, e)
				bustest.Must(t, err)
			}
		}
	}
	client := h.Client(role.Observer)
	read := func(node string, since time.Time) (*replay.Source, map[string][]replay.Report) {
		source, err := replay.FromHub(t.Context(), client, node, since, quietly)
		bustest.Must(t, err)
		t.Cleanup(func() { bustest.Must(t, source.Close()) })
		reports, byNode := make([]replay.Report, source.Len()), map[string][]replay.Report{}
		bustest.Must(t, source.Each(t.Context(), func(i int, rec replay.Recording) (err error) {
			reports[i], err = replay.Run(t.Context(), rec, hasty(1), quietly)
			return err
		}))
		for _, r := range reports {
			byNode[r.Node] = append(byNode[r.Node], r)
		}
		return source, byNode
	}

	source, reports := read("", time.Time{})
	for name, c := range cases {
		begins := pick.Each(reports[name], func(r replay.Report) time.Time { return r.From })
		if !slices.EqualFunc(begins, c.begins, func(a, b time.Time) bool { return a.Sub(b).Abs() < time.Millisecond }) {
			t.Errorf("%s begins at %v, want %v", name, begins, c.begins)
		}
		if slices.ContainsFunc(reports[name], func(r replay.Report) bool { return !r.Exact }) {
			t.Errorf("%s is not exact", name)
		}
		lacks := pick.All(source.Lacks, func(l replay.Lack) bool { return l.Node == name })
		if len(lacks) != min(len(c.cause), 1) || len(lacks) > 0 && (lacks[0].Cause != c.cause || !strings.Contains(lacks[0].Text, c.text)) {
			t.Errorf("%s lacks %+v, want %q: %s", name, lacks, c.cause, c.text)
		}
	}

	rec := n.Recording()
	rec.End = all[last].GetFact().GetStamp()
	want, err := replay.Run(t.Context(), rec, hasty(1), quietly)
	if bustest.Must(t, err); want.Same || want.Confirmed == 0 {
		t.Fatalf("the node is too quiet: %+v", want)
	}
	_, alone := read("twice", time.Time{})
	for _, got := range slices.Concat(reports["whole"], reports["twice"], reports["repeat"], alone["twice"]) {
		if got.Node = want.Node; !reflect.DeepEqual(got, want) || len(alone) != 1 {
			t.Errorf("through the hub: %+v, want %+v", got, want)
		}
	}

	if source, reports := read("hole", timeOf(third).Add(time.Second)); len(source.Lacks) > 0 || len(reports["hole"]) != 1 || !source.From.Equal(timeOf(third)) {
		t.Errorf("since after the hole it begins at %v, and lacks %+v", source.From, source.Lacks)
	}
	if source, _ := read("expired", timeOf(0)); len(source.Lacks) != 1 || !strings.Contains(source.Lacks[0].Text, "no earlier checkpoint") {
		t.Errorf("since before its beginning it lacks %+v", source.Lacks)
	}
	if source, _ := read("nobody", time.Time{}); len(source.Lacks) != 1 || !strings.Contains(source.Lacks[0].Text, "never heard") {
		t.Errorf("an unknown node lacks %+v", source.Lacks)
	}
}

func TestAKindThatTheHubHasTrimmedIsNotReplayedAsIfItHadNotBeen(t *testing.T) {
	// The smallest journal keeps 4,096 of a kind.
	fleet := fleettest.Fleet{Seed: 1, Nodes: 1, Days: 2, Noise: 1400}
	n, h := fleet.Node(0), hubtest.Start(t, hubtest.Options{Bulk: true})
	layout := hub.DefaultLayout()
	layout.JournalBytes = 2 * bus.MaxPayload
	bustest.Must(t, h.Client(hub.AdminRole).Init(t.Context(), layout))
	node, atHub := h.SimNode(n.Name), uint64(0)
	for _, e := range n.Journal {
		var err error
		e.Fact.Serial = 0 // so that only the trimming tells
		atHub, err = node.Uplink.Append(t.Context(), n.StoreID, atHub, e)
		bustest.Must(t, err)
	}
	faults := pick.All(n.Journal, func(e *pb.JournalEntry) bool { return e.GetSubject() == "fault.observed" })
	oldest := stamp.From(faults[len(faults)-4096].GetFact().GetStamp()).Wall

	source, err := replay.FromHub(t.Context(), h.Client(role.Observer), "", time.Time{}, quietly)
	bustest.Must(t, err)
	defer source.Close()
	if source.Len() != 1 || source.From.Before(oldest) || len(source.Lacks) != 1 || source.Lacks[0].Cause != replay.Partial {
		t.Errorf("with faults from %v it has %d recordings from %v, and lacks %+v", oldest, source.Len(), source.From, source.Lacks)
	}
}
