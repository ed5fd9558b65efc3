package record

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// cutMark stands for a text that had to go.
	cutMark = "..."
	// shortText is the length to which a text may be cut before any list is. Ids are shorter.
	shortText = 64
	// maxOccurrences is how many of the times behind a reason are kept. The others are counted.
	maxOccurrences = 10
)

// clip cuts an entry's fact down until the entry fits: first its texts, then its lists.
func clip(e *pb.RecordEntry) {
	if r := reasonOf(e.GetFact()); len(r.GetOccurrencesMs()) > maxOccurrences {
		extra := len(r.GetOccurrencesMs()) - maxOccurrences
		r.OccurrencesMs, r.EarlierOccurrences = r.OccurrencesMs[extra:], r.GetEarlierOccurrences()+uint32(extra)
	}
	if ran := e.GetFact().GetHookRan(); ran != nil {
		ran.Events = nil // they were for the cmwriter
	}
	for text, items := MaxEntryBytes/2, 256; proto.Size(e) > MaxEntryBytes && items > 0; {
		cut(e.GetFact().ProtoReflect(), text, items)
		if text > shortText {
			text /= 2
		} else {
			items /= 2
		}
	}
}

func cut(m protoreflect.Message, text, items int) {
	m.SetUnknown(nil) // what a later version wrote cannot be cut with sense
	shorten := func(field protoreflect.FieldDescriptor, v protoreflect.Value) protoreflect.Value {
		if field.Kind() == protoreflect.StringKind {
			return protoreflect.ValueOfString(words.Clip(v.String(), text))
		}
		if field.Message() != nil && !field.IsMap() {
			cut(v.Message(), text, items)
		}
		return v
	}
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if !field.IsList() {
			m.Set(field, shorten(field, v))
			return true
		}
		list := v.List()
		list.Truncate(min(list.Len(), items))
		for i := range list.Len() {
			list.Set(i, shorten(field, list.Get(i)))
		}
		return true
	})
}
