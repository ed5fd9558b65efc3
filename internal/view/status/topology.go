package status

import (
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/topology"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Topology is an A5 node's place in the network.
type Topology struct {
	Kind string `json:"kind,omitempty"` // such as "super server"; empty if it is not known
	File string `json:"file,omitempty"` // the value of HCCL_TOPO_FILE_PATH
	// Lacks says which addresses rank tables would be without, and why.
	Lacks []string `json:"lacks"`
}

func topologyFrom(l words.Lang, inventory *pb.Inventory) *Topology {
	t := inventory.GetTopology()
	if t == nil {
		return nil
	}
	gaps := pick.All(t.GetGaps(), func(g *pb.Topology_Gap) bool { return !g.GetHarmless() })
	return &Topology{Kind: t.GetKind(), File: inventory.GetTopologyFile(), Lacks: List(gaps, worded(l, topology.Lack))}
}
