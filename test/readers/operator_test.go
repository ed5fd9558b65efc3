package readers

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"
	"testing"
)

// operator makes a job's rank table from its pods' entries. A 310 runs no such job.
func operator() []demand {
	training := only(a2, a3, a5)
	return []demand{
		{"a rank entry on each pod", training, needsRankEntry},
		{"the entry's fields", training, needsRankFields},
		{"levelList", only(a5), needsLevels},
		{"a real device_ip", training, needsRealAddress},
	}
}

type rank struct {
	ServerID   string `json:"server_id"`
	ServerIP   string `json:"server_ip"`
	SuperPodID *int32 `json:"super_pod_id"`
	Devices    []struct {
		ID            string          `json:"device_id"`
		IP            string          `json:"device_ip"`
		SuperDeviceID string          `json:"super_device_id"`
		Levels        json.RawMessage `json:"levelList"`
	} `json:"devices"`
}

func rankOf(t *testing.T, r *record, j job) rank {
	t.Helper()
	key := "ascend.kubectl.kubernetes.io/ascend-910-configuration"
	if r.is(a5) {
		key = "ascend.kubectl.kubernetes.io/ascend-npu-configuration"
	}
	return decode[rank](t, j.pod.Annotations[key])
}

func needsRankEntry(t *testing.T, r *record) {
	for _, j := range r.jobs {
		if entry := rankOf(t, r, j); len(entry.Devices) != len(j.chips) {
			t.Errorf("%s has %v, and the entry %+v", j.pod.Name, j.chips, entry)
		}
	}
}

func needsRankFields(t *testing.T, r *record) {
	superPod := r.moment(t, "running jobs").node.Annotations["superPodID"]
	for _, j := range r.jobs {
		entry := rankOf(t, r, j)
		if entry.ServerID != string(j.pod.UID) || entry.ServerIP != hostIP || entry.SuperPodID == nil || fmt.Sprint(*entry.SuperPodID) != superPod {
			t.Errorf("%s in the super pod %s has %+v", j.pod.Name, superPod, entry)
		}
		for _, d := range entry.Devices {
			for _, number := range []string{d.ID, d.SuperDeviceID} {
				if _, err := strconv.ParseUint(number, 10, 32); err != nil {
					t.Errorf("%s has the device %+v", j.pod.Name, d)
				}
			}
		}
	}
}

func needsRealAddress(t *testing.T, r *record) {
	for _, j := range r.jobs {
		for _, d := range rankOf(t, r, j).Devices {
			none := r.is(a5) || r.is(a2) && d.ID == strconv.Itoa(addressless)
			if _, err := netip.ParseAddr(d.IP); none && d.IP != "" || !none && err != nil {
				t.Errorf("chip %s has the address %q", d.ID, d.IP)
			}
		}
	}
}
