package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Reboots is what the node asks of whoever reboots it.
type Reboots struct {
	Asked       bool         `json:"asked"`              // it asks for one now
	Chips       []npu.ChipID `json:"chips"`              // those that it asks for; missing chips have no id
	Tried       []npu.ChipID `json:"tried"`              // those that have had one, and not recovered for long since
	Withheld    string       `json:"withheld,omitempty"` // why it does not ask for one that it needs
	BarredUntil time.Time    `json:"barredUntil,omitzero"`
}

// rebootsFrom is nil if there is nothing to tell.
func rebootsFrom(l words.Lang, r *pb.Reboots) *Reboots {
	id := func(chip uint32) npu.ChipID { return npu.ChipID(chip) }
	out := &Reboots{
		Asked: len(r.GetAsked()) > 0 || r.GetAskedMissing(), Chips: List(r.GetAsked(), id), Tried: List(r.GetTried(), id),
		Withheld: l.Saved(r.GetWithheld()), BarredUntil: stamp.Millis(r.GetBarredUntilMs()),
	}
	if !out.Asked && len(out.Tried) == 0 && out.Withheld == "" && out.BarredUntil.IsZero() {
		return nil
	}
	return out
}
