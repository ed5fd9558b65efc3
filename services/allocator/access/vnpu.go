package access

import (
	"strconv"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ToVNPU returns what lets a container use one vNPU, which it sees as if it were a chip.
func ToVNPU(devDir string, inventory *pb.Inventory, id uint32) Edits {
	e, number := Common(devDir, inventory), strconv.FormatUint(uint64(id), 10)
	if devDir == "" {
		e.Set(map[string]string{VisibleDevices: number, RuntimeOptions: "VIRTUAL"})
	} else {
		e.Nodes = append(e.Nodes, Node{HostPath: "/dev/vdavinci" + number, ContainerPath: "/dev/davinci" + number})
	}
	return e
}
