package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// So many changes go out at once, and then one in each interval. Others wait a moment, to share a message.
	switchBurst, switchInterval = 100, time.Second
	// maxOvertaken is how many different faults may have events during one list.
	maxOvertaken = 4 * switches.MaxActive
)

// Switches is what is known of an A3 node's switch chips. Events are prompt but may be lost; a list is
// complete but may be overtaken by them. It is not safe for concurrent use.
type Switches struct {
	active      map[switches.Key]*pb.SwitchFault
	unread      string
	pollingOnly string
	known       bool // from the saved state, or since a list has come or failed

	overtaken map[switches.Key]bool // the faults that had an event since the list began; nil between lists
	listBegan stamp.Stamp
	asked     bool // the outcome of the next list is news, whatever it is
	answering bool // so is that of the one under way

	began, ended map[switches.Key]*pb.SwitchFault
	listed       *pb.Stamp
	news         Urgency
	pace         bucket
	told         *pb.SwitchReading
}

// NewSwitches goes on from the saved reading, which is nil on a first start.
func NewSwitches(saved *pb.SwitchReading) *Switches {
	s := &Switches{
		active: map[switches.Key]*pb.SwitchFault{}, began: map[switches.Key]*pb.SwitchFault{}, ended: map[switches.Key]*pb.SwitchFault{},
		unread: saved.GetUnread(), pollingOnly: saved.GetPollingOnly(), known: saved != nil, asked: true, told: saved,
	}
	for _, f := range saved.GetActive() {
		s.active[switches.KeyOf(f)] = f
	}
	return s
}

// SetSwitches makes the switches a part of every report. With nil the node has none.
func (t *Tracker) SetSwitches(s *Switches) { t.switches = s }

// SwitchesNow is [Switches.Reading].
func (t *Tracker) SwitchesNow() *pb.SwitchReading { return t.switches.Reading() }

// Subscribed notes that events arrive from now on. None is replayed, so a list must follow.
func (s *Switches) Subscribed() { s.say(&s.pollingOnly, "") }

// Unsubscribed notes that the subscription was lost or refused.
func (s *Switches) Unsubscribed(cause error) { s.say(&s.pollingOnly, describe(cause)) }

func (s *Switches) say(cause *string, text string) {
	if *cause != text {
		*cause, s.news = text, AtOnce
	}
}

// Ask has the outcome of the next list reported, even if it changes nothing.
func (s *Switches) Ask() { s.asked = true }

// Event takes an event of the subscription, received now. It reports whether a list is needed.
func (s *Switches) Event(f *pb.SwitchFault, assertion pb.Assertion, now stamp.Stamp) (relist bool) {
	if assertion != occur && assertion != recovered {
		return false
	}
	key := switches.KeyOf(f)
	if s.overtaken != nil && len(s.overtaken) <= maxOvertaken {
		s.overtaken[key] = true
	}
	switch active := s.active[key] != nil; {
	case active == (assertion == occur):
		return false
	case active:
		s.end(key, now)
	case !s.begin(f, now):
		relist = s.unread == ""
		s.say(&s.unread, cmp.Or(s.unread, tooManySwitchFaults()))
		return relist
	}
	if s.pace.take(now, switchBurst, switchInterval) {
		s.news = AtOnce
	} else if s.news == Never {
		s.news = Soon
	}
	return false
}

func tooManySwitchFaults() string {
	return words.Save("more than %d faults are active, and the rest are left out", switches.MaxActive)
}

// begin reports whether there was room for the fault.
func (s *Switches) begin(f *pb.SwitchFault, now stamp.Stamp) bool {
	if len(s.active) >= switches.MaxActive {
		return false
	}
	f = proto.CloneOf(f)
	f.Stamp, f.RaisedMs = now.Proto(), cmp.Or(f.GetRaisedMs(), now.Wall.UnixMilli())
	s.active[switches.KeyOf(f)] = f
	note(s.began, f)
	return true
}

