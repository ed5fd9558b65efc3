package fleet

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// isolatesAtThree is a code of our example rules.
const isolatesAtThree npu.Code = 0x80E18005

// desk is a person with a credential for the hub.
type desk struct {
	t      *testing.T
	hub    *hubtest.Hub
	access hub.Access
}

func (d desk) args(line string) []string {
	words := strings.Fields(line)
	return slices.Concat(words[:1], hubtest.Flags(d.access), []string{"--timeout", bustest.Patience.String()}, words[1:])
}

func mismatch(text string, patterns []string) error {
	for _, pattern := range patterns {
		want, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)"+want).MatchString(text) == absent {
			return fmt.Errorf("want %q in:\n%s", pattern, text)
		}
	}
	return nil
}

func (d desk) try(status int, line string, patterns []string) (string, error) {
	cmd := bench.Command(d.args(line)...)
	out, _ := cmd.CombinedOutput() // the status is checked below
	if got := cmd.ProcessState.ExitCode(); got != status {
		return "", fmt.Errorf("%s ended with %d:\n%s", line, got, out)
	}
	return string(out), mismatch(string(out), patterns)
}

// run gives a command once. Its output must match each pattern, and none that begins with "!".
func (d desk) run(status int, line string, patterns ...string) string {
	d.t.Helper()
	out, err := d.try(status, line, patterns)
	bustest.Must(d.t, err)
	return out
}

// await repeats a command that changes nothing until it does as [desk.run] wants.
func (d desk) await(line string, patterns ...string) (out string) {
	d.t.Helper()
	d.hub.Retry(line, func(context.Context) (err error) { out, err = d.try(0, line, patterns); return err })
	return out
}

func (d desk) awaitText(read func() string, patterns ...string) {
	d.t.Helper()
	d.hub.Retry("a text", func(context.Context) error { return mismatch(read(), patterns) })
}

func (n *linked) isolate(t *testing.T, chips ...npu.ChipID) {
	t.Helper()
	for _, chip := range slices.Repeat(chips, 3) {
		bustest.Must(t, n.Chips.Burst(chip, isolatesAtThree, 1))
	}
	for _, chip := range chips {
		bustest.Eventually(t, "the isolation", func() bool { return n.Verdict(chip).GetIsolationId() != "" })
	}
}

// twoNodes returns a fleet whose nodes are both current, and its operator.
func twoNodes(t *testing.T) (d desk, a, b *linked) {
	h := hubtest.Start(t, hubtest.Options{})
	a, b = newLinked(t, h), newLinked(t, h)
	a.Launch()
	b.Launch()
	d = desk{t, h, h.Access(role.Operator, "on-call")}
	d.await("status --all", `^2 nodes, 2 current`, `^16 chips, 16 healthy`, `^No node needs attention`)
	return d, a, b
}

