// Package offer says which chips are withheld: kept from new pods without being called faulty, so that
// no running job is moved. kubelet's view, the ConfigMap and the status all ask here. It does no I/O.
package offer

import (
	"github.com/npuguard/npuguard/internal/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Withheld returns the chips that are withheld, each with the cause in words. A chip that is unhealthy is out anyway, and not among them.
func Withheld(health *pb.Health, doubts []*pb.Doubt) map[npu.ChipID]string {
	withheld := map[npu.ChipID]string{}
	for _, chip := range health.GetChips() {
		if cause := whyWithheld(chip, doubts); cause != "" && !chip.GetUnhealthy() {
			withheld[npu.ChipID(chip.GetChip().GetId())] = cause
		}
	}
	return withheld
}

func whyWithheld(chip *pb.ChipHealth, doubts []*pb.Doubt) string {
	for _, d := range doubts {
		if d.GetChip() == chip.GetChip().GetId() && d.GetWithheld() {
			return d.GetCause()
		}
	}
	return ""
}
