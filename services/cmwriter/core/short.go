package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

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
func (m *Machine) withShortFaults() (health *pb.Health, newest uint64) {
	if m.state.ShownEpisode == nil {
		m.state.ShownEpisode = new(m.endedBeforeLastWrite())
		m.out.Changed = true
	}
	for len(m.state.Showings) > 0 && m.reached(stamp.From(m.state.Showings[0].Since).Add(leastShown)) {
		m.state.ShownEpisode, m.state.Showings = new(m.state.Showings[0].Episode), m.state.Showings[1:]
		m.out.Changed = true
	}
	health = proto.CloneOf(m.health)
	for _, chip := range health.GetChips() {
		for _, f := range chip.GetEnded() {
			if f.GetEpisode() > m.state.GetShownEpisode() {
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
func (m *Machine) endedBeforeLastWrite() (episode uint64) {
	lastWrite := max(m.target.content().Written(), m.source.content().UpdateTime()) * 1000
	if m.state.Written != nil {
		lastWrite = stamp.From(m.state.Written).Wall.UnixMilli()
	}
	for _, chip := range m.health.GetChips() {
		for _, f := range chip.GetEnded() {
			if f.GetEndedMs() < lastWrite {
				episode = max(episode, f.GetEpisode())
			}
		}
	}
	return episode
}

// covered returns the episode up to which the ConfigMap has held every fault.
func (m *Machine) covered() uint64 {
	if count := len(m.state.Showings); count > 0 {
		return m.state.Showings[count-1].Episode
	}
	return m.state.GetShownEpisode()
}

// shown records that the ConfigMap now holds every fault up to an episode.
func (m *Machine) shown(episode uint64) {
	// With no ShownEpisode, the upgrader's epoch changed during the write, and the number is of the old one.
	if m.state.ShownEpisode != nil && episode > m.covered() {
		m.state.Showings = append(m.state.Showings, &pb.CmwriterState_Showing{Episode: episode, Since: m.now.Proto()})
		m.out.Changed = true
		m.wakeAt(m.now.Add(leastShown))
	}
}
