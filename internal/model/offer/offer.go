// Package offer says which chips are withheld: kept from new pods without being called faulty, so that
// no running job is moved. kubelet's view, the ConfigMap and the status all ask here. It does no I/O.
package offer

import (
	"cmp"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Why is what keeps a chip from being offered. The zero value is nothing.
type Why struct {
	Cause  pb.WithholdCause
	Detail string // the cause in English, which [words.Lang.Saved] translates
}

// Planned reports whether the cause is a hold, maintenance or a check. Every other cause means trouble.
func (w Why) Planned() bool {
	return w.Cause == pb.WithholdCause_WITHHOLD_CAUSE_HELD || w.Cause == pb.WithholdCause_WITHHOLD_CAUSE_MAINTENANCE ||
		w.Cause == pb.WithholdCause_WITHHOLD_CAUSE_CHECK
}

// Withheld returns the chips that are withheld now. A chip that is unhealthy is out anyway, and not among them.
// Maintenance hides trouble, which is expected of a chip that is worked on. A hold hides nothing.
func Withheld(health *pb.Health, doubts []*pb.Doubt, drains []*pb.Drain, now stamp.Stamp) map[npu.ChipID]Why {
	withheld := map[npu.ChipID]Why{}
	for _, chip := range health.GetChips() {
		if why := cmp.Or(Barred(health, chip), whyWithheld(chip, doubts), unchecked(chip), held(health, chip, drains, now)); why != (Why{}) && !chip.GetUnhealthy() {
			withheld[npu.ChipID(chip.GetChip().GetId())] = why
		}
	}
	return withheld
}

// Barred returns what withholds a chip however healthy it is, and however well that is known.
func Barred(health *pb.Health, chip *pb.ChipHealth) Why {
	return cmp.Or(maintained(chip), unread(health), refused(health.GetInventory()), split(health.GetInventory(), chip.GetChip()))
}

func maintained(chip *pb.ChipHealth) Why {
	if chip.GetMaintenance() == nil {
		return Why{}
	}
	return Why{pb.WithholdCause_WITHHOLD_CAUSE_MAINTENANCE, words.Save("it is in maintenance")}
}

func unchecked(chip *pb.ChipHealth) Why {
	if chip.GetCheck() == nil {
		return Why{}
	}
	return Why{pb.WithholdCause_WITHHOLD_CAUSE_CHECK, words.Save("it waits for a check")}
}

func held(health *pb.Health, chip *pb.ChipHealth, drains []*pb.Drain, now stamp.Stamp) Why {
	d := Hold(drains, chip.GetChip().GetId(), now)
	if d == nil {
		return Why{}
	}
	what := words.Msg("it is held for the reset of %s")
	if d.GetCheck() {
		what = "it is held for the check of %s"
	}
	return Why{pb.WithholdCause_WITHHOLD_CAUSE_HELD, words.Save(what, npu.Name(health.GetInventory(), npu.ChipID(d.GetChip())))}
}

// unread withholds every chip, since what is not understood may stand for any.
func unread(health *pb.Health) Why {
	if len(health.GetUnread()) == 0 {
		return Why{}
	}
	return Why{pb.WithholdCause_WITHHOLD_CAUSE_CONFIGMAP, words.Save(
		"the ConfigMap lists %.200q, which is not understood: in ManuallySeparateNPU, replace each item with its chip's name, or delete it",
		strings.Join(health.GetUnread(), ","))}
}

// refused withholds every chip, since pods would ask for units that the node cannot give.
func refused(inventory *pb.Inventory) Why {
	if why := inventory.GetOffering().GetRefused(); why != "" {
		return Why{pb.WithholdCause_WITHHOLD_CAUSE_FLAGS, why}
	}
	return Why{}
}

func split(inventory *pb.Inventory, chip *pb.Chip) Why {
	if why := unit.Unsettled(inventory, chip); why != "" {
		return Why{pb.WithholdCause_WITHHOLD_CAUSE_VNPU, why}
	}
	return Why{}
}

func whyWithheld(chip *pb.ChipHealth, doubts []*pb.Doubt) Why {
	d := pick.First(doubts, func(d *pb.Doubt) bool { return d.GetChip() == chip.GetChip().GetId() && d.GetWithheld() })
	return Why{d.GetCause(), d.GetDetail()}
}
