package metrics

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type scraper struct {
	t       *testing.T
	handler http.Handler
}

func serve(t *testing.T, n *bustest.Node, expected ...role.Role) scraper {
	opts := n.Options()
	opts.Log = slog.New(slog.DiscardHandler) // the observer may outlive the test by a moment
	return scraper{t, Handler(t.Context(), n.Name, nodelink.Observe(t.Context(), opts, expected))}
}

func (s scraper) scrape() string {
	answer := httptest.NewRecorder()
	s.handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer.Body.String()
}

// await waits for one scrape with all the samples, which are written without the prefix and the node.
func (s scraper) await(samples ...string) (text string) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Log(text)
		}
	}()
	bustest.Eventually(s.t, fmt.Sprint(samples), func() bool {
		text = strings.NewReplacer(prefix, "", `{node="n"}`, "", `node="n",`, "", `,node="n"`, "").Replace(s.scrape())
		return !slices.ContainsFunc(samples, func(sample string) bool { return !strings.Contains(text, "\n"+sample+"\n") })
	})
	return text
}

// troubled is a node on which every metric has a sample.
func troubled(t *testing.T) *bustest.Node {
	n, worked := bustest.New(t, "n"), &pb.Maintenance{SinceMs: 1, UntilMs: 4e12}
	n.Save(role.Detector, &pb.Snapshot{Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{
		Inventory: &pb.Inventory{Product: pb.Product_PRODUCT_A2, ChipModel: "910B3", DriverVersion: "24\"1\n", MissingChips: 1,
			Offering: &pb.Offering{Division: pb.Division_DIVISION_SHARES, Shares: 100},
			Topology: &pb.Topology{Gaps: []*pb.Topology_Gap{{Cause: "busy"}}}},
		Blindness: &pb.Blindness{Driver: "gone"}, DiscardedEvents: 4,
		Contests: []*pb.Contest{{Chip: 0, Claimants: []*pb.Claimant{{Pod: "ns/a"}, {Pod: "ns/b"}}}},
	}}})
	n.Save(role.Upgrader, &pb.Snapshot{Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{
		Brake: &pb.BrakeState{SinceMs: 1}, Maintenance: []*pb.MaintenanceOrder{{Chips: []uint32{4}, Maintenance: worked}},
		Switches: &pb.SwitchHealth{
			Level: pb.SwitchLevel_SWITCH_LEVEL_SEPARATE, Faults: []*pb.JudgedSwitchFault{{}, {}}, Problems: []*pb.Problem{{File: configfile.SwitchName}},
		},
		Policy: &pb.Policy{
			Problems: []*pb.Problem{{File: configfile.RulesName}, {File: configfile.TableName, Warning: true}},
			Rules:    &pb.Rules{Frequency: []*pb.FrequencyRule{{Codes: []uint64{9}, MaxReleases: 3}}},
		},
		Health: &pb.Health{Inventory: &pb.Inventory{MissingChips: 1, MissingOverdue: true}, Chips: []*pb.ChipHealth{{
			Chip: &pb.Chip{Name: "c0", Part: &pb.Part{DieId: "D", Serial: "S\""}}, Wear: &pb.Wear{RetiredPages: 16, SingleBit: 1, MultiBit: 2, TotalSingleBit: 3, TotalMultiBit: 4},
			Life: &pb.Life{Causes: []*pb.Life_Cause{{Code: 9, Kind: pb.ReasonKind_REASON_KIND_FREQUENCY, AutomaticReleases: 1, ProbationUntilMs: 4e12}}},
		}, {
			Chip:      &pb.Chip{Id: 1, Name: "c1", VnpusGone: &pb.VnpusGone{Vnpus: []*pb.Vnpu{{}, {}}}},
			Unhealthy: true, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, IsolationId: "i", Blind: "silent",
			NetworkUnhealthy: true, NetworkLevel: pb.Level_LEVEL_PRE_SEPARATE_NPU, Faults: []*pb.Fault{{Code: 7}}, Life: &pb.Life{SinceMs: 1},
			Reasons: []*pb.Reason{{ReleaseAfterSeconds: new(uint32(60)), ReleaseDueMs: 90_500}},
		}, {Chip: &pb.Chip{Id: 2, Name: "c2"}, Blind: "silent"}, {
			Chip: &pb.Chip{Id: 3, Name: "c3"}, Unhealthy: true, Level: pb.Level_LEVEL_SEPARATE_NPU,
			Reasons: []*pb.Reason{{Code: 7, Level: pb.Level_LEVEL_SEPARATE_NPU, ReleaseAfterSeconds: new(uint32(60)), ReleaseDueMs: 4e12}},
		}, {Chip: &pb.Chip{Id: 4, Name: "c4"}, Unhealthy: true, Maintenance: worked}, {
			Chip: &pb.Chip{Id: 5, Name: "c5"}, Unhealthy: true, Wear: &pb.Wear{RetiredPages: 15},
			Check: &pb.Check{Out: true, Failures: 2, TryId: "t", ChangedMs: 4e12}, Life: &pb.Life{Stage: pb.Stage_STAGE_CHECKING},
		}}},
	}}})
	n.Save(role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{
		Mode: pb.ResetMode_RESET_MODE_DRY_RUN, Pause: &pb.ResetPause{}, Resetting: []uint32{0}, Deferrals: []*pb.Deferral{{Group: []uint32{7}}},
		Drains:  []*pb.Drain{{Chip: 1, Group: []uint32{1}, GivenUp: true, Obstacles: []*pb.EvictionObstacle{{Pod: "a/b"}}}},
		Reboots: &pb.Reboots{Withheld: "it has had two", BarredUntilMs: 4e12}, Orders: []*pb.OpenOrder{{Chip: 7}},
		Blocked: []*pb.ResetBlocked{{Chip: 1, Cause: pb.BlockCause_BLOCK_CAUSE_IN_USE, Holders: []*pb.Holder{{Chip: 1, Pid: 9}}}},
		Budget:  &pb.ResetBudget{Node: &pb.ResetBudget_Tokens{Left: 1}, Chips: map[uint32]*pb.ResetBudget_Tokens{1: {Left: 2}}},
	}}})
	n.Save(role.Hookrunner, &pb.Snapshot{Body: &pb.Snapshot_Hookrunner{Hookrunner: &pb.HookrunnerState{Notices: []*pb.QueuedNotice{
		{Todo: []*pb.QueuedNotice_Delivery{{Plugin: "gone", Missed: true}}}, {Todo: []*pb.QueuedNotice_Delivery{{Plugin: "gone"}, {Plugin: "slow"}}},
	}}}})
	n.Save(role.Allocator, &pb.Snapshot{Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{
		Usage: &pb.Usage{Holders: []*pb.Holder{{Pod: "a/b", Unit: "c0-7", Units: 3}}}, JobProblems: []string{"cannot write"},
		VnpuProblems: []string{"made by hand"}, DraProblem: "forbidden",
	}}})
	n.Save(role.Cmwriter, &pb.Snapshot{Body: &pb.Snapshot_Cmwriter{Cmwriter: &pb.CmwriterState{
		FailedWrites: 6, Written: &pb.Stamp{WallNanos: 5e9}, DroppedEvents: []*pb.CmwriterState_Drops{{Class: pb.EventClass_EVENT_CLASS_RELEASE, Count: 3}},
		Doubts: []*pb.Doubt{{Chip: 2, Cause: pb.WithholdCause_WITHHOLD_CAUSE_DRIVER, Withheld: true}},
	}}})
	answerAs(t, n, role.Cmwriter)
	answerAs(t, n, role.Resetter) // or no step has a time
	return n
}