func TestCommandsReachOneNodeOrAllAndMarkWhatIsStale(t *testing.T) {
	t.Parallel()
	d, a, b := twoNodes(t)
	observer := desk{t, d.hub, d.hub.Access(role.Observer, "viewer")}
	onA, onB := " --node "+a.Name, " --node "+b.Name
	watchAll, watchB := bench.Background(t, observer.args("watch --all --since 1h")...), bench.Background(t, observer.args("watch --since 1h"+onB)...)

	observer.run(1, "isolate 3"+onA, "use an operator's")
	observer.run(1, "status --node nobody", "never heard of")
	d.run(0, "isolate 3 --reason cable"+onA, `^Isolated Ascend910-3.*npuguard release 3`+onA+`$`)
	d.run(0, "isolate 4"+onB)
	observer.run(0, "why 3"+onA, `isolated by .*cable`, `npuguard release 3 .*`+onA+`$`, "!STALE")
	observer.await("history"+onA, `Ascend910-3 .*cable`, "!Ascend910-4")
	observer.run(0, "bundle 3 -o "+t.TempDir()+"/3.tar.gz"+onA, `^Wrote `, `which the hub does not have`, "!The policy")
	observer.await("history --all", a.Name+` +Ascend910-3 (?s:.*)`+b.Name+` +Ascend910-4 `)
	d.run(0, "release 3"+onA, `^Released Ascend910-3`, `back in service`)
	d.run(1, "release 3"+onA, `nothing to release`)
	observer.await("status --all", `^`+b.Name+` +current .* chip 4 isolated`, "!"+a.Name)
	observer.run(0, "status --all --wide", `^`+b.Name+` +Ascend910-4 +isolated +- +isolated by .* release by a person +ManuallySeparateNPU +by hand `)
	d.awaitText(watchAll, a.Name+` +Ascend910-3 `, b.Name+` +Ascend910-4 `)
	d.awaitText(watchB, "Ascend910-4", "!Ascend910-3")

	d.run(0, "pause"+onA, `^Paused resets on `+a.Name)
	d.run(0, "pause --all --for 2h --reason firmware", `^Paused resets on 2 of 2 nodes until `)
	observer.run(0, "status --all", `Resets are paused across the fleet .*firmware`)

	b.Stop()
	observer.await("status --all", `1 current, 1 silent`, `8 unknown`, `^`+b.Name+` +silent .* stale: chip 4 isolated`)
	observer.run(0, "status"+onB, `^STALE: `+b.Name+` is silent`, `Ascend910-4 +isolated`)
	observer.run(0, "why 4 --json"+onB, `"standing": "silent"`)
	d.run(1, "release 4"+onB, `nothing was sent`)
	d.awaitText(watchAll, b.Name+` is silent`)
	d.awaitText(watchB, b.Name+` is silent`)
	d.run(3, "resume --all --timeout 200ms", `^No answer from: .*`+b.Name)
	b.Start()
	bustest.Eventually(t, "the resume to reach the node that was away", func() bool { return b.resetter().GetPause() == nil })
	d.run(0, "resume --all", `on 2 of 2 nodes`, `pause of their own.*: `+a.Name+`$`)
}

func TestMassIsolationAcrossTheFleetIsToldAndUndone(t *testing.T) {
	t.Parallel()
	d, a, b := twoNodes(t)
	web := bench.ServeFleet(t, hubtest.Flags(d.hub.Access(role.Observer, "web")))
	scrape := func() string { return rig.Get(t, web+"/metrics") }
	if out, err := bench.Command(append([]string{"hub", "web"}, hubtest.Flags(d.access)...)...).CombinedOutput(); err == nil || !strings.Contains(string(out), "one for the role observer") {
		t.Errorf("with an operator's credential the web server said %s, %v", out, err)
	}

	a.isolate(t, 0, 1)
	b.isolate(t, 0, 1, 2)
	status := d.await("status --all", `^MASS ISOLATION: 80E18005 isolated 5 chips on 2 nodes`)
	d.run(0, "status --node "+b.Name, "!MASS")
	checkReplay(t, d, a, b)
	d.awaitText(scrape, `^npuguard_fleet_mass_isolation_chips{code="80E18005"} 5$`, `^npuguard_fleet_chips{state="isolated"} 5$`, `^npuguard_fleet_hub_up 1$`)
	hash := regexp.MustCompile(`; hash ([0-9a-f]{12})`).FindStringSubmatch(d.await("status --node "+a.Name, `; hash [0-9a-f]{12}`))[1]
	d.run(0, "status --all", `^Policy `+hash+` on 2 nodes$`)
	d.awaitText(scrape, `^npuguard_fleet_policy_nodes{hash="`+hash+`"} 2$`)
	undo := regexp.MustCompile(`npuguard (release .*)`).FindStringSubmatch(status)[1]

	// While the person reads the list, one of its chips is released and isolated anew, and another joins them.
	cmd := bench.Command(d.args(undo + " --json")...)
	var printed strings.Builder
	cmd.Stdout = &printed
	answer, err := cmd.StdinPipe()
	bustest.Must(t, err)
	asked, err := cmd.StderrPipe()
	bustest.Must(t, err)
	bustest.Must(t, cmd.Start())
	list, err := bufio.NewReader(asked).ReadString('?')
	bustest.Must(t, err)
	bustest.Must(t, mismatch(list, []string{`Release 5 chips on 2 nodes`, b.Name + ` +Ascend910-2 +80E18005`}))
	d.run(0, "release 1 --node "+a.Name)
	a.isolate(t, 1, 5)
	_, err = io.WriteString(answer, "y\n")
	bustest.Must(t, err)
	if err, ended := cmd.Wait(), new(*exec.ExitError); !errors.As(err, ended) || strings.Count(printed.String(), `"applied"`) != 4 || !strings.Contains(printed.String(), "already over") {
		t.Fatalf("the release ended with %v:\n%s", err, &printed)
	}
	d.await("status --all", "!MASS", `2 isolated`, a.Name+` .* chips 1, 5 isolated`)
	d.awaitText(scrape, `!mass_isolation`, `hub_up 1`)

	b.isolate(t, 6)
	d.await("status --all", `3 isolated`)
	b.Stop()
	d.awaitText(scrape, `^npuguard_fleet_node_silent_seconds{node="`+b.Name+`"} `, `^npuguard_fleet_nodes{standing="silent"} 1$`)
	d.run(1, undo+" --yes", `^Released 2 of 3 chips`, b.Name+` Ascend910-6: failed: the node is silent`)

	bustest.Must(t, d.hub.Client(hub.AdminRole).Forget(t.Context(), b.Name))
	d.awaitText(scrape, `^npuguard_fleet_nodes{standing="silent"} 0$`)
	d.hub.Kill(0)
	d.awaitText(scrape, `^npuguard_fleet_hub_up 0$`, `!npuguard_fleet_nodes`)
	d.hub.Restart(0)
	d.awaitText(scrape, `^npuguard_fleet_nodes{standing="current"} 1$`)
}

