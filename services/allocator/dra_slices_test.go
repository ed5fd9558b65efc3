package allocator_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func testTheSliceDescribesTheChips(t *testing.T, d *draNode) {
	d.amend = func(inventory *pb.Inventory) {
		inventory.DriverType, inventory.ChipModel, inventory.MemoryMib = "Ascend910B", "910B3", 65536
		chips := inventory.GetChips()
		chips[0].ResetGroup, chips[1].ResetGroup, chips[2].ResetGroup = []uint32{0, 1}, []uint32{0, 1}, []uint32{2}
		chips[1].CardId, chips[3].NumaNode = 7, nil
	}
	d.serve()
	d.awaitSlice("0 1 2 3")
	slice := d.slices()[0]
	want(t, fmt.Sprint(slice.Spec.Driver, " ", slice.Spec.Pool, " ", slice.OwnerReferences[0].Name), "npu.huawei.com {attributes 1 1} attributes")
	for i, wanted := range []string{
		"cardId:0 deviceType:Ascend910B memoryMiB:65536 model:910B3 numaNode:0 physicId:0 resetGroup:attributes/0,1",
		"cardId:7 deviceType:Ascend910B memoryMiB:65536 model:910B3 numaNode:0 physicId:1 resetGroup:attributes/0,1",
		"cardId:0 deviceType:Ascend910B memoryMiB:65536 model:910B3 numaNode:1 physicId:2 resetGroup:attributes/2",
		"cardId:0 deviceType:Ascend910B memoryMiB:65536 model:910B3 physicId:3",
	} {
		values := map[resourceapi.QualifiedName]any{}
		for name, a := range slice.Spec.Devices[i].Attributes {
			if a.IntValue != nil {
				values[name] = *a.IntValue
			} else {
				values[name] = *a.StringValue
			}
		}
		want(t, fmt.Sprint(values), "map["+wanted+"]")
	}
}

func testATaintNamesItsCause(t *testing.T, d *draNode) {
	d.chips = 5
	d.amend = func(inventory *pb.Inventory) {
		inventory.Chips[4].Vnpus, inventory.Chips[4].VnpuList = 1, []*pb.Vnpu{{Id: 100, Template: "vir05_1c_16g"}}
	}
	d.serve(0)
	want(t, d.fence("r", 1), "free")
	d.holdChips(2)
	const all = "0:unhealthy 1:reset 2:held 3 4:vnpu"
	d.awaitSlice(all)
	first := d.slices()[0].Spec.Devices[0].Taints[0]
	want(t, first.Key+":"+string(first.Effect), "npuguard.io/out:NoSchedule")
	for chip, why := range map[uint32]string{0: "is unhealthy", 1: "held back for a reset", 2: "is withheld", 4: "split into vNPUs", 9: "is not a chip"} {
		d.wantUnprepared(d.claim(fmt.Sprint("causes-", chip), 3, chip), why)
	}
	want(t, d.fence("r", 3), "free")

	d.advance(time.Minute)
	d.halt()
	d.resume()
	d.unfence("r")
	d.awaitSlice("0:unhealthy 1 2:held 3 4:vnpu")
	d.wipeSlices() // as kubelet does at its start
	d.awaitSlice("0:unhealthy 1 2:held 3 4:vnpu")
	want(t, d.slices()[0].Spec.Devices[0].Taints[0].TimeAdded.String(), first.TimeAdded.String())
}

func testAQuietDriverWritesNothing(t *testing.T, d *draNode) {
	writes := func() string {
		return fmt.Sprint(d.requests("create", "resourceslices"), d.requests("update", "resourceslices"), d.requests("delete", "resourceslices"))
	}
	d.serve()
	d.awaitSlice("0 1 2 3")
	d.launch("quiet", 0)
	d.judge()
	d.advance(time.Minute)
	d.halt()
	d.resume()
	d.judge(1)
	d.awaitSlice("0 1:unhealthy 2 3")
	d.judge(1)
	d.advance(time.Hour)
	d.launch("still-quiet", 2)
	want(t, writes(), "2 1 0") // the slice, and for the fault a dry run and an update
	want(t, fmt.Sprint(d.resumptions()), "1")
}

