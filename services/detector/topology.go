package detector

import (
	"context"
	"net/netip"
	"path/filepath"
	"sync"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/topofiles"
	"github.com/npuguard/npuguard/internal/model/topology"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// Topology says where an A5 node's levels come from, besides the driver. Other nodes read none of it.
type Topology struct {
	// NICMap is the path of the NIC map; empty for none.
	NICMap string
	// NICs gives the addresses of the named NICs. It must be set if NICMap is.
	NICs func(names []string) (map[string][]netip.Addr, error)
	// Read reads the NIC map and the topology file; nil for [configfile.Read].
	Read func(path string) configfile.Source
	// Dir holds the driver's topology files; empty for none.
	Dir string
	// CopyRoot is where network diagnosis looks for a copy of the node's; empty for no copy.
	CopyRoot string
}

// network is what is known of an A5 node's network from files.
type network struct {
	mu     sync.Mutex
	fabric topology.Fabric // the last that told the kind of node
	nics   topology.NICMap
	files  map[string]topologyFile // the last good ones, by name

	copying  sync.Once
	followed sync.Map // of *file, by path
}

type topologyFile struct {
	data   []byte
	wiring topology.Wiring
}

// addLevels completes an A5 node's inventory. It comes with each refresh, which thus repeats
// a query that failed, and finds an address that has changed.
func (s *service) addLevels(ctx context.Context, inventory *pb.Inventory) {
	if inventory.GetProduct() != pb.Product_PRODUCT_A5 {
		return
	}
	cfg, n, fabric := s.cfg.Topology, &s.network, s.cfg.Driver.Fabric(ctx)
	nicsRead := cfg.NICMap == "" || s.followApart(ctx, cfg.NICMap, s.takeNICMap)
	wiringRead := cfg.Dir == "" || fabric.File() == "" || s.followApart(ctx, filepath.Join(cfg.Dir, fabric.File()), s.takeTopologyFile)
	n.mu.Lock()
	if fabric.Unread == "" {
		n.fabric = fabric
	}
	host := topology.Host{NICs: n.nics, Wiring: n.files[fabric.File()].wiring, Awaited: !nicsRead || !wiringRead}
	n.mu.Unlock()
	if host.NICs != nil {
		var err error
		if host.Addresses, err = cfg.NICs(host.NICs.Names()); err != nil {
			host.Unread = err.Error()
		}
	} else if !nicsRead {
		host.NICs, host.Unread = topology.NICMap{}, "the NIC map's file system does not answer"
	}
	s.track(func(t *core.Tracker) { topology.Describe(inventory, t.Inventory(), fabric, host) })
	if cfg.CopyRoot != "" {
		n.copying.Do(func() { s.sh.Go(s.keepCopying) })
	}
}

func (s *service) takeNICMap(src configfile.Source) []*pb.Problem {
	nics, problems := topofiles.NICMap(src)
	if !configfile.HasError(problems) {
		s.amendNetwork(func(n *network) { n.nics = nics })
	}
	return problems
}

// takeTopologyFile lets a file be missing that has never been there, as on a simulated node, if no copy is wanted.
func (s *service) takeTopologyFile(src configfile.Source) []*pb.Problem {
	s.network.mu.Lock()
	_, known := s.network.files[src.Name]
	s.network.mu.Unlock()
	if src.Missing() && !known && s.cfg.Topology.CopyRoot == "" && configfile.Read(s.spare(src.Name)).Missing() {
		return nil
	}
	wiring, problems := topofiles.Wiring(src)
	if wiring != nil {
		s.amendNetwork(func(n *network) {
			if n.files == nil {
				n.files = map[string]topologyFile{}
			}
			n.files[src.Name] = topologyFile{src.Data, wiring}
		})
	}
	return problems
}

// amendNetwork makes a change, and has the levels worked out again.
func (s *service) amendNetwork(change func(*network)) {
	s.network.mu.Lock()
	change(&s.network)
	described := s.network.fabric.Chips != nil
	s.network.mu.Unlock()
	if described {
		s.track((*core.Tracker).OweRefresh)
		s.tasks.Raise()
	}
}
