package offer

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// withActive adds to a verdict the active faults that it lacks, each at its own level. It takes nothing away,
// and counts nothing: that is the upgrader's work, once the facts reach it. A fault keeps the time that it had in last.
func withActive(upgrader *pb.UpgraderState, active []*pb.ChipReading, at stamp.Stamp, last *pb.Health) *pb.Health {
	if len(active) == 0 || upgrader.GetHealth() == nil {
		return upgrader.GetHealth()
	}
	health, table := proto.CloneOf(upgrader.GetHealth()), upgrader.GetPolicy().GetTable().GetEntries()
	for _, reading := range active {
		chip := npu.FindChip(health, reading.GetChip())
		for _, a := range reading.GetActive() {
			if chip == nil || findFault(chip, a.GetCode()) != nil {
				continue
			}
			code := npu.Code(a.GetCode())
			entry := pick.First(table, func(e *pb.CodeTable_Entry) bool { return e.GetCode() == a.GetCode() })
			f := &pb.Fault{
				Code: a.GetCode(), Spelling: fmt.Sprintf("%0*X", entry.GetDigits(), a.GetCode()),
				Level: code.Level(entry, a.GetSeverity()), SinceMs: at.Wall.UnixMilli(),
			}
			if known := findFault(npu.FindChip(last, reading.GetChip()), a.GetCode()); known != nil {
				f.SinceMs = known.GetSinceMs()
			}
			f.Unhealthy = code.Harms(f.Level, chip.GetInUse())
			npu.AddFault(chip, f)
		}
	}
	return health
}

func findFault(chip *pb.ChipHealth, code uint64) *pb.Fault {
	return pick.First(chip.GetFaults(), func(f *pb.Fault) bool { return f.GetCode() == code })
}