func (s *Switches) end(key switches.Key, now stamp.Stamp) {
	f := proto.CloneOf(s.active[key])
	f.Stamp = now.Proto()
	delete(s.active, key)
	note(s.ended, f)
}

// note keeps a fault's last change of one kind. Past the bound only the reading tells of a change.
func note(changes map[switches.Key]*pb.SwitchFault, f *pb.SwitchFault) {
	if key := switches.KeyOf(f); len(changes) < switches.MaxActive || changes[key] != nil {
		changes[key] = f
	}
}

// BeginList must come before the driver is asked for its list. One is under way at a time.
func (s *Switches) BeginList(now stamp.Stamp) {
	s.overtaken, s.listBegan, s.answering, s.asked = map[switches.Key]bool{}, now, s.asked, false
}

// ListFailed makes the switches unknown, and clears nothing.
func (s *Switches) ListFailed(cause error) { s.endList(describe(cause)) }

// Listed takes the driver's list. Of a fault that has had an event since the list began, the event has the last word.
func (s *Switches) Listed(faults []*pb.SwitchFault, now stamp.Stamp) {
	if len(s.overtaken) > maxOvertaken {
		s.endList(words.Save("events come faster than the faults can be listed"))
		return
	}
	// If there is no room for all, those stay that are most often grave.
	weight := func(f *pb.SwitchFault) int {
		return slices.Index([]bool{f.GetPort() == switches.WholeChip, f.GetSubType() == switches.SubPortDown, true}, true)
	}
	faults = slices.SortedFunc(slices.Values(faults), func(a, b *pb.SwitchFault) int {
		return cmp.Or(cmp.Compare(weight(a), weight(b)), switches.Compare(a, b))
	})
	unread, listed := "", map[switches.Key]bool{}
	if len(faults) > switches.MaxActive {
		unread, faults = tooManySwitchFaults(), faults[:switches.MaxActive]
	}
	for _, f := range faults {
		listed[switches.KeyOf(f)] = true
	}
	for key := range s.active {
		if !listed[key] && !s.overtaken[key] {
			s.end(key, now)
			s.news = AtOnce
		}
	}
	for _, f := range faults {
		if key := switches.KeyOf(f); s.active[key] != nil || s.overtaken[key] {
			continue
		}
		if s.begin(f, now) {
			s.news = AtOnce
		} else {
			unread = tooManySwitchFaults()
		}
	}
	if len(s.active) == switches.MaxActive && len(s.overtaken) > 0 { // one of those events may have found no room
		unread = tooManySwitchFaults()
	}
	s.listed = s.listBegan.Proto()
	s.endList(unread)
}

func (s *Switches) endList(unread string) {
	if s.say(&s.unread, unread); s.answering {
		s.news = AtOnce
	}
	s.overtaken, s.known = nil, true
}

// Reading returns what holds now, reported or not. It is nil on a node with no switches, and before the first list.
func (s *Switches) Reading() *pb.SwitchReading {
	if s == nil || !s.known {
		return nil
	}
	return &pb.SwitchReading{Active: inOrder(s.active), Unread: s.unread, PollingOnly: s.pollingOnly}
}

func inOrder(faults map[switches.Key]*pb.SwitchFault) []*pb.SwitchFault {
	return slices.SortedFunc(maps.Values(faults), switches.Compare)
}

// Urgency says whether there is anything to report of the switches, which may be nil.
func (s *Switches) Urgency() Urgency {
	if s == nil || !s.known {
		return Never
	}
	return s.news
}

// Report hands over what the journal has not been told, if anything, and the reading to save with it.
func (s *Switches) Report() (news *pb.SwitchesObserved, state *pb.SwitchReading) {
	if s == nil {
		return nil, nil
	}
	if s.Urgency() != Never {
		s.told = s.Reading()
		news = &pb.SwitchesObserved{Began: inOrder(s.began), Ended: inOrder(s.ended), Reading: s.told, Listed: s.listed}
		clear(s.began)
		clear(s.ended)
		s.listed, s.news = nil, Never
	}
	return news, s.told
}
