package configmap

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/npuguard/npuguard/examples/config"
	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
	"github.com/npuguard/npuguard/services/upgrader"
)

// Codes of the example configuration.
const (
	isolating npu.Code = 0x80E18005 // RestartNPU; three of them isolate the chip
	severe    npu.Code = 0x8C03A000 // RestartNPU, with no rule
	harmless  npu.Code = 0x80E21007
)

// rig is one node. Its clock stands still unless the test moves it.
type rig struct {
	*bustest.Node
	t         *testing.T
	configDir string
	config    cmwriter.Config
	inventory *pb.Inventory

	stopWriter, stopUpgrader func()
	commandsRead             uint64 // the journal is long in a storm, so it is read only once
	commandsSeen             []string

	mu     sync.Mutex
	active map[uint32][]npu.Code
}

func newRig(t *testing.T, name string, inventory *pb.Inventory) *rig {
	r := &rig{Node: bustest.New(t, name), t: t, configDir: t.TempDir(), inventory: inventory, active: map[uint32][]npu.Code{}}
	r.must(r.Clock.SetRate(0))
	r.must(os.CopyFS(r.configDir, config.Files))
	r.must(bus.Reread.Serve(t.Context(), r.Conn(role.Detector), r.reread))
	return r
}

func a2() *pb.Inventory {
	inventory := &pb.Inventory{
		Product: pb.Product_PRODUCT_A2, DriverType: "Ascend910B", ChipModel: "910B3", NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910",
		AiCores: 20, MemoryMib: 65536, DriverVersion: "25.0.0", SuperPodId: -2, ServerIndex: -2, HasNetwork: true,
	}
	for id := range uint32(8) {
		inventory.Chips = append(inventory.Chips, &pb.Chip{Id: id, Name: name(id), LogicId: int32(id), CardId: int32(id), Ip: fmt.Sprintf("127.0.1.%d", id+1)})
	}
	return inventory
}

func a3() *pb.Inventory {
	inventory := a2()
	inventory.Product, inventory.DriverType, inventory.ChipModel = pb.Product_PRODUCT_A3, "Ascend910A3", "9392"
	inventory.SuperPodId, inventory.ServerIndex, inventory.Chips = 0, 0, nil
	for id := range uint32(16) {
		inventory.Chips = append(inventory.Chips, &pb.Chip{
			Id: id, Name: name(id), LogicId: int32(id), CardId: int32(id / 2), DeviceId: int32(id % 2),
			Ip: fmt.Sprintf("127.0.1.%d", id+1), SuperDeviceId: id,
		})
	}
	return inventory
}

func name(chip uint32) string { return npu.ChipID(chip).Name("Ascend910") }

func list(chips ...uint32) string {
	var names []string
	for _, chip := range chips {
		names = append(names, name(chip))
	}
	return strings.Join(names, ",")
}

func (r *rig) must(err error) {
	r.t.Helper()
	bustest.Must(r.t, err)
}

func (r *rig) startWriter() {
	r.stopWriter = r.Run(func(ctx context.Context, opts shell.Options) error { return cmwriter.Run(ctx, opts, r.config) })
}

func (r *rig) startUpgrader() {
	r.stopUpgrader = r.Run(func(ctx context.Context, opts shell.Options) error {
		return upgrader.Run(ctx, opts, upgrader.Config{ConfigDir: r.configDir})
	})
}

// start returns when the ConfigMap has been written.
func (r *rig) start() {
	r.startUpgrader()
	r.startWriter()
	r.AwaitReady(role.Upgrader, role.Cmwriter)
}

func (r *rig) reread(ctx context.Context, _ *pb.RereadRequest) (*pb.RereadResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	observed := &pb.FaultsObserved{}
	for _, chip := range r.inventory.GetChips() {
		reading := &pb.ChipReading{Chip: chip.GetId(), Stamp: r.Clock.Now().Proto()}
		for _, code := range r.active[chip.GetId()] {
			reading.Active = append(reading.Active, &pb.ActiveCode{Code: uint64(code)})
		}
		observed.Readings = append(observed.Readings, reading)
	}
	for i, f := range []*pb.Fact{{Body: &pb.Fact_Inventory{Inventory: r.inventory}}, {Body: &pb.Fact_Faults{Faults: observed}}} {
		f.Id, f.Stamp = fmt.Sprint(time.Now().UnixNano(), i), r.Clock.Now().Proto()
		if err := r.Conn(role.Detector).Publish(ctx, f); err != nil {
			return nil, err
		}
	}
	return &pb.RereadResponse{}, nil
}