func answerAs(t *testing.T, n *bustest.Node, r role.Role) {
	bustest.Must(t, bus.Status(r).Serve(t.Context(), n.Conn(r), func(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
		return &pb.StatusResponse{}, nil
	}))
}

func TestStatesComeFromTheSnapshots(t *testing.T) {
	n := troubled(t)
	bustest.Must(t, bus.Status(role.Upgrader).Serve(t.Context(), n.Conn(role.Upgrader), func(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
		return &pb.StatusResponse{WaitingFor: []string{"the policy"}}, nil
	}))
	s := serve(t, n)
	if text := s.await(`chip_healthy{chip="c1"} 0`, `service_up{component="detector"} 0`); strings.Contains(text, `_healthy{chip="c0"}`) {
		t.Error("a chip is called healthy while the detector is down")
	}
	s.await(`switches_state{state="unhealthy"} 1`, `switches_known 0`, `switches_level 5`, `switches_active_faults 2`)
	answerAs(t, n, role.Detector)
	s.await(strings.Split(`chip_healthy{chip="c0"} 1
switches_known 1
chip_healthy{chip="c1"} 0
chip_withheld{cause="driver",chip="c2"} 1
disk_full 0
disk_reserve_bytes 6.7108864e+07
disk_writable 1
chip_network_healthy{chip="c1"} 0
chip_level{chip="c1"} 9
chip_network_level{chip="c1"} 7
chip_isolated{chip="c0"} 0
chip_isolated{chip="c1"} 1
chip_present{chip="c1"} 1
chip_blind{chip="c1"} 1
chip_in_use{chip="c0"} 1
chip_contested{chip="c0"} 1
chip_in_use{chip="c1"} 0
chip_needs_repair{chip="c1"} 1
chip_active_faults{chip="c1"} 1
chip_release_timestamp_seconds{chip="c3"} 4e+09
chip_return_timestamp_seconds{chip="c3"} 4e+09
chip_cause{cause="rule",chip="c3"} 1
chip_cause{cause="withheld",chip="c2"} 1
chip_next_step{by="npuguard",chip="c3",step="release"} 1
chip_next_step_timestamp_seconds{chip="c3"} 4e+09
chip_next_step{by="npuguard",chip="c4",step="wait"} 1
missing_chips_next_step{by="person",step="reboot"} 1
chip_in_maintenance{chip="c3"} 0
chip_in_maintenance{chip="c4"} 1
node_maintenance_end_timestamp_seconds 0
chip_drain{chip="c1",state="given-up"} 1
chip_eviction_obstacles{chip="c1"} 1
chip_checking{chip="c3"} 0
chip_checking{chip="c5"} 1
chip_check_failures{chip="c5"} 2
chip_needs_repair{chip="c5"} 0
chip_probation_end_timestamp_seconds{chip="c0"} 4e+09
chip_releases_left{chip="c0"} 2
chip_part_info{chip="c0",id="0",serial_number="S\"",vdie_id="D"} 1
chip_retired_pages{chip="c0"} 16
chip_worn{chip="c0"} 1
chip_worn{chip="c5"} 0
chip_ecc_errors{chip="c0",kind="multi-bit"} 2
chip_ecc_lifetime_errors{chip="c0",kind="single-bit"} 3
resets_deferred 1
notices_waiting 2
notice_plugins_unreachable 1
reset_orders_waiting 1
reboot_asked 0
reboot_withheld 1
reboot_barred_until_timestamp_seconds 4e+09
chip_resetting{chip="c0"} 1
chip_reset_blocked{cause="in-use",chip="c1"} 1
chip_reset_tokens{chip="c1"} 2
node_reset_tokens 1
reset_mode{mode="dry-run"} 1
reset_mode{mode="on"} 0
reset_paused 1
node_info{chip_model="910B3",driver_version="24\"1\n",product="a2"} 1
driver_blind 1
driver_polling_only 0
rank_addresses_missing 1
driver_events_discarded_total 4
usage_known 1
jobs_served 0
offering{way="shares"} 1
chip_units{chip="c0",kind="share"} 100
chip_units_in_use{chip="c0",kind="share"} 3
chip_units_offered{chip="c1",kind="share"} 0
chip_vnpus_gone{chip="c1"} 2
vnpu_problems 1
resource_slice_stale 1
configmap_write_failures_total 6
configmap_last_write_timestamp_seconds 5
kubernetes_events_dropped_total{class="release"} 3
kubernetes_events_dropped_total{class="repair"} 0
config_last_load_successful{file="faultCode.json"} 1
config_last_load_successful{file="faultCustomization.json"} 0
config_problems{file="faultCode.json",kind="warning"} 1
service_ready{component="bus"} 1
service_up{component="upgrader"} 1
service_ready{component="upgrader"} 0
service_up{component="allocator"} 0`, "\n")...)
}

