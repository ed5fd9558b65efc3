package explain_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// offerScene is a 310P node of one chip.
type offerScene struct {
	inventory *pb.Inventory
	chip      *pb.Chip
	health    *pb.ChipHealth
	books     *pb.AllocatorState // nil for a node with no allocator
}

func (s *offerScene) split(templates ...string) {
	for i, template := range templates {
		s.chip.Vnpus, s.chip.VnpuList = uint32(i+1), append(s.chip.VnpuList, &pb.Vnpu{Id: uint32(100 + i), Template: template})
	}
}

func (s *offerScene) divide(division pb.Division, shares uint32) {
	s.inventory.Offering = &pb.Offering{Division: division, Shares: shares}
}

func (s *offerScene) hold(pod, unit string, units uint32) {
	s.books.Usage.Holders = append(s.books.Usage.Holders, &pb.Holder{Pod: pod, Unit: unit, Units: units})
}

func (s *offerScene) fault() {
	s.health.Unhealthy, s.health.Level = true, pb.Level_LEVEL_SEPARATE_NPU
	s.health.Faults = []*pb.Fault{{Code: 7, Spelling: "7", Level: s.health.Level, Unhealthy: true}}
}

func offerNode(change func(*offerScene)) status.Node {
	s := &offerScene{chip: &pb.Chip{Name: "Ascend310P-0"}, books: &pb.AllocatorState{Usage: &pb.Usage{}}}
	s.health = &pb.ChipHealth{Chip: s.chip}
	s.inventory = &pb.Inventory{Product: pb.Product_PRODUCT_310P, NamePrefix: "Ascend310P", Resource: "huawei.com/Ascend310P", AiCores: 8, Chips: []*pb.Chip{s.chip}}
	change(s)
	in := status.Input{Node: "a", Answers: map[role.Role]*pb.StatusResponse{}, Snapshots: map[role.Role]*pb.Snapshot{
		role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Policy: &pb.Policy{}, Health: &pb.Health{Inventory: s.inventory, Chips: []*pb.ChipHealth{s.health}}}}},
		role.Detector: {Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{Inventory: s.inventory}}},
	}}
	for _, r := range role.Services() {
		in.Answers[r] = &pb.StatusResponse{}
	}
	if s.books == nil {
		delete(in.Answers, role.Allocator)
	} else {
		in.Snapshots[role.Allocator] = &pb.Snapshot{Body: &pb.Snapshot_Allocator{Allocator: s.books}}
	}
	return status.Build(in, time.Unix(1060, 0))
}

