package topofiles

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/topology"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxPorts bounds the ports of one chip. It has 18.
const maxPorts = 64

// Wiring reads a topology file. It gives nil for one that is missing or has an error. The file is the
// driver's and is meant for HCCL, so it must be plain JSON, and may have any other fields.
func Wiring(src configfile.Source) (topology.Wiring, []*pb.Problem) {
	_, report, ok := configfile.Parse(src)
	if !ok {
		return nil, report.Problems()
	}
	wiring, err := readEdges(src.Data)
	if err != nil {
		report.Errorf("not a topology file: %v; the last good one, if any, stays in force", err)
	}
	return wiring, report.Problems()
}

func readEdges(data []byte) (topology.Wiring, error) {
	var file struct {
		Edges []struct {
			Layer int      `json:"net_layer"`
			Link  string   `json:"link_type"`
			Chip  int      `json:"local_a"`
			Ports []string `json:"local_a_ports"`
		} `json:"edge_list"`
	}
	err := json.Unmarshal(data, &file)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, errors.New("it has an unexpected " + wrong.Value + " at ." + wrong.Field)
	} else if err != nil {
		return nil, err
	}
	wiring := topology.Wiring{}
	for _, edge := range file.Edges {
		id := npu.ChipID(edge.Chip)
		if edge.Layer != 0 || edge.Link != "PEER2NET" || edge.Chip < 0 || edge.Chip > int(npu.MaxChipID) {
			continue
		}
		for _, port := range edge.Ports {
			if !slices.Contains(wiring[id], port) {
				wiring[id] = append(wiring[id], port)
			}
			if len(wiring[id]) > maxPorts {
				return nil, errors.New("it gives a chip more than 64 ports")
			}
		}
	}
	return wiring, nil
}