func TestOnlyExpectedServicesAreMissed(t *testing.T) {
	if text := serve(t, troubled(t), role.Bus, role.Detector).await(`service_up{component="detector"} 0`); strings.Contains(text, `"allocator"`) {
		t.Error("an allocator that is no longer started is reported")
	}
	serve(t, bustest.New(t, "n"), role.Bus, role.Allocator).await(`service_up{component="allocator"} 0`)
}

func TestEventsAreCountedOnceFromTheStartAndAcrossARestartOfTheBus(t *testing.T) {
	n := troubled(t)
	faults := func(events ...*pb.FaultEvent) {
		n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: events}}})
	}
	occur := func(chip uint32, code npu.Code) *pb.FaultEvent {
		return &pb.FaultEvent{Chip: chip, Code: uint64(code), Assertion: pb.Assertion_ASSERTION_OCCUR, Stamp: n.Clock.Now().Proto()}
	}
	escalate := func(serial uint64, r *pb.Reason) {
		r.Level = pb.Level_LEVEL_MANUALLY_SEPARATE_NPU
		n.Publish(role.Upgrader, &pb.Fact{Epoch: "e", Serial: serial, Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{Chip: 1, Reason: r}}})
	}
	faults(occur(1, 7))
	stored := time.Now().UnixMilli()
	bustest.Eventually(t, "the next millisecond", func() bool { return time.Now().UnixMilli() > stored })
	s := serve(t, n)
	s.await(`resets_total{outcome="failed"} 0`, `faults_total{chip="c1"} 0`)

	faults(&pb.FaultEvent{Chip: 1, Assertion: pb.Assertion_ASSERTION_NOTICE, Repeats: 9}, &pb.FaultEvent{Chip: 1, Assertion: pb.Assertion_ASSERTION_RECOVER})
	escalate(1, &pb.Reason{Kind: pb.ReasonKind_REASON_KIND_FREQUENCY})
	escalate(1, &pb.Reason{Kind: pb.ReasonKind_REASON_KIND_FREQUENCY})
	escalate(2, &pb.Reason{Kind: pb.ReasonKind_REASON_KIND_AUTOFILL})
	escalate(3, &pb.Reason{Adopted: true})

	n.StopBus()
	if text := s.await(`service_up{component="bus"} 0`); strings.Contains(text, "chip_healthy") {
		t.Error("health is reported while nothing is known of it")
	}
	n.StartBus()

	info := &pb.Reset{Group: []*pb.Chip{{Id: 0}}, StartedMs: 1000, Order: &pb.ResetOrder{}}
	n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}})
	faults(occur(0, npu.CodeDropped), occur(0, 7), occur(1, npu.CodeDropped), occur(4, 7))
	for _, kind := range []pb.DrainStep_Kind{pb.DrainStep_KIND_BEGAN, pb.DrainStep_KIND_EVICTED, pb.DrainStep_KIND_GAVE_UP} {
		n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_DrainStep{DrainStep: &pb.DrainStep{Kind: kind, Pods: []string{"a/b", "a/c"}}}})
	}
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Burst{Burst: &pb.Burst{Shares: []*pb.Burst_Share{{Chip: 1, Count: 3}, {Chip: 2, Count: 1, Counted: true}}}}})
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Released{Released: &pb.Released{Chip: 1, Release: &pb.Release{
		Kind: pb.ReleaseKind_RELEASE_KIND_AUTO, Withdrawn: true, Reason: &pb.Reason{Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU},
	}}}})
	n.Publish(role.Hookrunner, &pb.Fact{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{
		Hook: pb.Hook_HOOK_PRE_RESET, Outcome: pb.HookOutcome_HOOK_OUTCOME_TIMED_OUT, DurationNanos: 2e9,
	}}})
	n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{
		Info: info, FinishedMs: 43_000, Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED},
	}}})
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_PartChanged{PartChanged: &pb.PartChanged{Chip: 1, Before: &pb.Part{DieId: "A"}, After: &pb.Part{DieId: "B"}}}})
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_PartNews{PartNews: &pb.PartNews{Chip: 1, Kind: pb.PartNews_KIND_RECORD_CAME}}})
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{
		Chip: 1, Brought: true, Reason: &pb.Reason{Kind: pb.ReasonKind_REASON_KIND_FREQUENCY, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU},
	}}})
	for _, result := range []*pb.CheckResult{nil, {End: pb.CheckEnd_CHECK_END_FAILED}} {
		n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_CheckChanged{CheckChanged: &pb.CheckChanged{Check: &pb.Check{}, Result: result}}})
	}
	for _, kind := range []pb.ReleaseKind{pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED, 41, 42} {
		n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Released{Released: &pb.Released{Release: &pb.Release{Kind: kind}}}})
	}
	s.await(`faults_total{chip="c0"} 1`, `faults_total{chip="c1"} 11`, `isolations_total{chip="c1"} 2`,
		`escalations_total{kind="frequency"} 1`, `escalations_total{kind="manual"} 1`, `escalations_total{kind="adopted"} 1`,
		`releases_total{kind="policy-changed"} 1`, `releases_total{kind="unknown"} 2`, `releases_total{kind="withdrawn"} 1`, `releases_total{kind="auto"} 0`,
		`faults_total{chip="c4"} 0`, `faults_put_down_total{chip="c1"} 3`, `faults_put_down_total{chip="c2"} 0`, `isolations_withdrawn_total{chip="c1"} 1`,
		`drain_steps_total{step="gave-up"} 1`, `drain_steps_total{step="ended"} 0`, `pods_evicted_total 2`, `ordered_resets_total{outcome="failed"} 1`,
		`part_changes_total{chip="c1"} 1`, `escalations_total{kind="brought"} 1`, `checks_total{result="failed"} 1`, `checks_total{result="passed"} 0`, `hooks_total{hook="PreReset",outcome="deferred"} 0`,
		`resets_total{outcome="failed"} 1`, `reset_duration_seconds_sum{outcome="failed"} 42`,
		`hooks_total{hook="PreReset",outcome="timed-out"} 1`, `hook_duration_seconds_sum{hook="PreReset"} 2`)
}

