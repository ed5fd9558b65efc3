package allocator

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// vnpuAddress stands in a rank entry for that of a vNPU, which has no network.
const vnpuAddress = "127.0.0.1"

// rankKey returns the annotation from which Ascend Operator builds rank tables, or "" if the product has none.
func rankKey(p pb.Product) string {
	switch p {
	case pb.Product_PRODUCT_A5:
		return "ascend.kubectl.kubernetes.io/ascend-npu-configuration"
	case pb.Product_PRODUCT_910, pb.Product_PRODUCT_A2, pb.Product_PRODUCT_A3, pb.Product_PRODUCT_300I_DUO:
		return "ascend.kubectl.kubernetes.io/ascend-910-configuration"
	default:
		return ""
	}
}

// rankKeyFor is [rankKey] under the node's names. Of the products that have one, only the 910 family ranks vNPUs.
func rankKeyFor(inventory *pb.Inventory, a core.Assignment) string {
	if p := inventory.GetProduct(); len(a.Virtual) > 0 && p != pb.Product_PRODUCT_910 && p != pb.Product_PRODUCT_A2 && p != pb.Product_PRODUCT_A3 {
		return ""
	}
	return cmp.Or(inventory.GetRankAnnotation(), rankKey(inventory.GetProduct()))
}

// ranked reports whether a pod has the rank entry of a vNPU. One that Volcano made has another address.
func (s *service) ranked(pod *corev1.Pod) bool {
	o, _ := s.offer.get()
	return strings.Contains(pod.Annotations[cmp.Or(o.Inventory.GetRankAnnotation(), rankKey(pb.Product_PRODUCT_910))], vnpuAddress)
}

// rankWaits reports whether the driver has yet to tell the addresses of a pod's chips. Ascend Operator makes
// a job's rank table once, as soon as each pod has its entry, so an entry without them would fail the job.
func rankWaits(a core.Assignment) bool {
	return slices.ContainsFunc(a.Chips, (*pb.Chip).GetLevelsPending)
}

// rankOwed reports whether we gave a pod its other annotations while its rank entry waited.
func rankOwed(names core.Names, annotations map[string]string) bool {
	const a5 = pb.Product_PRODUCT_A5
	prefix := product.Of(a5).Prefix + "-"
	// Other products may be given the same names, and an A5 can be given none.
	custom := slices.ContainsFunc(names, func(n *pb.AllocatorMemory_Naming) bool { return strings.HasPrefix(n.GetPrefix(), prefix) })
	return !custom && strings.HasPrefix(annotations[annotationDevices], prefix) && annotations[rankKey(a5)] == ""
}

// rank is a pod's entry in a rank table, in Ascend Operator's format.
type rank struct {
	PodName     string       `json:"pod_name"`
	ServerID    string       `json:"server_id"`
	HostIP      string       `json:"host_ip"`
	SuperPodID  int32        `json:"super_pod_id"`
	Devices     []rankDevice `json:"devices"`
	RackID      int32        `json:"rack_id"`
	ServerIndex string       `json:"server_index"`
	ServerIP    string       `json:"server_ip"`
}

type rankDevice struct {
	ID            string             `json:"device_id"`
	IP            string             `json:"device_ip"` // empty if there is none, as in the entries that Volcano makes
	SuperDeviceID string             `json:"super_device_id,omitempty"`
	Levels        []deviceinfo.Level `json:"levelList,omitempty"`
}

func rankOf(inventory *pb.Inventory, a core.Assignment, address string) rank {
	_, name, _ := strings.Cut(a.Pod.GetName(), "/")
	r := rank{
		PodName: name, ServerID: a.Pod.GetUid(), HostIP: address, SuperPodID: inventory.GetSuperPodId(),
		RackID: inventory.GetRackId(), ServerIndex: strconv.Itoa(int(inventory.GetServerIndex())), ServerIP: address,
	}
	for _, chip := range a.Chips {
		d := rankDevice{ID: strconv.Itoa(int(chip.GetId())), IP: chip.GetIp(), SuperDeviceID: strconv.Itoa(int(chip.GetSuperDeviceId()))}
		if slices.Contains(a.Virtual, chip.GetId()) {
			d.IP, d.SuperDeviceID = vnpuAddress, ""
		}
		if inventory.GetProduct() == pb.Product_PRODUCT_A5 {
			d.Levels = deviceinfo.LevelList(chip, address)
		}
		r.Devices = append(r.Devices, d)
	}
	return r
}