func TestEachWayToOfferChipsIsShown(t *testing.T) {
	// Each text holds lines that the output must have, or after a "!" must not.
	for name, c := range map[string]struct {
		change            func(*offerScene)
		status, why, json string
	}{
		"whole": {
			func(s *offerScene) { s.hold("a/b", "", 0) },
			"Offer     whole chips, as huawei.com/Ascend310P", "Used by   a/b\n!Units\n!DRA", `"way":"whole"` + "\n" + `!"units"`,
		},
		"vNPUs": {
			func(s *offerScene) { s.split("vir02", "vir04", "vir99"); s.hold("a/b", "Ascend310P-2c-100-0", 1) },
			"as huawei.com/Ascend310P-2c, huawei.com/Ascend310P-4c\nAscend310P-0: not offered: vNPU 102 has the unknown template \"vir99\"",
			"2 vNPUs: 1 in use, 1 on offer\na/b has Ascend310P-2c-100-0\nno pod has Ascend310P-4c-101-0\nvir99\n!Used by", `"way":"vnpus"`,
		},
		"a pod whose second vNPU has no name": {
			func(s *offerScene) { s.split("vir02", "vir02", "vir02"); s.hold("a/b", "Ascend310P-2c-100-0", 2) },
			"vNPUs", "2 in use, 1 on offer\nAscend310P-2c-100-0 and 1 more\n!no pod has", `!"free"`,
		},
		"vNPUs with no allocator": {
			func(s *offerScene) { s.split("vir02"); s.books = nil }, "!Offer", "Units     1 vNPU\n!in use\n!no pod has", `!"offering"`,
		},
		"vNPUs that are gone": {
			func(s *offerScene) {
				s.split("vir01")
				s.chip.VnpusGone = &pb.VnpusGone{Vnpus: []*pb.Vnpu{{Id: 101, Template: "vir02"}, {Id: 102, Template: "vir04"}}, TimeMs: 1_000_000}
			},
			"Ascend310P-0: 2 vNPUs did not outlive the reset: 101 (vir02), 102 (vir04)  1m ago", "2 vNPUs did not outlive\nnpuguard dismiss 0", `"templates":["vir02","vir04"]`,
		},
		"a hundred shares": {
			func(s *offerScene) {
				s.divide(pb.Division_DIVISION_SHARES, 100)
				for i := range 99 {
					s.hold(fmt.Sprint("a/pod-", i), fmt.Sprint("Ascend310P-0-", i), 1)
				}
			},
			"100 shares of each chip\na/pod-0 +98", "100 shares: 99 in use, 1 on offer\na/pod-7 has 1 share\nand 91 more pods\n!pod-8", `{"pod":"a/pod-98","units":1,`,
		},
		"shares of a faulty chip": {
			func(s *offerScene) { s.divide(pb.Division_DIVISION_SHARES, 4); s.fault() }, "4 shares", "0 in use, 0 on offer", `"offered":0`,
		},
		"a pod from before the shares": {
			func(s *offerScene) { s.divide(pb.Division_DIVISION_SHARES, 4); s.hold("a/b", "", 0) }, "4 shares", "4 in use, 0 on offer\na/b has the whole chip", `"inUse":4`,
		},
		"soft shares": {
			func(s *offerScene) {
				s.divide(pb.Division_DIVISION_SOFT_SHARES, 100)
				s.hold("a/b", "Ascend310P-3-0", 25)
				s.books.Roomy = []uint32{0}
			},
			"soft shares", "25 in use, 75 on offer\na/b has 25%\n!Ascend310P-3", `"way":"soft-shares"`,
		},
		"soft shares with no memory left": {
			func(s *offerScene) {
				s.divide(pb.Division_DIVISION_SOFT_SHARES, 100)
				s.hold("a/b", "Ascend310P-0-0", 25)
			}, "soft shares", "25 in use, 0 on offer", `"kind":"soft-share"`,
		},
		"cores": {
			func(s *offerScene) {
				s.divide(pb.Division_DIVISION_DYNAMIC_VNPU, 0)
				s.hold("a/b", "Ascend310P-2c-100-0", 2)
				s.books.VnpuProblems = []string{"vNPU 7 was made by hand"}
			},
			"8 AI cores of each chip\nas huawei.com/npu-core\nvNPU 7 was made by hand", "8 AI cores: 2 in use, 6 on offer\nAscend310P-2c-100-0, of 2 AI cores", `"vnpuProblems":["vNPU 7`,
		},
		"a flag without effect": {
			func(s *offerScene) { s.inventory.Offering = &pb.Offering{Ignored: "it has no effect"} }, "whole chips\nit has no effect", "!Units", `"ignored":"it has no effect"`,
		},
		"a flag that is refused": {
			func(s *offerScene) {
				s.divide(pb.Division_DIVISION_SHARES, 4)
				s.inventory.Offering.Refused = "drop the flag"
			},
			"Offer     nothing: drop the flag", "0 on offer", `"refused":"drop the flag"`,
		},
		"DRA": {
			func(s *offerScene) { s.books.Dra = true }, "by Dynamic Resource Allocation\n!huawei.com", "!ResourceSlice", `"way":"dra"`,
		},
		"DRA with taints": {
			func(s *offerScene) { s.books.Dra = true; s.fault() }, "Dynamic", "DRA       tainted NoSchedule", `"tainted":true`,
		},
		"DRA and a split chip": {
			func(s *offerScene) { s.books.Dra = true; s.split("vir02") }, "Dynamic", "ResourceSlice: it is split\n!Units", `"tainted":true`,
		},
		"DRA without taints": {
			func(s *offerScene) { s.books.Dra, s.books.TaintsDropped = true, true; s.fault() }, "Dynamic", "left out of the ResourceSlice", `"tainted":false`,
		},
		"DRA with no slice written": {
			func(s *offerScene) { s.books.Dra, s.books.DraProblem = true, "forbidden"; s.fault() },
			"may be out of date: forbidden", "may be out of date: forbidden\n!tainted", `"sliceProblem":"forbidden"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := offerNode(c.change)
			var all, why, asJSON strings.Builder
			explain.Status(term.NewPrinter(&all), &n)
			explain.Why(term.NewPrinter(&why), &n, &n.Chips[0])
			if err := json.NewEncoder(&asJSON).Encode(n); err != nil {
				t.Fatal(err)
			}
			for have, lines := range map[string]string{all.String(): c.status, why.String(): c.why, asJSON.String(): c.json} {
				for line := range strings.SplitSeq(lines, "\n") {
					if text, barred := strings.CutPrefix(line, "!"); strings.Contains(have, text) == barred {
						t.Errorf("want %q in\n%s", line, have)
					}
				}
			}
		})
	}
}
