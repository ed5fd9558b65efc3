package deviceinfo

import (
	"cmp"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Level is an item of an A5 chip's `levelList`, as Volcano, ClusterD and Ascend Operator read it.
type Level struct {
	Level uint32 `json:"level"`
	// Info has one key, the network.
	Info map[string]levelInfo `json:"info"`
}

type levelInfo struct {
	Layer     uint32         `json:"net_layer"`
	Instance  string         `json:"net_instance_id"`
	Type      string         `json:"net_type"`
	Attribute string         `json:"net_attr"`
	Addresses []levelAddress `json:"rank_addr_list"`
}

type levelAddress struct {
	Type    string   `json:"addr_type"`
	Address string   `json:"addr"`
	Ports   []string `json:"ports"`
	Plane   string   `json:"plane_id"`
}

// LevelList gives a chip's levels on the Node with that InternalIP.
func LevelList(chip *pb.Chip, nodeIP string) []Level {
	return pick.Each(chip.GetLevels(), func(l *pb.NetworkLevel) Level {
		info := levelInfo{Layer: l.GetLevel(), Instance: cmp.Or(l.GetInstance(), nodeIP), Type: "CLOS"}
		if l.GetLevel() == 0 {
			info.Type = "TOPO_FILE_DESC"
		}
		for _, a := range l.GetAddresses() {
			info.Addresses = append(info.Addresses, levelAddress{a.GetType(), a.GetAddress(), a.GetPorts(), a.GetPlane()})
		}
		return Level{l.GetLevel(), map[string]levelInfo{l.GetNetwork(): info}}
	})
}
