package bus_test

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	busserver "github.com/npuguard/npuguard/services/bus"
)

// trouble gives chip 5 one more fault, and an isolation under the id.
func trouble(n *bustest.Node, id string) {
	event := &pb.FaultEvent{Chip: 5, Code: 1, Assertion: pb.Assertion_ASSERTION_NOTICE, Stamp: n.Clock.Now().Proto()}
	n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{event}}}})
	reason := &pb.Reason{Code: 1, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU}
	n.Publish(role.Upgrader, &pb.Fact{Id: id, Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{Chip: 5, Reason: reason}}})
}

// recorded checks that the record has these isolations, so many faults, and so many losses.
func recorded(t *testing.T, n *bustest.Node, isolations []string, faults uint64, losses int) (page *pb.RecordResponse) {
	t.Helper()
	bustest.Eventually(t, "the record", func() bool {
		page, _ = n.Conn(role.Observer).Record(t.Context(), &pb.RecordRequest{Chip: proto.Uint32(5)})
		return page != nil && page.GetBehind() == 0
	})
	var ids []string
	var count uint64
	for _, e := range page.GetEntries() {
		if e.GetDay() != nil {
			count += e.GetDay().GetCodes()[0].GetCount()
		} else {
			ids = append(ids, e.GetFact().GetId())
		}
	}
	if !slices.Equal(ids, isolations) || count != faults || len(page.GetLosses()) != losses {
		t.Errorf("the record has %v, %d faults and the losses %v; want %v, %d and %d", ids, count, page.GetLosses(), isolations, faults, losses)
	}
	return page
}

func recordCopies(n *bustest.Node, name string) []string {
	path := filepath.Join(inBus(n, "record"), name)
	return []string{path, path + ".spare"}
}

func TestTheRecordOutlivesItsJournal(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	trouble(n, "a")
	first := recorded(t, n, []string{"a"}, 1, 0)
	n.Expire(3)
	trouble(n, "b")
	recorded(t, n, []string{"a", "b"}, 2, 0)

	n.StopBus()
	bustest.Must(t, os.RemoveAll(inBus(n, "jetstream")))
	n.StartBus()
	trouble(n, "c")
	page := recorded(t, n, []string{"a", "b", "c"}, 3, 1)
	if page.GetRecordId() != first.GetRecordId() || page.GetStoreId() == first.GetStoreId() || page.GetWholeSinceMs() <= page.GetBeginsMs() {
		t.Errorf("after %v came %v", first, page)
	}
}

// An older bus, after a roll-back, leaves the record as it is while the journal goes on.
func TestTheRecordGoesOnFromAnyEarlierSaveAndTellsWhatItMissed(t *testing.T) {
	t.Parallel()
	n, earlier := bustest.New(t, "n"), t.TempDir()
	trouble(n, "a")
	recorded(t, n, []string{"a"}, 1, 0)
	n.StopBus()
	bustest.Must(t, os.CopyFS(earlier, os.DirFS(inBus(n, "record"))))
	n.StartBus()
	trouble(n, "b")
	trouble(n, "c")
	recorded(t, n, []string{"a", "b", "c"}, 3, 0)
	putBack := func(names ...string) {
		n.StopBus()
		for _, name := range names {
			old, err := os.ReadFile(filepath.Join(earlier, name))
			for _, path := range recordCopies(n, name) {
				bustest.Must(t, errors.Join(err, os.WriteFile(path, old, 0o600)))
			}
		}
		n.StartBus()
	}
	// Each is what a kill in the middle of a save leaves.
	for _, unsaved := range [][]string{{"head"}, {"head", "day-5"}, {"head", "isolation-5"}} {
		putBack(unsaved...)
		recorded(t, n, []string{"a", "b", "c"}, 3, 0)
	}
	n.Expire(5)
	putBack("head", "day-5", "isolation-5")
	recorded(t, n, []string{"a", "c"}, 2, 1)
}

func TestDamageToTheRecordIsMendedOrTold(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	trouble(n, "a")
	recorded(t, n, []string{"a"}, 1, 0)
	spoil := func(paths ...string) {
		n.StopBus()
		for _, path := range paths {
			rewrite(t, path, func(b []byte) []byte { b[len(b)/2]++; return b })
		}
		n.StartBus()
	}
	spoil(recordCopies(n, "head")...)
	recorded(t, n, []string{"a"}, 1, 0)
	n.Expire(3)
	for _, path := range recordCopies(n, "isolation-5") {
		spoil(path)
		recorded(t, n, []string{"a"}, 1, 0)
	}
	spoil(recordCopies(n, "isolation-5")...)
	trouble(n, "b")
	if loss := recorded(t, n, []string{"b"}, 2, 1).GetLosses(); len(loss) == 1 && loss[0].GetKind() != pb.RecordKind_RECORD_KIND_ISOLATION {
		t.Errorf("it has lost %v", loss)
	}
	if kept := setAside(t, n, "record/isolation-5*"); len(kept) != 2 {
		t.Errorf("%v was set aside", kept)
	}
}

func TestTheRecordIsKeptThoughNobodyAsksAndItsDiskFails(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	recorded(t, n, nil, 0, 0)
	blocked := recordCopies(n, "isolation-5")[1]
	bustest.Must(t, os.MkdirAll(blocked, 0o700)) // no file can take its place
	trouble(n, "a")
	recorded(t, n, []string{"a"}, 1, 0)
	n.StopBus()
	bustest.Must(t, os.Remove(blocked))
	n.StartBus()
	trouble(n, "b")
	bustest.Eventually(t, "a save", func() bool { _, err := os.Stat(blocked); return err == nil })
	recorded(t, n, []string{"a", "b"}, 2, 0)
}

func TestABusWithoutAStoreStillAnswersForTheRecord(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	trouble(n, "a")
	recorded(t, n, []string{"a"}, 1, 0)
	n.StopBus()
	ctx, stop := context.WithCancel(t.Context())
	s, err := busserver.Start(ctx, busserver.Storeless(busserver.Config{Dir: n.Dir, Node: n.Name, Listen: netip.MustParseAddrPort("127.0.0.1:0"), Log: n.Log}))
	bustest.Must(t, err)
	recorded(t, n, []string{"a"}, 1, 0)
	stop()
	bustest.Must(t, s.Wait())
}