func TestAMassIsolationIsSeenAcrossClocksThatDisagree(t *testing.T) {
	t.Parallel()
	d, a, b := twoNodes(t)
	bustest.Must(t, b.Clock.StepWall(-time.Hour))
	a.isolate(t, 0, 1)
	b.isolate(t, 0, 1)
	// The hub hears of the clock with the node's next presence, within ten seconds.
	status := d.await("status --all", `^MASS ISOLATION: 80E18005 isolated 4 chips on 2 nodes`, "!is down|waits for")
	d.run(0, regexp.MustCompile(`npuguard (release .*)`).FindStringSubmatch(status)[1]+" --yes", `^Released 4 of 4 chips`)
}

func TestANodeThatHoldsSlotsWithoutNeedIsNamed(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{ResetLimit: 2})
	idle, mute := h.SimNode("idle"), h.SimNode("mute")
	bustest.Must(t, idle.Announce(t.Context(), 5*time.Minute))
	for _, n := range []*hubtest.SimNode{idle, mute} {
		_, err := n.Uplink.Slot(t.Context(), &pb.SlotRequest{Seconds: 3600})
		bustest.Must(t, err)
	}
	out, err := bench.Command(append([]string{"status", "--all"}, hubtest.Flags(h.Access(role.Observer, "test"))...)...).CombinedOutput()
	bustest.Must(t, err)
	bustest.Must(t, mismatch(string(out), []string{`idle .*holds 1 reset slot`, `mute .*holds 1 reset slot`}))
}

// BenchmarkStatusAll times the whole command. Each simulated node has the snapshots of one real node.
func BenchmarkStatusAll(b *testing.B) {
	model := bench.NewNode(b, rig.Options{SimDriver: true, Huawei: true})
	model.Start()
	snapshots := map[role.Role]*pb.Snapshot{}
	for _, r := range rig.Services()[1:] {
		bustest.Eventually(b, "a snapshot", func() bool { snapshots[r] = model.Snapshot(r); return snapshots[r] != nil })
	}
	model.Stop()
	h, nodes := hubtest.Start(b, hubtest.Options{}), 0
	args := append([]string{"status", "--all", "--json"}, hubtest.Flags(h.Access(role.Observer, "bench"))...)
	for _, size := range []int{100, 1000} {
		for ; nodes < size; nodes++ {
			n := h.SimNode(fmt.Sprint("sim-", nodes))
			for r, s := range snapshots {
				bustest.Must(b, n.Save(b.Context(), r, s))
			}
			bustest.Must(b, n.Announce(b.Context(), 5*time.Minute))
			n.Conn.Close()
		}
		b.Run(fmt.Sprint(size, "-nodes"), func(b *testing.B) {
			var cpu time.Duration
			for b.Loop() {
				var f status.Fleet
				cmd := bench.Command(args...)
				out, err := cmd.Output()
				if err != nil || json.Unmarshal(out, &f) != nil || f.Chips["healthy"] != 8*size {
					b.Fatalf("%v: %.500s", err, out)
				}
				cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
}
