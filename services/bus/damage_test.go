package bus_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// stoppedBus has a journal of two blocks, whose entries begin with "entry 0;" to "entry 11;", and one snapshot.
func stoppedBus(t *testing.T) (n *bustest.Node, streams string) {
	n = bustest.New(t, "n")
	for i := range 12 {
		n.Publish(role.Resetter, blocked(fmt.Sprintf("entry %d;%s", i, strings.Repeat(" ", 900<<10))))
	}
	n.Save(role.Resetter, &pb.Snapshot{Epoch: "saved"})
	n.StopBus()
	return n, filepath.Join(n.Dir.Service(role.Bus), "jetstream", "$G", "streams")
}

func entries(n *bustest.Node) (numbers []int) {
	for _, f := range n.Facts("") {
		number := -1
		_, _ = fmt.Sscanf(f.GetResetBlocked().GetDetail(), "entry %d;", &number) // -1 fails the comparison
		numbers = append(numbers, number)
	}
	return numbers
}

func setAside(t *testing.T, n *bustest.Node, pattern string) (paths []string) {
	paths, err := filepath.Glob(filepath.Join(n.Dir.Service(role.Bus), "damaged-*", pattern))
	bustest.Must(t, err)
	return paths
}

func misspell(entry int) func([]byte) []byte {
	return func(b []byte) []byte {
		return bytes.Replace(b, fmt.Appendf(nil, "entry %d;", entry), fmt.Appendf(nil, "entry %d:", entry), 1)
	}
}

func end(t *testing.T, n *bustest.Node) (page *pb.JournalResponse) {
	bustest.Eventually(t, "the bus to answer", func() bool {
		page, _ = n.Conn(role.Observer).Page(t.Context(), &pb.JournalRequest{Limit: 1})
		return page != nil
	})
	return page
}

// It also shows if a new version of NATS has changed the format of its blocks.
func TestSoundStreamsSetNothingAside(t *testing.T) {
	t.Parallel()
	n, _ := stoppedBus(t)
	n.StartBus()
	n.Expire(3)
	n.StopBus()
	n.StartBus()
	if kept := setAside(t, n, ""); len(kept) > 0 || len(entries(n)) != 10 {
		t.Errorf("%v was set aside, and the journal holds %v", kept, entries(n))
	}
}

func TestUnreadableJournalIsSetAsideAndTheRestIsRead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		block  string
		damage func([]byte) []byte
		left   []int
		gap    bool // before the next entry
	}{
		"a changed letter":    {"1.blk", misspell(2), []int{0, 1, 3, 4, 5, 6, 7, 8, 9, 10, 11}, false},
		"two changed letters": {"1.blk", func(b []byte) []byte { return misspell(2)(misspell(5)(b)) }, []int{0, 1, 3, 4, 6, 7, 8, 9, 10, 11}, false},
		"a bad length":        {"1.blk", func(b []byte) []byte { return slices.Concat([]byte{1, 0, 0, 0}, b[4:]) }, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, false},
		"a torn write":        {"2.blk", func(b []byte) []byte { return b[:len(b)-5] }, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, false},
		"a bad last entry":    {"2.blk", misspell(11), []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, true},
		"a bad last length":   {"2.blk", func(b []byte) []byte { b[bytes.LastIndex(b, []byte("npuguard.journal."))-22+2] |= 0x80; return b }, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, true},
		"a zeroed block":      {"2.blk", func(b []byte) []byte { return make([]byte, len(b)) }, []int{0, 1, 2, 3, 4, 5, 6, 7, 8}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, streams := stoppedBus(t)
			block := filepath.Join(streams, "JOURNAL", "msgs", c.block)
			found, err := os.ReadFile(block)
			bustest.Must(t, err)
			found = c.damage(found)
			bustest.Must(t, os.WriteFile(block, found, 0o600))

			n.StartBus()
			if got := entries(n); !slices.Equal(got, c.left) {
				t.Errorf("the journal holds %v, want %v", got, c.left)
			}
			n.StopBus()
			n.StartBus()
			kept := setAside(t, n, "JOURNAL/*")
			if len(kept) != 1 {
				t.Fatalf("two starts set aside %v", kept)
			}
			tail, err := os.ReadFile(kept[0])
			if from := len(found) - len(tail); err != nil || !bytes.HasSuffix(found, tail) || !strings.HasSuffix(kept[0], fmt.Sprint("from-", from)) {
				t.Errorf("%s has %d bytes, which are not the block's from there on: %v", kept[0], len(tail), err)
			}
			before := end(t, n).GetLast()
			n.Publish(role.Resetter, blocked("entry 12;"))
			if got := entries(n); !slices.Equal(got, append(c.left, 12)) {
				t.Errorf("with a new entry the journal holds %v", got)
			}
			// Entry i had the sequence i+1.
			if gapless := uint64(slices.Max(c.left) + 1); c.gap && before < 12 || !c.gap && before != gapless {
				t.Errorf("the journal went on after sequence %d", before)
			}
		})
	}
}