func TestNamesAreConventionalAndDocumented(t *testing.T) {
	n := troubled(t)
	answerAs(t, n, role.Detector)
	answerAs(t, n, role.Upgrader)
	s := serve(t, n)
	s.await(`usage_known 1`, `chip_return_timestamp_seconds{chip="c3"} 4e+09`)
	text := s.scrape()
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}

	var want []string
	for _, m := range regexp.MustCompile(`# HELP (\S+) (.*)\n# TYPE \S+ (\w+)\n(.*)`).FindAllStringSubmatch(text, -1) {
		var labels []string
		for _, l := range regexp.MustCompile(`[{,](\w+)="`).FindAllStringSubmatch(m[4], -1) {
			if l[1] != "node" && l[1] != "le" {
				labels = append(labels, "`"+l[1]+"`")
			}
		}
		want = append(want, fmt.Sprintf("| `%s` | %s | %s | %s |", m[1], m[3], strings.Join(labels, ", "), m[2]))
	}
	var source []byte
	for _, file := range []string{"node.go", "repair.go", "switches.go", "trust.go", "units.go", "week.go"} {
		more, err := os.ReadFile(file)
		bustest.Must(t, err)
		source = append(source, more...)
	}
	if written := regexp.MustCompile(`\.(put|flag)\(`).FindAll(source, -1); len(want) != len(written)+len(newEvents().collectors()) {
		t.Errorf("only %d metrics have a sample: give the test's node what the others need", len(want))
	}
	docs, err := os.ReadFile("../../../docs/reference/monitoring.md")
	bustest.Must(t, err)
	if !slices.Equal(want, regexp.MustCompile("(?m)^\\| `"+prefix+".*").FindAllString(string(docs), -1)) {
		t.Errorf("the table in docs/reference/monitoring.md should be:\n%s", strings.Join(want, "\n"))
	}
}
