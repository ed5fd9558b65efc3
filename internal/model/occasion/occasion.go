// Package occasion says when plugins run: what an occasion is, which facts begin and end one, and which hooks it has.
package occasion

import (
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Message is one that is about an occasion. It has a reset in `info`, and any other kind in `occasion`.
type Message interface {
	GetInfo() *pb.Reset
	GetOccasion() *pb.Occasion
}

// Of returns the occasion that a message is about.
func Of(m Message) *pb.Occasion {
	if r := m.GetInfo(); r != nil {
		return &pb.Occasion{Id: r.GetId(), Kind: pb.OccasionKind_OCCASION_KIND_RESET, Chips: r.GetGroup(), Chip: r.GetChip(), Traceparent: r.GetTraceparent()}
	}
	return m.GetOccasion()
}

// Noun is what an occasion is called, such as "reset".
func Noun(m Message) string { return words.Enum(Of(m).GetKind(), "OCCASION_KIND_") }

// News is what a fact says of an occasion. The first news of one begins it.
type News struct {
	Info     *pb.Reset // as in a [Message]
	Occasion *pb.Occasion

	Ended      bool
	Due        pb.Hook // the hook that runs after this end, if any
	Result     *pb.ResetResult
	FinishedMs int64
}

// NewsIn returns what a fact says of an occasion, or nil.
func NewsIn(f *pb.Fact) *News {
	if started := f.GetResetStarted(); started != nil {
		return &News{Info: started.GetInfo()}
	}
	if end := f.GetResetFinished(); end != nil {
		return &News{Info: end.GetInfo(), Ended: true, Due: pb.Hook_HOOK_AFTER_RESET, Result: end.GetResult(), FinishedMs: end.GetFinishedMs()}
	}
	return nil
}
