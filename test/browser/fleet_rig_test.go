//go:build browser

package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// member describes a simulated node of 16 chips, all of whose services are ready.
type member struct {
	isolated       []uint32 // by a rule, at began, for four hours
	faulty         []uint32
	maintained     []uint32
	heldBack       []uint32
	checking       []uint32 // new parts, whose serial is SN and their id
	began          time.Time
	pause          *pb.ResetPause
	switches       *pb.SwitchHealth
	silent, behind bool
	canary         bool // it has other rules than the rest
}

// stay joins, and keeps the hub believing it for as long as the test takes.
func (m member) stay(t *testing.T, n *hubtest.SimNode) {
	t.Helper()
	bustest.Must(t, m.join(t.Context(), n))
	var announcing sync.WaitGroup
	t.Cleanup(announcing.Wait)
	announcing.Go(func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(30 * time.Second):
				_ = m.announce(t.Context(), n) // the test may have stopped the hub
			}
		}
	})
}

// join tells the hub of the node.
func (m member) join(ctx context.Context, n *hubtest.SimNode) error {
	health, began := &pb.Health{}, m.began.UnixMilli()
	for id := range uint32(16) {
		health.Chips = append(health.Chips, &pb.ChipHealth{Chip: &pb.Chip{Id: id, Name: fmt.Sprint("Ascend910-", id), ResetGroup: []uint32{id}}})
	}
	upgrader := &pb.UpgraderState{Health: health, Switches: m.switches, Policy: &pb.Policy{}}
	if m.canary {
		upgrader.Policy.Rules = &pb.Rules{AutofillReleaseSeconds: 60}
	}
	if len(m.isolated) > 0 {
		upgrader.Glossary = &pb.Glossary{Entries: []*pb.Glossary_Entry{{Code: uint64(flaky), Title: "<b>a word</b>"}}}
	}
	for _, id := range m.maintained {
		health.GetChips()[id].Maintenance = &pb.Maintenance{Who: "ana", SinceMs: began, UntilMs: began + 2*3600_000}
	}
	for _, id := range m.heldBack {
		upgrader.Brake, health.GetChips()[id].HeldBack = &pb.BrakeState{SinceMs: began}, &pb.Reason{Spelling: flaky.String()}
	}
	for _, id := range m.checking {
		c := health.GetChips()[id]
		c.Unhealthy, c.Life, c.Chip.Part = true, &pb.Life{Stage: pb.Stage_STAGE_CHECKING, SinceMs: began}, &pb.Part{Serial: fmt.Sprint("SN", id)}
		c.Check = &pb.Check{Cause: pb.CheckCause_CHECK_CAUSE_PART, SinceMs: began, ChangedMs: began, TryId: "t", Running: true, Out: true}
	}
	for _, id := range m.faulty {
		c := health.GetChips()[id]
		c.Unhealthy, c.Level = true, pb.Level_LEVEL_RESTART_NPU
		c.Faults = []*pb.Fault{{Code: uint64(stuck), Spelling: stuck.String(), Level: c.GetLevel(), Unhealthy: true, SinceMs: began}}
	}
	for _, id := range m.isolated {
		c := health.GetChips()[id]
		c.Unhealthy, c.Level, c.IsolationId = true, pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, "id"
		c.Reasons = []*pb.Reason{{
			Code: uint64(flaky), Spelling: flaky.String(), Level: c.GetLevel(), Kind: pb.ReasonKind_REASON_KIND_FREQUENCY, UpgradeTimeMs: began,
			OccurrencesMs: []int64{began - 120_000, began - 60_000, began}, ReleaseAfterSeconds: new(uint32(4 * 3600)), ReleaseDueMs: began + 4*3600_000,
		}}
		rule := &pb.Escalated_Frequency{Frequency: &pb.FrequencyRule{Codes: []uint64{uint64(flaky)}, Level: c.GetLevel(), Times: 3, WindowSeconds: 86400}}
		escalated := &pb.Escalated{Chip: id, ChipName: c.GetChip().GetName(), Reason: c.GetReasons()[0], Rule: rule}
		if _, err := n.Publish(ctx, &pb.Fact{Stamp: stamp.Stamp{Wall: m.began}.Proto(), Body: &pb.Fact_Escalated{Escalated: escalated}}); err != nil {
			return err
		}
	}
	if len(m.isolated) > 0 {
		if err := m.sendRecord(ctx, n); err != nil {
			return err
		}
	}
	if m.pause != nil {
		if err := n.Save(ctx, role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{Pause: m.pause}}}); err != nil {
			return err
		}
	}
	if err := n.Save(ctx, role.Upgrader, &pb.Snapshot{Body: &pb.Snapshot_Upgrader{Upgrader: upgrader}}); err != nil {
		return err
	}
	return m.announce(ctx, n)
}

// announce is believed for five minutes, the most that a hub allows.
func (m member) announce(ctx context.Context, n *hubtest.SimNode) error {
	presence := &pb.Presence{Node: n.Name, Leaving: m.silent, ValidMs: 300_000}
	for _, r := range role.Services() {
		s := &pb.Presence_Service{Source: string(r), Running: true, Status: &pb.StatusResponse{}}
		if m.behind {
			s.Epoch = "one that the hub lacks"
		}
		presence.Services = append(presence.Services, s)
	}
	_, err := n.Uplink.Announce(ctx, presence)
	return err
}

// sendRecord gives each isolated chip an order from a month ago, which the journal does not have.
func (m member) sendRecord(ctx context.Context, n *hubtest.SimNode) error {
	then := m.began.AddDate(0, -1, 0)
	var entries []*pb.RecordEntry
	for _, id := range m.isolated {
		f := &pb.Fact{Node: n.Name, Stamp: stamp.Stamp{Wall: then}.Proto(), Body: &pb.Fact_Command{Command: isolate(id, "ana", "loose cable")}}
		entries = append(entries, &pb.RecordEntry{Kind: pb.RecordKind_RECORD_KIND_COMMAND, Chip: &id, TimeMs: then.UnixMilli(), Body: &pb.RecordEntry_Fact{Fact: f}})
	}
	return n.SendRecord(ctx, then.UnixMilli(), entries...)
}

// serveFleet runs "hub web" as a process that the test may freeze or kill, and returns its URL.
func serveFleet(t *testing.T, h *hubtest.Hub) (string, *os.Process) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	bustest.Must(t, err)
	defer log.Close()
	cmd := bench.Command(append([]string{"hub", "web", "--http-listen=127.0.0.1:0"}, hubtest.Flags(h.Access(role.Observer, "web"))...)...)
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	bustest.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var found [][]byte
	bustest.Eventually(t, "hub web to listen", func() bool {
		text, _ := os.ReadFile(log.Name())
		found = regexp.MustCompile(`metrics=(\S+)/metrics`).FindSubmatch(text)
		return found != nil
	})
	return string(found[1]), cmd.Process
}
