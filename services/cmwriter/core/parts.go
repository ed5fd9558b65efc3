package core

import (
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// partEvent words a change of part, or news of one.
func partEvent(f *pb.Fact) *queued {
	if c := f.GetPartChanged(); c != nil {
		return &queued{Class: pb.EventClass_EVENT_CLASS_REPAIR, Reason: "NPUPartChanged", Message: c.GetChipName() + ": " + words.Lang{}.PartChanged(c)}
	}
	news := f.GetPartNews()
	e := &queued{Class: pb.EventClass_EVENT_CLASS_REPAIR, Warning: true, Message: words.Clip(news.GetChipName()+": "+words.Lang{}.PartNews(news), maxMessage)}
	switch news.GetKind() {
	case pb.PartNews_KIND_FOLLOWED:
		e.Reason = "NPUFaultFollowedCard"
	case pb.PartNews_KIND_STAYED:
		e.Reason = "NPUFaultStayedWithSlot"
	case pb.PartNews_KIND_WORN:
		e.Reason = "NPUWorn"
	case pb.PartNews_KIND_RECORD_CAME, pb.PartNews_KIND_UNSPECIFIED:
		e.Reason, e.Warning = "NPUPartRecognised", false
	}
	return e
}

// namingPart adds the part to a message in the incumbent's form.
func namingPart(message string, p *pb.Part) string {
	if p.GetDieId() != "" {
		message += ", dieID:" + p.GetDieId()
	}
	if p.GetSerial() != "" {
		message += ", serial:" + p.GetSerial()
	}
	return message
}
