// Package topofiles reads the two files from which an A5 node's levels are made: the operator's
// NIC map, and the driver's topology file.
package topofiles

import (
	"strings"
	"unicode"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/topology"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The NIC map's name, and where the Ascend Device Plugin reads it.
const (
	NICMapName = "npu-nic-mapping.json"
	NICMapPath = "/user/mindx-dl/npu/" + NICMapName
)

const (
	// maxNICs bounds the NICs of one chip.
	maxNICs = 16
	// maxNICName is the kernel's limit, in bytes.
	maxNICName = 15
)

// NICMap reads a NIC map. It gives nil for a file that is missing, which is no problem, or has an error.
func NICMap(src configfile.Source) (topology.NICMap, []*pb.Problem) {
	if src.Missing() {
		return nil, nil
	}
	root, report, ok := configfile.Parse(src)
	if !ok {
		return nil, report.Problems()
	}
	file, ok := root.Object("npuNics")
	list := file.Field("npuNics")
	if ok && list.Absent() {
		list.Errorf("npuNics is missing")
	}
	nics, lines := topology.NICMap{}, map[int64]int{}
	for _, item := range list.List() {
		entry, ok := item.Object("npuId", "nicNames")
		if !ok {
			continue
		}
		field := entry.Field("npuId")
		switch id, ok := field.Whole(0, int64(npu.MaxChipID)); {
		case field.Absent():
			field.Errorf("npuId is missing")
		case ok && lines[id] > 0:
			field.Errorf("npuId %d is given twice, here and on line %d", id, lines[id])
		case ok:
			nics[uint32(id)], lines[id] = nicNames(entry.Field("nicNames")), field.Line()
		}
	}
	if configfile.HasError(report.Problems()) {
		nics = nil
	}
	return nics, report.Problems()
}

func nicNames(list configfile.Value) (names []string) {
	items := list.List()
	if list.Absent() || len(items) > maxNICs {
		list.Errorf("nicNames must be a list of at most %d names", maxNICs)
		return nil
	}
	for _, item := range items {
		written, ok := item.Text()
		name := strings.TrimSpace(written)
		if ok && (name == "" || len(name) > maxNICName || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r == ',' || r == ' ' || !unicode.IsPrint(r) })) {
			item.Errorf("%.40q is no NIC's name, which has 1 to %d bytes and no space, comma or slash", written, maxNICName)
		} else if name != written {
			item.Forgive("spaces around a NIC's name", configfile.Effect("not find the NIC"))
		}
		names = append(names, name)
	}
	return names
}