func testManyChipsTakeSeveralSlices(t *testing.T, d *draNode) {
	d.chips = 70
	d.amend = func(inventory *pb.Inventory) {
		for _, chip := range inventory.GetChips() {
			for id := range d.chips {
				chip.ResetGroup = append(chip.ResetGroup, id)
			}
		}
	}
	d.serve(0, 69)
	bustest.Eventually(t, "two slices", func() bool { return len(d.slices()) == 2 })
	all := d.slices()
	want(t, fmt.Sprint(all[0].Spec.Pool, len(all[0].Spec.Devices), all[1].Spec.Pool), "{large 1 2} 64 {large 1 2}")
	want(t, offered(all[1]), "64 65 66 67 68 69:unhealthy")
	d.chips = 2
	d.judge()
	d.awaitSlice("0 1")
	want(t, fmt.Sprint(d.slices()[0].Spec.Pool), "{large 2 1}")
}

func testHealthIsReported(t *testing.T, d *draNode) {
	awaitHealth := func(wanted string) {
		t.Helper()
		bustest.Eventually(t, "the health to be "+wanted, func() bool {
			last, _ := d.manager.Health()
			var words []string
			for _, h := range last {
				words = append(words, fmt.Sprint(h.GetDevice().GetPoolName(), "/", h.GetDevice().GetDeviceName(), ":", h.GetHealth()))
			}
			return strings.Join(words, " ") == wanted
		})
	}
	d.chips = 3
	d.amend = func(inventory *pb.Inventory) { inventory.Chips[2].VnpusUnknown = true }
	d.serve()
	awaitHealth("health/ascend910-0:HEALTHY health/ascend910-1:HEALTHY health/ascend910-2:UNKNOWN")
	d.holdChips(0)
	d.judge(1)
	d.awaitSlice("0:held 1:unhealthy 2:vnpu")
	awaitHealth("health/ascend910-0:HEALTHY health/ascend910-1:UNHEALTHY health/ascend910-2:UNKNOWN")
	bustest.Must(t, d.Clock.SetRate(0))
	_, before := d.manager.Health()
	d.advance(15 * time.Second)
	bustest.Eventually(t, "another report", func() bool { _, reports := d.manager.Health(); return reports > before })
}

func testTheSliceCatchesUpAfterAnOutage(t *testing.T, d *draNode) {
	d.serve()
	d.awaitSlice("0 1 2 3")
	late := d.claim("outage", 1)
	d.link.Set(kubetest.Weather{RefuseWrites: true})
	d.judge(1)
	d.awaitWaiting("the API server to take the slices")
	d.wantUnprepared(late, "is unhealthy")
	d.link.Set(kubetest.Weather{Down: true})
	d.halt()
	d.start()
	d.manager.AwaitDriver(true)
	want(t, d.fence("r", 1), "free")
	d.link.Set(kubetest.Weather{})
	d.awaitSlice("0 1:reset 2 3")
	bustest.Eventually(t, "the problem to end", func() bool { return d.Snapshot(role.Allocator).GetAllocator().GetDraProblem() == "" })
}

// With the gate off, the server goes on storing the taints of a slice that has some.
func testTheGateIsSwitchedOff(t *testing.T, d *draNode) {
	d.serve(1)
	d.awaitSlice("0 1:unhealthy 2 3")
	d.server.Restart(t, "DRADeviceTaints=false")
	d.awaitSlice("0 2 3")
	bustest.Eventually(t, "the state to say so", func() bool { return d.Snapshot(role.Allocator).GetAllocator().GetTaintsDropped() })
}

func testABadChipNeverStandsUntainted(t *testing.T, d *draNode) {
	options := d.ownSlices()
	options.ResourceVersion = "0" // the cache of a server that has just restarted cannot vouch for the newest
	stream, err := d.server.Client.ResourceV1().ResourceSlices().Watch(t.Context(), options)
	bustest.Must(t, err)
	defer stream.Stop()
	next := func(wanted string) {
		t.Helper()
		for timeout := time.After(bustest.Patience); ; {
			select {
			case event := <-stream.ResultChan():
				if event.Type != watch.Deleted {
					want(t, offered(*event.Object.(*resourceapi.ResourceSlice)), wanted)
					return
				}
			case <-timeout:
				t.Fatalf("no slice came to offer %q", wanted)
			}
		}
	}
	d.serve(1)
	next("0 2 3")
	d.judge(1, 2)
	next("0 3")
	d.halt()
	d.serve(0, 1, 2)
	next("3")
	d.wipeSlices()
	next("3")
	want(t, d.fence("r", 3), "free")
	next("")
	d.judge()
	next("0 1 2")
}
