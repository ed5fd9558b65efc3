package doctor

import (
	"context"
	"errors"
	"strings"

	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const containerSharing = "container-sharing"

var errNotShared = errors.New("container sharing is off")

func (e *exam) checkOffering(inv *pb.Inventory) {
	const name = "offering"
	switch o := inv.GetOffering(); {
	case o.GetRefused() != "":
		e.add(name, Failed, "no chip is offered", o.GetRefused())
	case o.GetIgnored() != "":
		e.add(name, Warning, o.GetIgnored(), "drop the flag on this node, or let its pods ask for whole chips")
	case o != nil || e.DRA:
		_, text := unit.WayOf(words.Lang{}, inv, e.DRA)
		e.pass(name, "%s", text)
	}
}

func (e *exam) checkVNPUs(inv *pb.Inventory) {
	const name = "vnpus"
	var split, unknown, unoffered []string
	for _, c := range inv.GetChips() {
		if c.GetVnpusUnknown() {
			unknown = append(unknown, c.GetName())
		} else if c.GetVnpus() > 0 {
			split = append(split, c.GetName()+" has "+unit.VNPU.Count(words.Lang{}, int(c.GetVnpus())))
		}
		for _, why := range unit.Unoffered(words.Lang{}, inv, c) {
			unoffered = append(unoffered, "on "+c.GetName()+", "+why)
		}
	}
	switch {
	case len(unknown) > 0:
		e.add(name, Failed, "not offered, as the driver does not say whether they are split: "+strings.Join(unknown, ", "), fixReport)
	case len(split) == 0:
		e.pass(name, "no chip is split")
	case e.DRA:
		e.add(name, Warning, "DRA offers no chip that is split: "+strings.Join(split, ", "), "destroy the vNPUs with npu-smi, or use --allocation=device-plugin")
	case len(unoffered) > 0:
		e.add(name, Warning, "not offered: "+strings.Join(unoffered, "; "), "make them again with npu-smi, from a template in docs/reference/units.md; if the driver has others, "+fixReport)
	default:
		e.pass(name, "%s", strings.Join(split, ", "))
	}
}

// makesVNPUs is the one case in which the allocator calls the driver.
func (e *exam) makesVNPUs() bool {
	return e.Asked.Division == pb.Division_DIVISION_DYNAMIC_VNPU && !e.DryRun && e.KubeletDir != "" && e.examines(role.Allocator)
}

func (e *exam) checkMakingVNPUs() {
	const name = "dynamic-vnpu"
	switch p := e.Process; {
	case !e.makesVNPUs():
	case e.Driver.Kind != worker.DCMI:
		e.skip(name, "the simulator needs nothing for it")
	case p.UID != 0 || !p.Admin:
		e.add(name, Failed, "the driver makes vNPUs only for root with CAP_SYS_ADMIN, so each pod that needs one is refused", fixPrivileges)
	case len(p.MissingVNPUFiles) > 0:
		e.add(name, Warning, "the driver keeps and locks its vNPUs in files that are not here: "+strings.Join(p.MissingVNPUFiles, ", "),
			"in a container, mount the host's for writing; on the host, see whether npu-smi can make a vNPU")
	default:
		e.pass(name, "the allocator may make vNPUs, and sees the driver's files of them")
	}
}

func sharingQueries(d *worker.Driver, inv *pb.Inventory) []query {
	if inv.GetOffering().GetShares() == 0 {
		return nil
	}
	return []query{{containerSharing, func(ctx context.Context, chip npu.ChipID) (string, error) {
		on, err := d.Sharing(ctx, chip)
		if err == nil && !on {
			err = errNotShared
		}
		return "on", err
	}, Failed, "only the first pod on a chip can use it"}}
}
