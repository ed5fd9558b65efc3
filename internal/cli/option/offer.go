package option

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The values of --allocation.
const (
	allocationPlugin = "device-plugin"
	AllocationDRA    = "dra"
)

// maxSoftShareDir leaves room in a path for a chip's directory and file.
const maxSoftShareDir = 1024

// Offering says how the chips are divided and offered. The detector and the allocator must be given the same.
type Offering struct {
	Mixed   bool
	SoftDir string

	dynamic    bool
	shares     int
	allocation string
}

// Offer adds the flags that say how the chips are divided and offered.
func Offer(flags *pflag.FlagSet) *Offering {
	f := &Offering{}
	flags.BoolVar(&f.Mixed, "mixed-insert", false, "offer each kind of 310P card as a resource of its own; also written -use310PMixedInsert")
	flags.BoolVar(&f.dynamic, "dynamic-vnpu", false, "offer AI cores, and make the vNPU that Volcano chooses for each pod; also written -presetVirtualDevice=false")
	flags.IntVar(&f.shares, "share-count", 1, "offer each 310P or 310B chip to this `number` of pods, from 1 to 100; also written -shareDevCount")
	flags.StringVar(&f.SoftDir, "soft-share-dir", "", "with --share-count=100, share chips by quota, and keep their shared memory in this `directory`; "+
		"also written -softShareDevConfigDir")
	flags.StringVar(&f.allocation, "allocation", allocationPlugin, "`how` pods get chips: device-plugin, or dra for Dynamic Resource Allocation")
	return f
}

// DRA reports whether pods get chips by Dynamic Resource Allocation.
func (f *Offering) DRA() bool { return f.allocation == AllocationDRA }

// Asked returns the division that the flags ask for.
func (f *Offering) Asked() unit.Asked {
	switch {
	case f.dynamic:
		return unit.Asked{Division: pb.Division_DIVISION_DYNAMIC_VNPU}
	case f.SoftDir != "":
		return unit.Asked{Division: pb.Division_DIVISION_SOFT_SHARES, Shares: unit.MaxShares}
	case f.shares > 1:
		return unit.Asked{Division: pb.Division_DIVISION_SHARES, Shares: uint32(f.shares)}
	}
	return unit.Asked{}
}

// way is a way to offer chips. A node has at most one.
type way struct {
	flag setting
	// Why it needs Volcano, or why it cannot have it.
	needsVolcano, barsVolcano string
}

func (f *Offering) ways() (ways []way) {
	if f.dynamic {
		ways = append(ways, way{flag: setting{"dynamic-vnpu", "", "presetVirtualDevice", "false"}, needsVolcano: "which chooses each pod's chip and template"})
	}
	if f.SoftDir != "" {
		ways = append(ways, way{flag: softShareSetting(), needsVolcano: "which chooses each pod's chip"})
	} else if f.shares > 1 {
		ways = append(ways, way{flag: shareSetting(f.shares), barsVolcano: "Volcano cannot read the names of shares"})
	}
	if f.Mixed {
		ways = append(ways, way{flag: setting{ours: "mixed-insert", theirs: "use310PMixedInsert"}, barsVolcano: "Volcano knows no resource for each kind of card"})
	}
	if f.DRA() {
		ways = append(ways, way{flag: setting{ours: "allocation", value: AllocationDRA}, barsVolcano: "a pod's claim names its chips, and Volcano's choice would be ignored"})
	}
	return ways
}

func softShareSetting() setting {
	return setting{ours: "soft-share-dir", theirs: "softShareDevConfigDir"}
}

func shareSetting(count int) setting {
	return setting{"share-count", fmt.Sprint(count), "shareDevCount", fmt.Sprint(count)}
}

// Check refuses what no hardware can do. The rest is for [unit.Asked.Apply].
func (f *Offering) Check() error {
	switch ways := f.ways(); {
	case f.allocation != allocationPlugin && !f.DRA():
		return refuse("%s is %.40q: use device-plugin or dra", setting{ours: "allocation"}, f.allocation)
	case f.shares < 1 || f.shares > unit.MaxShares:
		return refuse("%s is out of range: use 1 to %d", shareSetting(f.shares), unit.MaxShares)
	case f.SoftDir != "" && (!filepath.IsAbs(f.SoftDir) || len(f.SoftDir) > maxSoftShareDir):
		return refuse("%s is %.40q: use an absolute path of at most %d bytes", softShareSetting(), f.SoftDir, maxSoftShareDir)
	case len(ways) > 1:
		return refuse("%s does not work with %s, as a node offers its chips in one way: drop one of them", ways[0].flag, ways[1].flag)
	case f.SoftDir != "" && f.shares != unit.MaxShares:
		return refuse("%s needs %s, as each share is one percent of a chip", softShareSetting(), shareSetting(unit.MaxShares))
	}
	return nil
}

// CheckWith is Check for the service that also takes --volcano.
func (f *Offering) CheckWith(volcano bool) (err error) {
	flag := setting{ours: "volcano", theirs: "volcanoType"}
	for _, w := range f.ways() {
		if volcano && w.barsVolcano != "" {
			err = refuse("%s does not work with %s, as %s: drop one of them", w.flag, flag, w.barsVolcano)
		} else if !volcano && w.needsVolcano != "" {
			err = refuse("%s needs %s, for the scheduler %s", w.flag, flag, w.needsVolcano)
		}
	}
	return cmp.Or(f.Check(), err)
}
