package doctor

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/topofiles"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/nic"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/topology"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// checkTopology works out an A5 node's levels as a detector would at its first start.
func (e *exam) checkTopology(ctx context.Context, chips *worker.Driver, inv *pb.Inventory) {
	if inv.GetProduct() != pb.Product_PRODUCT_A5 || !e.covers("topology", role.Detector) {
		return
	}
	fabric := chips.Fabric(ctx)
	host := topology.Host{NICs: e.checkNICMap(), Wiring: e.checkTopologyFile(fabric.File())}
	var err error
	if host.Addresses, err = nic.Addresses(host.NICs.Names()); err != nil {
		host.Unread = err.Error()
	}
	topology.Describe(inv, nil, fabric, host)
	var levels []string
	for _, chip := range inv.GetChips() {
		levels = append(levels, pick.Each(chip.GetLevels(), func(l *pb.NetworkLevel) string { return fmt.Sprint(l.GetLevel()) })...)
	}
	detail := fmt.Sprintf("%s, with levels %v", cmp.Or(inv.GetTopology().GetKind(), "a node of unknown kind"), pick.Ascending(levels))
	gaps := inv.GetTopology().GetGaps()
	if len(gaps) > 0 {
		detail += "; no " + strings.Join(pick.Each(gaps, func(g *pb.Topology_Gap) string { return topology.Lack(words.Lang{}, g) }), "; no ")
	}
	if slices.ContainsFunc(gaps, func(g *pb.Topology_Gap) bool { return !g.GetHarmless() }) {
		e.add("topology", Warning, detail, "rank tables will lack these addresses: docs/reference/topology.md says what to do for each cause")
		return
	}
	e.pass("topology", "%s", detail)
}

func (e *exam) checkNICMap() topology.NICMap {
	src := configfile.Read(e.NICMap)
	nics, problems := topofiles.NICMap(src)
	switch {
	case src.Missing():
		e.skip("nic-map", "there is no "+e.NICMap)
	case configfile.HasError(problems):
		e.add("nic-map", Failed, words.Problem(problems[0]), fmt.Sprintf(`correct it: "npuguard validate %s" lists every problem`, e.NICMap))
	default:
		e.pass("nic-map", "%s names NICs for %s", e.NICMap, words.Count(len(nics), "slot"))
	}
	return nics
}

func (e *exam) checkTopologyFile(name string) topology.Wiring {
	path := filepath.Join(e.TopologyDir, name)
	if name == "" {
		e.skip("topology-file", "the kind of node is not known")
		return nil
	}
	src := configfile.Read(path)
	src.Name = path
	wiring, problems := topofiles.Wiring(src)
	switch {
	case src.Missing() && e.Driver.Kind == worker.Sim:
		e.skip("topology-file", "the simulator brings no "+name)
	case wiring == nil:
		e.add("topology-file", Warning, words.Problem(problems[0]), "HCCL needs this file: install the driver again, or correct --topology-dir")
	default:
		e.pass("topology-file", "%s", path)
	}
	return wiring
}
