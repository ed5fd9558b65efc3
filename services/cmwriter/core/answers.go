package core

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// answerStands is how long an answer must stay the same to get an Event. A fault that comes and goes has Events of its own.
const answerStands = time.Minute

// untold is a chip's answer that has yet to stand for long enough.
type untold struct {
	cause, next string
	since       stamp.Stamp
}

// answers is what every view of the node goes by, as far as the cmwriter knows it.
func (m *Machine) answers() answer.Node {
	return answer.Node{
		Health: m.health, Policy: m.upgrader.GetPolicy(), Resetter: m.resetter, Withheld: m.withholdings(), Doubts: m.state.Doubts, Now: m.now.Wall,
	}
}

// announceAnswers tells why chips are out, when they return and what comes next, in the words of every other view, and tells when they are back.
func (m *Machine) announceAnswers() {
	if m.stale() {
		m.untold = nil // the verdict may be stale, and an Event cannot be taken back
		return
	}
	node := m.answers()
	told, waiting, byText := map[uint32]string{}, map[uint32]untold{}, map[string][]string{}
	var back []string
	for _, h := range m.health.GetChips() {
		id, a := h.GetChip().GetId(), node.For(h)
		last, wasOut := m.state.AnnouncedAnswers[id]
		if !a.Out || a.Cause == answer.Withheld { // which has its own Events
			if wasOut && !a.Out {
				back = append(back, m.chipName(id))
			} else if wasOut && node.Withheld[npu.ChipID(id)].Planned() { // which has none, so it is called back from here
				told[id] = last
			}
			continue
		}
		now := untold{a.Sentence(words.Lang{}, exactly), node.Next(h).Brief(words.Lang{}, exactly), m.now}
		// A chip's first Event does not wait for its step to stand, which may keep changing.
		if earlier := m.untold[id]; earlier.cause == now.cause && (earlier.next == now.next || last == "") {
			now.since = earlier.since
		}
		switch text := now.cause + "; next: " + now.next; {
		case last == digest(text):
		case m.reached(now.since.Add(answerStands)):
			titled := words.Titled(m.upgrader.GetGlossary(), text, a.Code) // other words make no other answer
			last, byText[titled] = digest(text), append(byText[titled], m.chipName(id))
		default:
			waiting[id] = now
		}
		if last != "" {
			told[id] = last
		}
	}
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		m.notice(pb.EventClass_EVENT_CLASS_PROBLEM, true, "NPUOutOfService", noPodGets(byText[text], text))
	}
	m.announceBack(back)
	if m.untold = waiting; !maps.Equal(told, m.state.AnnouncedAnswers) {
		m.state.AnnouncedAnswers, m.out.Changed = told, true
	}
}

func exactly(t time.Time) string { return "at " + t.Format(time.RFC3339) }

func noPodGets(chips []string, why string) string {
	return "no new pod gets " + strings.Join(chips, ", ") + ": " + why
}

func (m *Machine) announceBack(chips []string) {
	if len(chips) > 0 {
		m.notice(pb.EventClass_EVENT_CLASS_PROBLEM, false, "NPUOfferedAgain", "new pods may again get "+strings.Join(chips, ", "))
	}
}
