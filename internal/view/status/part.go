package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Part is the hardware in a slot. An identifier that is not known is empty.
type Part struct {
	DieID  string    `json:"dieId,omitempty"`
	Serial string    `json:"serial,omitempty"` // of its card, which two chips may share
	Text   string    `json:"text"`             // both in words
	Since  time.Time `json:"since,omitzero"`   // when it took another part's place
	From   string    `json:"from,omitempty"`   // in words, the slot whose record came with it
	Asking bool      `json:"asking,omitzero"`  // the hub has yet to say whether another node has a record of it
}

// PartFrom returns nil if no identifier is known. The tenure may be nil.
func PartFrom(l words.Lang, p *pb.Part, t *pb.Tenure) *Part {
	if !npu.Identified(p) {
		return nil
	}
	return &Part{
		DieID: p.GetDieId(), Serial: p.GetSerial(), Text: l.Part(p),
		Since: stamp.Millis(t.GetSinceMs()), From: l.Slot(t.GetFromChip(), t.GetFromNode()), Asking: t.GetAsking(),
	}
}

// Wear is a chip's memory errors, as the driver last counted them.
type Wear struct {
	RetiredPages   uint32 `json:"retiredPages"`
	SingleBit      uint32 `json:"singleBit"` // since the chip last started
	MultiBit       uint32 `json:"multiBit"`
	TotalSingleBit uint32 `json:"totalSingleBit"` // over its life
	TotalMultiBit  uint32 `json:"totalMultiBit"`
	Warning        string `json:"warning,omitempty"` // from 16 retired pages
}

func wearFrom(l words.Lang, w *pb.Wear) *Wear {
	if w == nil {
		return nil
	}
	return &Wear{w.GetRetiredPages(), w.GetSingleBit(), w.GetMultiBit(), w.GetTotalSingleBit(), w.GetTotalMultiBit(), l.Worn(w.GetRetiredPages())}
}
