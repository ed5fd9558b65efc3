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

func TestSoundStreamsSetNothingAside(t *testing.T) {
	t.Parallel()
	n, _ := stoppedBus(t)
	n.StartBus()
	n.Expire(3)
	n.StopBus()
	n.StartBus()
	if kept := setAside(t, n, ""); len(kept) > 0 || len(entries(n)) != 10 || end(t, n).GetLast() != 12 {
		t.Errorf("%v was set aside, and the journal holds %v", kept, entries(n))
	}
}

func rewrite(t *testing.T, path string, damage func([]byte) []byte) []byte {
	t.Helper()
	found, err := os.ReadFile(path)
	bustest.Must(t, err)
	found = damage(found)
	bustest.Must(t, os.WriteFile(path, found, 0o600))
	return found
}

func zero(b []byte) []byte { return make([]byte, len(b)) }

func inBus(n *bustest.Node, name string) string { return filepath.Join(n.Dir.Service(role.Bus), name) }

func TestUnreadableJournalIsSetAsideAndTheRestIsRead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		block  string
		damage func([]byte) []byte
		left   []int
	}{
		"a changed letter":  {"1.blk", misspell(2), []int{0, 1, 9, 10, 11}},
		"a bad length":      {"1.blk", func(b []byte) []byte { return slices.Concat([]byte{1, 0, 0, 0}, b[4:]) }, []int{9, 10, 11}},
		"a torn write":      {"2.blk", func(b []byte) []byte { return append(b, b[:50]...) }, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}},
		"a bad last entry":  {"2.blk", misspell(11), []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}},
		"a bad last length": {"2.blk", func(b []byte) []byte { b[bytes.LastIndex(b, []byte("npuguard.journal."))-22+2] |= 0x80; return b }, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}},
		"a zeroed block":    {"2.blk", zero, []int{0, 1, 2, 3, 4, 5, 6, 7, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, streams := stoppedBus(t)
			found := rewrite(t, filepath.Join(streams, "JOURNAL", "msgs", c.block), c.damage)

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
			if last := end(t, n).GetLast(); last != 12 {
				t.Errorf("the journal goes on after sequence %d, and it had reached 12", last)
			}
			n.Publish(role.Resetter, blocked("entry 12;"))
			if got := entries(n); !slices.Equal(got, append(c.left, 12)) {
				t.Errorf("with a new entry the journal holds %v", got)
			}
		})
	}
}

// killedBus has the entries 0 to 19, and the seal from when it had five.
func killedBus(t *testing.T) (n *bustest.Node, block, storeID string) {
	n = bustest.New(t, "n")
	var early []byte
	for i := range 20 {
		if i == 5 {
			n.StopBus()
			early = rewrite(t, inBus(n, "seal"), slices.Clone)
			n.StartBus()
		}
		n.Publish(role.Resetter, blocked(fmt.Sprintf("entry %d;", i)))
	}
	storeID = end(t, n).GetStoreId()
	n.StopBus()
	bustest.Must(t, os.WriteFile(inBus(n, "seal"), early, 0o600))
	return n, inBus(n, "jetstream/$G/streams/JOURNAL/msgs/1.blk"), storeID
}

func TestNoSequenceIsGivenOutAgain(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(t *testing.T, n *bustest.Node, block string){
		"after a kill": func(t *testing.T, _ *bustest.Node, block string) { rewrite(t, block, misspell(10)) },
		"with a bad seal": func(t *testing.T, n *bustest.Node, block string) {
			rewrite(t, block, misspell(10))
			rewrite(t, inBus(n, "seal"), func(b []byte) []byte { return bytes.Replace(b, []byte(`"Last":5`), []byte(`"Last":9999999999`), 1) })
		},
		"after a crash that follows the repair": func(t *testing.T, n *bustest.Node, block string) {
			aside := inBus(n, "doubtful/jetstream/$G/streams/JOURNAL/msgs/1.blk")
			bustest.Must(t, errors.Join(os.MkdirAll(filepath.Dir(aside), 0o700), os.WriteFile(aside, rewrite(t, block, misspell(10)), 0o600)))
			rewrite(t, block, func(b []byte) []byte {
				return b[:bytes.LastIndex(b[:bytes.Index(b, []byte("entry 10:"))], []byte("npuguard.journal."))-22]
			})
		},
		"when the gap is lost in its turn": func(t *testing.T, n *bustest.Node, block string) {
			rewrite(t, block, misspell(12))
			n.StartBus()
			n.StopBus()
			rewrite(t, block, misspell(10))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, block, storeID := killedBus(t)
			damage(t, n, block)
			n.StartBus()
			if page := end(t, n); page.GetStoreId() != storeID || page.GetLast() < 20 || page.GetLast() > 200 {
				t.Errorf("the journal %s had reached 20, and %s goes on after %d", storeID, page.GetStoreId(), page.GetLast())
			}
			n.Publish(role.Resetter, blocked("entry 20;"))
			if got, kept := entries(n), setAside(t, n, "JOURNAL/1.blk.from-*"); !slices.Equal(got, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 20}) || len(kept) == 0 {
				t.Errorf("the journal holds %v, and %v was set aside", got, kept)
			}
		})
	}
}