func TestASecondDamageBringsNoRetiredSequenceBack(t *testing.T) {
	t.Parallel()
	n, streams := stoppedBus(t)
	for _, name := range []string{"2.blk", "3.blk"} { // the second holds the mark that the first start leaves
		block := filepath.Join(streams, "JOURNAL", "msgs", name)
		found, err := os.ReadFile(block)
		bustest.Must(t, errors.Join(err, os.WriteFile(block, make([]byte, len(found)), 0o600)))
		n.StartBus()
		if last := end(t, n).GetLast(); last < 12 {
			t.Errorf("after the loss of %s the journal goes on from %d, and it had reached 12", name, last)
		}
		n.StopBus()
	}
}

// A folder stands in for a bad sector: it opens, and every read fails.
func TestBlockThatTheDiskCannotReadIsSetAsideWhole(t *testing.T) {
	t.Parallel()
	n, streams := stoppedBus(t)
	block := filepath.Join(streams, "JOURNAL", "msgs", "1.blk")
	bustest.Must(t, errors.Join(os.Remove(block), os.Mkdir(block, 0o700)))
	n.StartBus()
	if got, kept := entries(n), setAside(t, n, "JOURNAL/1.blk"); !slices.Equal(got, []int{9, 10, 11}) || len(kept) != 1 {
		t.Errorf("the journal holds %v, and %v was set aside", got, kept)
	}
}

func TestJournalWithNoSoundRecordBeginsAnew(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	n.Publish(role.Resetter, blocked("entry 0;"))
	was := end(t, n).GetStoreId()
	n.StopBus()
	block := filepath.Join(n.Dir.Service(role.Bus), "jetstream/$G/streams/JOURNAL/msgs/1.blk")
	bustest.Must(t, os.WriteFile(block, make([]byte, 100), 0o600))
	n.StartBus()
	if now, kept := end(t, n).GetStoreId(), setAside(t, n, "JOURNAL/1.blk.from-0"); now == was || len(kept) != 1 {
		t.Errorf("the journal %s is now %s, and %v was set aside", was, now, kept)
	}
}

func TestBadOldSnapshotCostsNoNewerOne(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	n.Save(role.Upgrader, &pb.Snapshot{Epoch: "upgrader"})
	n.Save(role.Resetter, &pb.Snapshot{Epoch: "entry 0;"})
	n.Save(role.Resetter, &pb.Snapshot{Epoch: "newest"})
	n.StopBus()
	block := filepath.Join(n.Dir.Service(role.Bus), "jetstream/$G/streams/STATE/msgs/1.blk")
	found, err := os.ReadFile(block)
	bustest.Must(t, errors.Join(err, os.WriteFile(block, misspell(0)(found), 0o600)))
	n.StartBus()
	if epoch, kept := n.Snapshot(role.Resetter).GetEpoch(), setAside(t, n, "STATE/*"); epoch != "newest" || len(kept) != 1 {
		t.Errorf("the snapshot is of %q, and %v was set aside", epoch, kept)
	}
}

func TestBadSettingsWithoutEntriesStopNoStart(t *testing.T) {
	t.Parallel()
	n, streams := stoppedBus(t)
	bustest.Must(t, os.RemoveAll(filepath.Join(streams, "JOURNAL", "msgs")))
	bustest.Must(t, os.WriteFile(filepath.Join(streams, "JOURNAL", "meta.inf"), []byte("garbage"), 0o600))
	n.StartBus()
	if kept := setAside(t, n, "JOURNAL/meta.inf"); len(kept) != 1 {
		t.Errorf("%v was set aside", kept)
	}
}

func TestUnreadableSettingsReplayNothingAndLoseNoState(t *testing.T) {
	t.Parallel()
	n, streams := stoppedBus(t)
	for _, stream := range []string{"JOURNAL", "STATE"} {
		bustest.Must(t, os.WriteFile(filepath.Join(streams, stream, "meta.inf"), []byte("garbage"), 0o600))
	}
	n.StartBus()
	if got, epoch := entries(n), n.Snapshot(role.Resetter).GetEpoch(); len(got) != 0 || epoch != "saved" {
		t.Errorf("the journal holds %v, and the snapshot is of %q", got, epoch)
	}
	if blocks, settings := setAside(t, n, "JOURNAL/msgs/*.blk"), setAside(t, n, "*/meta.inf"); len(blocks) != 2 || len(settings) != 2 {
		t.Errorf("%v and %v were set aside", blocks, settings)
	}
}

func TestStartLeavesTheSettingsAlone(t *testing.T) {
	t.Parallel()
	n, streams := stoppedBus(t)
	long := time.Unix(1, 0)
	for _, stream := range []string{"JOURNAL", "STATE"} {
		bustest.Must(t, os.Chtimes(filepath.Join(streams, stream, "meta.inf"), long, long))
	}
	n.StartBus()
	for _, stream := range []string{"JOURNAL", "STATE"} {
		if info, err := os.Stat(filepath.Join(streams, stream, "meta.inf")); err != nil || !info.ModTime().Equal(long) {
			t.Errorf("the settings of %s were written again: %v", stream, err)
		}
	}
}
