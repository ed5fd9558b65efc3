package words

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Part names a part by the identifiers that are known; "" if none is.
func (l Lang) Part(p *pb.Part) string {
	switch die, serial := p.GetDieId(), p.GetSerial(); {
	case die != "" && serial != "":
		return l.F("die %s, serial %s", die, serial)
	case die != "":
		return l.F("die %s", die)
	case serial != "":
		return l.F("serial %s", serial)
	}
	return ""
}

// WithPart adds the part's name to a text about its chip, if it is known.
func (l Lang) WithPart(text string, p *pb.Part) string {
	if !npu.Identified(p) {
		return text
	}
	return l.F("%s (%s)", text, l.Part(p))
}

// Slot names a chip's place, with its node if that is another.
func (l Lang) Slot(chip, node string) string {
	if node == "" {
		return chip
	}
	return l.F("%s of %s", chip, node)
}

// Worn is the warning for a chip with so many retired pages; "" if there is none.
func (l Lang) Worn(pages uint32) string {
	switch {
	case pages >= npu.ReplacePages:
		return l.F("it has retired %d memory pages, and must be replaced from %d", pages, npu.ReplacePages)
	case pages >= npu.WarnPages:
		return l.F("it has retired %d memory pages, and must be replaced at %d", pages, npu.ReplacePages)
	}
	return ""
}

// PartChanged words the fact, without the chip's name.
func (l Lang) PartChanged(c *pb.PartChanged) string {
	return l.F("the part has changed: %s takes the place of %s", l.Part(c.GetAfter()), l.Part(c.GetBefore()))
}

// PartNews words the fact, without the chip's name.
func (l Lang) PartNews(n *pb.PartNews) string {
	text, from := l.T("there is news of the part that this version does not know"), l.Slot(n.GetFromChip(), n.GetFromNode())
	switch n.GetKind() {
	case pb.PartNews_KIND_RECORD_CAME:
		text = l.F("the part has brought its record from %s", from)
	case pb.PartNews_KIND_FOLLOWED:
		text = l.F("%s followed the card: the part had it in %s too", n.GetSpelling(), from)
	case pb.PartNews_KIND_STAYED:
		text = l.F("%s stayed with the slot: the part before this one had it here too", n.GetSpelling())
	case pb.PartNews_KIND_WORN:
		text = l.Worn(n.GetRetiredPages())
	case pb.PartNews_KIND_UNSPECIFIED:
	}
	return l.WithPart(text, n.GetPart())
}
