package detector_test

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector"
)

// levels is the condition that chip 1 has these: the ports of level 0's first address, and level 3's address.
func (n *node) levels(want string) func() bool {
	return func() bool {
		chip := pick.First(n.Snapshot(role.Detector).GetDetector().GetInventory().GetChips(), func(c *pb.Chip) bool { return c.GetId() == 1 })
		var got []string
		for _, l := range chip.GetLevels() {
			if a := l.GetAddresses()[0]; l.GetLevel() == 0 {
				got = append(got, a.GetPorts()...)
			} else {
				got = append(got, a.GetAddress())
			}
		}
		if chip.GetLevelsPending() {
			got = append(got, "pending")
		}
		return strings.Join(got, " ") == want
	}
}

// complains is the condition that each problem begins with the text at its place.
func (n *node) complains(want ...string) func() bool {
	return func() bool {
		return slices.EqualFunc(pick.Each(n.Snapshot(role.Detector).GetDetector().GetProblems(), words.Problem), want, strings.HasPrefix)
	}
}

func TestLevelsFollowTheDriverTheFilesAndTheNICs(t *testing.T) {
	n, dir := newNode(t, simulator.Atlas350), t.TempDir()
	var host atomic.Int32
	n.config.Topology = detector.Topology{NICMap: filepath.Join(dir, "nics.json"), Dir: dir, NICs: func([]string) (map[string][]netip.Addr, error) {
		return map[string][]netip.Addr{"a": {netip.AddrFrom4([4]byte{192, 0, 2, byte(host.Load())})}, "b": {netip.MustParseAddr("2001:db8::1")}}, nil
	}}
	write := func(nic, port string) {
		n.must(durable.WriteFile(n.config.Topology.NICMap, fmt.Appendf(nil, `{"npuNics":[{"npuId":1,"nicNames":[%s]}]}`, nic), 0o600),
			durable.WriteFile(filepath.Join(dir, "atlas_350_3.json"), fmt.Appendf(nil, `{"edge_list":[{"link_type":"PEER2NET","local_a":1,"local_a_ports":[%s]}]}`, port), 0o600))
	}
	write(`"b"`, `"1/7"`)
	trouble := simulator.Trouble{Effect: simulator.Fail, Func: call.EIDs, Chips: []npu.ChipID{1}}
	n.must(n.sim.Break(trouble))
	n.start()
	n.AwaitReady(role.Detector)
	bustest.Eventually(t, "the EIDs to be awaited", n.levels("2001:db8::1 pending"))
	n.sim.Mend()
	n.inTime("another query", n.levels("1/4 1/7 2001:db8::1"))

	write(`"a"`, `"1/8"`)
	bustest.Eventually(t, "the edits, with the clock stopped", n.levels("1/4 1/8 192.0.2.0"))

	// Broken files are told of, and the last good ones hold across a restart.
	write(`"a`, `1`)
	broken := n.complains("atlas_350_3.json: not a topology file", "nics.json:1:")
	bustest.Eventually(t, "the problems", broken)
	n.stop()
	n.must(n.sim.Break(trouble))
	host.Store(1)
	n.start()
	bustest.Eventually(t, "the old level beside a new address", n.levels("1/4 1/8 192.0.2.1"))
	bustest.Eventually(t, "the problems again", broken)
	host.Store(2)
	n.inTime("a changed address", n.levels("1/4 1/8 192.0.2.2"))
	n.must(n.sim.Raise(1, codeA))
	n.inTime("a fault", n.heard(1))

	n.sim.Mend()
	write(`"b"`, ``)
	bustest.Eventually(t, "the repair", func() bool { return n.levels("1/4 2001:db8::1")() && n.complains()() })
}

