package cmwriter

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// leastShown is how long every fault stays in the ConfigMap, so that schedulers get to act on it.
const leastShown = 2 * time.Second

// withShortFaults returns the health as if the faults that have not been shown for long enough
// were still active, and the newest episode in it.
//
// Episodes are numbered in order of their beginning, and each write holds all above ShownEpisode.
// So that one number says which faults are done with.
func (s *service) withShortFaults(step *shell.Step) (health *pb.Health, newest uint64) {
	if s.state.ShownEpisode == nil {
		s.state.ShownEpisode = new(s.endedBeforeLastWrite())
		step.Changed()
	}
	for len(s.state.Showings) > 0 && reached(step, stamp.From(s.state.Showings[0].Since).Add(leastShown)) {
		s.state.ShownEpisode, s.state.Showings = new(s.state.Showings[0].Episode), s.state.Showings[1:]
		step.Changed()
	}
	health = proto.CloneOf(s.health())
	for _, chip := range health.GetChips() {
		for _, f := range chip.GetEnded() {
			if f.GetEpisode() > s.state.GetShownEpisode() {
				npu.AddFault(chip, f)
			}
		}
		slices.SortStableFunc(chip.Faults, func(a, b *pb.Fault) int { return cmp.Compare(a.GetEpisode(), b.GetEpisode()) })
		for _, f := range chip.GetFaults() {
			newest = max(newest, f.GetEpisode())
		}
	}
	return health, newest
}

// endedBeforeLastWrite returns the newest episode that is old news. It serves when the numbers
// are not those that we saved: an upgrader that reads the journal again finds weeks of faults,
// and a cmwriter that takes over finds those that another writer has shown.
func (s *service) endedBeforeLastWrite() (episode uint64) {
	lastWrite := max(s.target.content().Written(), s.source.content().UpdateTime()) * 1000
	if s.state.Written != nil {
		lastWrite = stamp.From(s.state.Written).Wall.UnixMilli()
	}
	for _, chip := range s.health().GetChips() {
		for _, f := range chip.GetEnded() {
			if f.GetEndedMs() < lastWrite {
				episode = max(episode, f.GetEpisode())
			}
		}
	}
	return episode
}

// shown records that the ConfigMap now holds every fault up to an episode.
func (s *service) shown(step *shell.Step, episode uint64) {
	covered := s.state.GetShownEpisode()
	if count := len(s.state.Showings); count > 0 {
		covered = s.state.Showings[count-1].Episode
	}
	// With no ShownEpisode, the upgrader's epoch changed during the write, and the number is of the old one.
	if s.state.ShownEpisode != nil && episode > covered {
		now := step.Now()
		s.state.Showings = append(s.state.Showings, &pb.CmwriterState_Showing{Episode: episode, Since: now.Proto()})
		step.Changed()
		step.WakeAt(now.Add(leastShown))
	}
}
