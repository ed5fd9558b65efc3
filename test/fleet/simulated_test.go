package fleet

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// simulatedCodes is the size of a simulated node's code table, which is most of an upgrader's snapshot.
const simulatedCodes = 1000

// simulated is a node of eight chips whose services are played by the test, and whose writer is the cluster's.
type simulated struct {
	*hubtest.SimNode
	upgrader *pb.UpgraderState
	episodes uint64
}

func simulatedPolicy() *pb.Policy {
	table := &pb.CodeTable{}
	for i := range uint64(simulatedCodes) {
		table.Entries = append(table.Entries, &pb.CodeTable_Entry{Code: uint64(needsReset) + i, Level: pb.Level_LEVEL_RESTART_NPU})
	}
	return &pb.Policy{Table: table}
}

// newSimulated connects the node and saves its snapshots. It is silent until it announces itself.
func newSimulated(t testing.TB, h *hubtest.Hub, name string, policy *pb.Policy) *simulated {
	health := &pb.Health{Inventory: &pb.Inventory{
		Product: pb.Product_PRODUCT_A2, DriverType: "Ascend910B", ChipModel: "910B3", NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910",
		AiCores: 20, MemoryMib: 65536, DriverVersion: "25.0.0", SuperPodId: -2, ServerIndex: -2, HasNetwork: true,
	}}
	for id := range uint32(8) {
		chip := &pb.Chip{Id: id, Name: npu.ChipID(id).Name("Ascend910"), LogicId: int32(id), CardId: int32(id), Ip: fmt.Sprintf("127.0.1.%d", id+1)}
		health.Inventory.Chips, health.Chips = append(health.Inventory.Chips, chip), append(health.Chips, &pb.ChipHealth{Chip: chip})
	}
	n := &simulated{SimNode: h.SimNode(name), upgrader: &pb.UpgraderState{Health: health, Adopted: true, Policy: policy}}
	n.ClusterWriter = true
	bustest.Must(t, n.Listen(t.Context(), func(*pb.Fact) {}, func(*pb.FleetOrder) {}))
	for r, s := range map[role.Role]*pb.Snapshot{
		role.Detector:   {Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{Inventory: health.Inventory}}},
		role.Upgrader:   {Body: &pb.Snapshot_Upgrader{Upgrader: n.upgrader}},
		role.Resetter:   {Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{}}},
		role.Hookrunner: {Body: &pb.Snapshot_Hookrunner{Hookrunner: &pb.HookrunnerState{}}},
	} {
		h.Retry("the snapshots of "+name, func(ctx context.Context) error { return n.Save(ctx, r, s) })
	}
	return n
}

// fail sends what a node does when a chip gets a severe fault: the fact, and then the verdict.
func (n *simulated) fail(ctx context.Context, chip uint32) error {
	now := stamp.Stamp{Boot: n.Name, Wall: time.Now()}
	event := &pb.FaultEvent{Chip: chip, Code: uint64(needsReset), Assertion: pb.Assertion_ASSERTION_OCCUR, Stamp: now.Proto()}
	if _, err := n.Publish(ctx, &pb.Fact{Stamp: now.Proto(), Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{event}}}}); err != nil {
		return err
	}
	n.episodes++
	verdict := n.upgrader.GetHealth().GetChips()[chip]
	verdict.Unhealthy, verdict.Level = true, pb.Level_LEVEL_RESTART_NPU
	verdict.Faults = []*pb.Fault{{Code: event.Code, Level: verdict.Level, Unhealthy: true, SinceMs: now.Wall.UnixMilli(), Episode: n.episodes}}
	return n.Save(ctx, role.Upgrader, &pb.Snapshot{Stamp: now.Proto(), Body: &pb.Snapshot_Upgrader{Upgrader: n.upgrader}})
}

// oversized returns a snapshot that cannot be forwarded.
func oversized() *pb.Snapshot {
	return &pb.Snapshot{Outbox: []*pb.Fact{{Id: strings.Repeat("x", bus.MaxPayload+1)}}}
}