func TestAHungNICMapAndAMissingTopologyFileStopNothing(t *testing.T) {
	n, dir := newNode(t, simulator.Atlas350), t.TempDir()
	nics, wiring := filepath.Join(dir, "nics.json"), filepath.Join(dir, "atlas_350_3.json")
	mounted, mend := context.WithCancel(t.Context())
	n.config.Topology = detector.Topology{
		NICMap: nics, Dir: dir,
		NICs: func([]string) (map[string][]netip.Addr, error) {
			return map[string][]netip.Addr{"a": {netip.MustParseAddr("192.0.2.1")}}, nil
		},
		Read: func(path string) configfile.Source {
			if path == nics {
				<-mounted.Done()
			}
			return configfile.Read(path)
		},
	}
	n.must(os.WriteFile(nics, []byte(`{"npuNics":[{"npuId":1,"nicNames":["a"]}]}`), 0o600),
		os.WriteFile(wiring, []byte(`{"edge_list":[{"link_type":"PEER2NET","local_a":1,"local_a_ports":["1/7"]}]}`), 0o600))
	n.start()
	bustest.Eventually(t, "an inventory that awaits the map", n.levels("1/4 1/7 pending"))
	mend()
	n.inTime("the address", n.levels("1/4 1/7 192.0.2.1"))

	n.stop()
	n.must(os.Remove(wiring))
	n.start()
	bustest.Eventually(t, "word of the missing file", n.complains("atlas_350_3.json"))
	_, err := os.Stat(filepath.Join(n.Options().Dir.Service(role.Detector), "last-good-atlas_350_3.json"))
	n.must(err)
	n.inTime("the last good ports", n.levels("1/4 1/7 192.0.2.1"))
}

func TestTheTopologyFileIsCopiedForDiagnosis(t *testing.T) {
	n, dir := newNode(t, simulator.A5), t.TempDir()
	root, file := filepath.Join(dir, "ras"), filepath.Join(dir, "atlas_950_1.json")
	n.config.Topology = detector.Topology{Dir: dir, CopyRoot: root}
	copied := func(want string) func() bool {
		return func() bool {
			got, _ := os.ReadFile(filepath.Join(root, "cluster/super-pod-7/rack-5/topo_2.json"))
			return string(got) == want
		}
	}
	n.must(os.WriteFile(file, []byte(`{"version":"1"}`), 0o600))
	n.start()
	bustest.Eventually(t, "word of the missing root", n.complains("RAS_NET_ROOT_PATH: "))
	n.must(os.Mkdir(root, 0o700))
	n.inTime("a try with no super pod's folder", n.complains())
	if made, _ := os.ReadDir(root); len(made) > 0 {
		t.Fatalf("it made %v", made)
	}
	n.must(os.MkdirAll(filepath.Join(root, "cluster/super-pod-7"), 0o700))
	n.inTime("the copy", copied(`{"version":"1"}`))
	n.must(durable.WriteFile(file, []byte(`{"version":"2"}`), 0o600))
	n.inTime("the new copy", copied(`{"version":"2"}`))

	n.must(durable.WriteFile(file, []byte(`{"version":`), 0o600))
	bustest.Eventually(t, "the problem", n.complains("atlas_950_1.json:1:"))
	n.must(os.RemoveAll(filepath.Join(root, "cluster/super-pod-7/rack-5")))
	n.inTime("a copy of the last good file", copied(`{"version":"2"}`))
}

func TestOtherProductsAreAskedNothingOfTopology(t *testing.T) {
	n, dir := newNode(t, simulator.A3), t.TempDir()
	n.config.Topology = detector.Topology{NICMap: dir, Dir: dir, CopyRoot: filepath.Join(dir, "missing")} // each would be a problem
	n.start()
	n.AwaitReady(role.Detector)
	state := n.Snapshot(role.Detector).GetDetector()
	if state.GetInventory().GetTopology() != nil || len(state.GetProblems()) > 0 ||
		slices.ContainsFunc(n.sim.Calls(), func(c simulator.Call) bool { return c.Func == call.URMADevices }) {
		t.Errorf("the detector has %v", state)
	}
}