func TestAKillLeavesNoCopyAndNoGap(t *testing.T) {
	t.Parallel()
	n, _, _ := killedBus(t)
	n.StartBus()
	_, noCopies := os.Stat(inBus(n, "doubtful"))
	if kept, last := setAside(t, n, ""), end(t, n).GetLast(); len(kept) > 0 || noCopies == nil || last != 20 || len(entries(n)) != 20 {
		t.Errorf("%v was set aside, and the journal holds %v up to %d: %v", kept, entries(n), last, noCopies)
	}
}

func TestAMissingBlockBringsNoSequenceBack(t *testing.T) {
	t.Parallel()
	n, streams := stoppedBus(t)
	bustest.Must(t, os.Remove(filepath.Join(streams, "JOURNAL", "msgs", "2.blk")))
	n.StartBus()
	if last := end(t, n).GetLast(); last != 12 {
		t.Errorf("the journal goes on from %d, and it had reached 12", last)
	}
}

// A link to a folder stands in for a bad sector: it opens, and every read fails.
func TestBlockThatTheDiskCannotReadIsSetAsideWhole(t *testing.T) {
	t.Parallel()
	n, streams := stoppedBus(t)
	block := filepath.Join(streams, "JOURNAL", "msgs", "1.blk")
	bustest.Must(t, errors.Join(os.Remove(block), os.Symlink(t.TempDir(), block)))
	n.StartBus()
	if got, kept := entries(n), setAside(t, n, "JOURNAL/1.blk.from-0"); !slices.Equal(got, []int{9, 10, 11}) || len(kept) != 1 {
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
	if kept := setAside(t, n, "JOURNAL/whole/meta.inf"); len(kept) != 1 {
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
	if blocks, settings := setAside(t, n, "JOURNAL/whole/msgs/*.blk"), setAside(t, n, "*/whole/meta.inf"); len(blocks) != 2 || len(settings) != 2 {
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

func TestABlockThatGoesBadWhileItGrowsIsSetAside(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	n.Publish(role.Resetter, blocked("entry 0;"))
	n.Publish(role.Resetter, blocked("entry 1;"))
	n.StopBus()
	n.StartBus()
	n.Publish(role.Resetter, blocked("entry 2;")) // NATS now has the block in memory
	rewrite(t, inBus(n, "jetstream/$G/streams/JOURNAL/msgs/1.blk"), misspell(1))
	n.Publish(role.Resetter, blocked("entry 3;"))
	n.StopBus()
	n.StartBus()
	if got, kept := entries(n), setAside(t, n, "JOURNAL/1.blk.from-*"); !slices.Equal(got, []int{0}) || len(kept) != 1 || end(t, n).GetLast() < 4 {
		t.Errorf("the journal holds %v up to %d, and %v was set aside", got, end(t, n).GetLast(), kept)
	}
}

func TestABlockThatIsMissingAfterAKillBringsNoSequenceBack(t *testing.T) {
	t.Parallel()
	n, streams := stoppedBus(t)
	bustest.Must(t, os.Remove(inBus(n, "seal")))
	n.StartBus()
	var running []byte
	bustest.Eventually(t, "the seal of a running bus", func() bool {
		running, _ = os.ReadFile(inBus(n, "seal"))
		return len(running) > 0
	})
	n.Publish(role.Resetter, blocked("entry 12;"))
	n.StopBus()
	bustest.Must(t, errors.Join(os.WriteFile(inBus(n, "seal"), running, 0o600), os.Remove(filepath.Join(streams, "JOURNAL", "msgs", "2.blk"))))
	n.StartBus()
	if last, got := end(t, n).GetLast(), entries(n); last < 13 || len(got) != 9 {
		t.Errorf("the journal holds %v and goes on from %d, and it had reached 13", got, last)
	}
}
