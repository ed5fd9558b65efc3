package unit

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Shared reports whether a chip is meant for several containers. Its pods' units tell before the inventory
// shows a new vNPU, and after the flags have changed.
func Shared(offering *pb.Offering, chip *pb.Chip, usage *pb.Usage) bool {
	return offering.GetShares() > 0 || chip.GetVnpus() > 0 || chip.GetVnpusUnknown() ||
		slices.ContainsFunc(usage.GetHolders(), func(h *pb.Holder) bool { return h.GetChip() == chip.GetId() && h.GetUnit() != "" })
}

// Unsettled says why a chip's vNPUs keep all of it off offer. It is empty for a whole chip, and for one whose parts are known.
func Unsettled(inventory *pb.Inventory, chip *pb.Chip) string {
	switch {
	case chip.GetVnpusUnknown() && chip.GetVnpus() > 0:
		return words.Save("the driver has yet to say which of its vNPUs outlive the reset")
	case chip.GetVnpusUnknown():
		return words.Save("the driver does not say whether it is split into vNPUs")
	case chip.GetVnpus() == 0 && chip.GetVnpusGone() != nil:
		return words.Save("a reset took its vNPUs, which have not been made again")
	case chip.GetVnpus() > 0 && len(Of(inventory, chip)) == 0:
		return words.Save("it is split into vNPUs, and none has a known template")
	}
	return ""
}