// report publishes what the driver says of one code, in one message.
func (r *rig) report(chip uint32, code npu.Code, assertions ...pb.Assertion) {
	r.mu.Lock()
	defer r.mu.Unlock()
	observed := &pb.FaultsObserved{}
	for _, a := range assertions {
		observed.Events = append(observed.Events, &pb.FaultEvent{
			Chip: chip, Code: uint64(code), Assertion: a, Stamp: r.Clock.Now().Proto(), Source: pb.FaultSource_FAULT_SOURCE_SUBSCRIPTION,
		})
		r.active[chip] = slices.DeleteFunc(r.active[chip], func(c npu.Code) bool { return c == code })
		if a == on {
			r.active[chip] = append(r.active[chip], code)
		}
	}
	r.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: observed}})
}

const (
	on     = pb.Assertion_ASSERTION_OCCUR
	off    = pb.Assertion_ASSERTION_RECOVER
	notice = pb.Assertion_ASSERTION_NOTICE
)

// isolateByRule returns when the upgrader has isolated the chips.
func (r *rig) isolateByRule(chips ...uint32) {
	r.t.Helper()
	for _, chip := range chips {
		r.report(chip, isolating, on, off, on, off, on, off)
		r.await("the isolation of "+name(chip), func() bool { return slices.Contains(r.isolated(), chip) })
	}
}

func (r *rig) health() *pb.Health { return r.Snapshot(role.Upgrader).GetUpgrader().GetHealth() }

func (r *rig) state() *pb.CmwriterState { return r.Snapshot(role.Cmwriter).GetCmwriter() }

// isolated returns the upgrader's view.
func (r *rig) isolated() (chips []uint32) {
	for _, chip := range r.health().GetChips() {
		if chip.GetIsolationId() != "" {
			chips = append(chips, chip.GetChip().GetId())
		}
	}
	return chips
}

// commands returns the journal's commands, such as "+3" for an isolation and "-3" for a release.
func (r *rig) commands() []string {
	for {
		page, err := r.Conn(role.Observer).Page(r.t.Context(), &pb.JournalRequest{After: r.commandsRead, Filter: "command.>"})
		r.must(err)
		if len(page.GetEntries()) == 0 {
			return r.commandsSeen
		}
		for _, entry := range page.GetEntries() {
			r.commandsRead, r.commandsSeen = entry.GetSequence(), append(r.commandsSeen, describe(entry.GetFact().GetCommand()))
		}
	}
}

func describe(command *pb.Command) string {
	if order := command.GetIsolate(); order != nil {
		return fmt.Sprintf("+%d", order.GetChip())
	}
	return fmt.Sprintf("-%d", command.GetRelease().GetChip())
}

func (r *rig) resetter(state *pb.ResetterState) {
	r.Save(role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: state}})
}

func (r *rig) advance(d time.Duration) {
	r.t.Helper()
	r.must(r.Clock.Advance(d))
}

// await waits with the clock standing still.
func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	bustest.Eventually(r.t, what, holds)
}

// pass lets time pass until the condition holds.
func (r *rig) pass(what string, holds func() bool) {
	r.t.Helper()
	r.await(what, func() bool {
		if holds() {
			return true
		}
		r.advance(250 * time.Millisecond)
		return false
	})
}

func (r *rig) awaitWaiting(what string) {
	r.t.Helper()
	r.await("the cmwriter to wait for "+what, func() bool {
		return strings.Contains(strings.Join(r.Status(role.Cmwriter).GetWaitingFor(), " "), what)
	})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (r *rig) wantCommands(want string) {
	r.t.Helper()
	equal(r.t, "the commands", strings.Join(r.commands(), " "), want)
}
