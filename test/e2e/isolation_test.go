package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func isolates(list string) func(rig.View) bool {
	return func(v rig.View) bool { return v.Isolated == list && v.Lists["Unhealthy"] == list }
}

// confirm has the driver read chip 1 now, and waits until the upgrader has taken that in.
func confirm(t *testing.T, n *rig.Node) {
	t.Helper()
	_, err := bus.Reread.Ask(t.Context(), n.Conn(role.Upgrader), &pb.RereadRequest{Chips: []uint32{1}})
	bustest.Must(t, err)
	page, err := n.Conn(role.Observer).Page(t.Context(), &pb.JournalRequest{Filter: "fault.>"})
	bustest.Must(t, err)
	reading := page.GetEntries()[len(page.GetEntries())-1].GetSequence()
	bustest.Eventually(t, "the upgrader to take the reading", func() bool { return n.Snapshot(role.Upgrader).GetPosition().GetSequence() >= reading })
}

func TestIsolationOutlivesAPowerCutAndEndsOnTime(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Kube: true, Huawei: true})
	n.Start()
	n.Flap(1, flaky)
	n.Flap(1, flaky)
	n.KillAll()
	n.Start()
	if v := n.Verdict(1); v.GetUnhealthy() {
		t.Fatalf("after two occurrences: %v", v)
	}
	n.Flap(1, flaky)
	ended := n.Verdict(1).GetEnded()[0]

	v := n.AwaitConfigMap("the isolation", isolates("Ascend910-1"))
	want := rig.Reason{Time: ended.GetSinceMs(), Code: "80e18005", Level: "ManuallySeparateNPU", Type: "FaultFrequency"}
	if got := v.Reasons["Ascend910-1"]; len(got) != 1 || got[0] != want {
		t.Errorf("the reasons are %+v, want %+v", got, want)
	}
	logged := regexp.MustCompile(`chip escalated.*chip=Ascend910-1 .*Times=3 TimeWindow=86400.*occurrences="\S+ \S+ \S+"`)
	if !logged.MatchString(n.Log()) {
		t.Error("no log line names the rule and the three occurrences")
	}

	rules, err := os.ReadFile(filepath.Join(n.ConfigDir, configfile.RulesName))
	bustest.Must(t, err)
	n.WriteConfig(configfile.RulesName, strings.Replace(string(rules), `"Times": 3,`, `"Times": 3, "ReleaseTimeWindow": 3600,`, 1))
	bustest.Eventually(t, "the new window to apply", func() bool { return n.Verdict(1).GetReasons()[0].GetReleaseDueMs() != 0 })

	// The clock stands, so the chip can only leave on the right side of its deadline.
	bustest.Must(t, n.Clock.SetRate(0))
	deadline := time.UnixMilli(ended.GetEndedMs()).Add(time.Hour)
	bustest.Must(t, n.Clock.Advance(deadline.Sub(n.Clock.Now().Wall)-time.Second))
	if confirm(t, n); n.Verdict(1).GetIsolationId() == "" {
		t.Fatal("released a second early")
	}
	bustest.Must(t, n.Clock.Advance(2*time.Second))
	bustest.Eventually(t, "the release", func() bool { return !n.Verdict(1).GetUnhealthy() })
	bustest.Must(t, n.Clock.SetRate(1))

	v = n.AwaitConfigMap("the release", isolates(""))
	if got := v.Releases["Ascend910-1"]; len(v.Reasons) != 0 || len(got) != 1 || got[0].ReleaseType != "Auto" {
		t.Errorf("the reasons are %+v, and the releases %+v", v.Reasons, got)
	}
	if e := n.AwaitEvent("EventReleaseUpgradeFault"); !strings.Contains(e.Message, "Ascend910-1") || !strings.Contains(e.Message, "Auto") {
		t.Errorf("the Event says %q", e.Message)
	}
}

func TestWipedDiskLosesNoIsolationAndAnEditStillReleases(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Kube: true})
	n.Start()
	for range 3 {
		n.Flap(1, flaky)
		n.Flap(2, flaky)
	}
	before := n.AwaitConfigMap("two isolations", isolates("Ascend910-1,Ascend910-2"))
	n.Stop()

	before.Object.Data["ManuallySeparateNPU"] = "Ascend910-2"
	before.Object.ResourceVersion = ""
	_, err := n.Kube.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Update(t.Context(), before.Object, metav1.UpdateOptions{})
	bustest.Must(t, err)
	bustest.Must(t, os.RemoveAll(n.Dir.Service(role.Bus)))

	n.Start()
	if v := n.Verdict(2); !v.GetUnhealthy() {
		t.Fatalf("the first verdict is %v", v)
	}
	after := n.AwaitConfigMap("one isolation", isolates("Ascend910-2"))
	if got, want := after.Reasons["Ascend910-2"], before.Reasons["Ascend910-2"]; len(got) != 1 || got[0] != want[0] {
		t.Errorf("the reasons are %+v, want %+v", got, want)
	}
}

func TestBadPolicyLeavesTheLastGoodOneOverARestart(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{})
	n.Start()
	n.Flap(1, flaky)
	n.WriteConfig(configfile.RulesName, `{"FaultFrequency": [`)
	bustest.Must(t, os.Remove(filepath.Join(n.ConfigDir, configfile.TableName)))
	bustest.Eventually(t, "both problems to be reported", func() bool {
		log := n.Log()
		return strings.Contains(log, configfile.RulesName+":1:") && strings.Contains(log, `problem="`+configfile.TableName)
	})
	n.KillAll()
	n.Start()
	n.Flap(1, flaky)
	n.Flap(1, flaky)
	n.AwaitConfigMap("the isolation", isolates("Ascend910-1"))
	if level := n.Verdict(1).GetEnded()[0].GetLevel(); level != pb.Level_LEVEL_RESTART_NPU {
		t.Errorf("the code is at %v, so the table was lost", level)
	}
}

// kubelet updates a projected volume by writing a new folder and swapping the ..data link.
func TestSymlinkSwapJudgesHistoryByTheNewRules(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{})
	path := func(name string) string { return filepath.Join(n.ConfigDir, name) }
	project := func(folder, rules string) {
		bustest.Must(t, os.Mkdir(path(folder), 0o755))
		bustest.Must(t, os.WriteFile(filepath.Join(path(folder), configfile.RulesName), []byte(rules), 0o644))
		bustest.Must(t, os.Symlink(folder, path("..data_tmp")))
		bustest.Must(t, os.Rename(path("..data_tmp"), path("..data")))
	}
	project("..first", `{}`)
	bustest.Must(t, os.Remove(path(configfile.RulesName)))
	bustest.Must(t, os.Symlink(filepath.Join("..data", configfile.RulesName), path(configfile.RulesName)))
	n.Start()
	n.Flap(3, flaky)
	n.Flap(3, flaky)
	project("..second", `{"FaultFrequency": [{"EventId": ["80E18005"], "TimeWindow": 3600, "Times": 2, "FaultHandling": "ManuallySeparateNPU"}]}`)
	n.AwaitConfigMap("the isolation", isolates("Ascend910-3"))
}
