package e2e

import (
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// testdata/format-1.tar.gz is a state directory of format 1, less its credentials. It must never be made
// again: it stands for what users have on disk. On its node, with our example files and resets on, chip 1 had
// the flaky fault three times and chip 2 twice, chip 3 was isolated by hand, chip 5 was reset once, resets
// were paused, and every process was killed.
func TestFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Resets: true, Args: []string{"--node-name=fixture", "--config-dir", t.TempDir()}})
	n.Name = "fixture"
	if out, err := exec.Command("tar", "-C", string(n.Dir), "-xzf", "testdata/format-1.tar.gz").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	bustest.Must(t, n.Clock.StepWall(time.Unix(1798190803, 0).Add(time.Hour).Sub(n.Clock.Now().Wall)))
	n.Start()

	v := n.AwaitConfigMap("both isolations", isolates("Ascend910-1,Ascend910-3"))
	if got := v.Reasons["Ascend910-1"]; len(got) != 1 || got[0].Code != "80e18005" {
		t.Errorf("the reasons of chip 1 are %+v", got)
	}
	if why := n.Verdict(3).GetReasons()[0].GetWhy(); why != "a bent pin" {
		t.Errorf("chip 3 was isolated for %q", why)
	}
	if chip := n.Verdict(3); chip.GetLife().GetStage() != pb.Stage_STAGE_ISOLATED || chip.GetLife().GetSinceMs() != chip.GetReasons()[0].GetUpgradeTimeMs() {
		t.Errorf("the life of chip 3 is %v", chip.GetLife())
	}
	resets := n.Snapshot(role.Resetter).GetResetter()
	if resets.GetBudget().GetNode().GetLeft() != 2 || resets.GetPause().GetWhy() != "maintenance" || resets.GetLast().GetResult().GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED {
		t.Errorf("the resetter has %v", resets)
	}
	if kept, _ := filepath.Glob(filepath.Join(n.Dir.Service(role.Bus), "damaged-*")); len(kept) > 0 {
		t.Errorf("%v was set aside", kept)
	}
	if old := n.Facts("reset.finished"); len(old) != 1 {
		t.Errorf("the journal has %d resets", len(old))
	}
	record, err := n.Conn(role.Observer).Record(t.Context(), &pb.RecordRequest{})
	bustest.Must(t, err)
	kinds, flaps := map[pb.RecordKind]int{}, map[uint32]uint64{}
	for _, e := range record.GetEntries() {
		kinds[e.GetKind()]++
		for _, c := range e.GetDay().GetCodes() {
			if c.GetCode() == uint64(flaky) {
				flaps[e.GetChip()] += c.GetCount()
			}
		}
	}
	if kinds[pb.RecordKind_RECORD_KIND_ISOLATION] != 2 || kinds[pb.RecordKind_RECORD_KIND_RESET] != 2 || kinds[pb.RecordKind_RECORD_KIND_COMMAND] != 2 ||
		kinds[pb.RecordKind_RECORD_KIND_HOOK] != len(n.Facts("reset.hook")) || flaps[1] != 3 || flaps[2] != 2 {
		t.Errorf("the record has %v, and counts %v", kinds, flaps)
	}
	if first := n.Facts("")[0].GetStamp().GetWallNanos() / 1e6; record.GetWholeSinceMs() != first {
		t.Errorf("the record is whole since %d, and the journal begins at %d", record.GetWholeSinceMs(), first)
	}
	var replayed replay.Report
	out, err := n.Command("replay", "--json", "--config-dir", n.ConfigDir).Output()
	if bustest.Must(t, errors.Join(err, json.Unmarshal(out, &replayed))); !replayed.Exact || replayed.Confirmed < 2 {
		t.Errorf("the journal's decisions are not made again: %s", out)
	}
	// The files are gone, so this takes the saved policy as well as the saved count.
	n.Flap(2, flaky)
	n.AwaitConfigMap("a third isolation", isolates("Ascend910-1,Ascend910-2,Ascend910-3"))
}
