package readers

import (
	"maps"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"testing"
)

// level is an item of levelList.
type level struct {
	Level int
	Info  map[string]struct {
		Layer     int    `json:"net_layer"`
		Instance  string `json:"net_instance_id"`
		Type      string `json:"net_type"`
		Addresses []struct {
			Type    string `json:"addr_type"`
			Address string `json:"addr"`
			Ports   []string
			Plane   string `json:"plane_id"`
		} `json:"rank_addr_list"`
	}
}

// needsLevels takes from each entry what goes into a rank table of version 2.0. The simulated A5 is part of a pod.
func needsLevels(t *testing.T, r *record) {
	node := r.moment(t, "running jobs").node
	base, eid, taken := baseDevices(t, node), regexp.MustCompile(`^[0-9a-f]{32}$`), map[string]bool{}
	instances := []string{node.Annotations["superPodID"] + "_" + node.Annotations["serverIndex"], node.Annotations["superPodID"]}
	for _, j := range r.jobs {
		for _, d := range rankOf(t, r, j).Devices {
			levels := decode[[]level](t, string(d.Levels))
			if copied := decode[[]level](t, string(base["npu-"+d.ID].Levels)); !reflect.DeepEqual(levels, copied) {
				t.Errorf("chip %s has %+v, and Volcano would copy %+v", d.ID, levels, copied)
			}
			if len(levels) < 2 || levels[0].Level != 0 || levels[1].Level != 1 {
				t.Fatalf("chip %s lacks a level within its super pod: %+v", d.ID, levels)
			}
			for _, l := range levels {
				network := []string{"UB", "UB", "UBOE", "ROCE"}[l.Level]
				info := l.Info[network]
				if !slices.Equal(slices.Collect(maps.Keys(l.Info)), []string{network}) || info.Layer != l.Level || len(info.Addresses) == 0 ||
					(info.Type == "TOPO_FILE_DESC") != (l.Level == 0) || l.Level < 2 && info.Instance != instances[l.Level] {
					t.Errorf("chip %s has %+v", d.ID, l)
				}
				for _, a := range info.Addresses {
					_, notIP := netip.ParseAddr(a.Address)
					if a.Type == "EID" && (!eid.MatchString(a.Address) || taken[a.Address]) || a.Type != "EID" && notIP != nil || len(a.Ports) == 0 || a.Plane == "" {
						t.Errorf("chip %s has the address %+v", d.ID, a)
					}
					taken[a.Address] = true
				}
			}
		}
	}
}
