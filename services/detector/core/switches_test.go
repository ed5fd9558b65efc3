package core_test

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

func portDown(port uint32) *pb.SwitchFault {
	return &pb.SwitchFault{EventType: switches.EventPortDown, SubType: switches.SubPortDown, PeerKind: switches.PeerNPU, PeerId: port, Port: port}
}

func switchPorts(faults []*pb.SwitchFault) []uint32 {
	return pick.Each(faults, (*pb.SwitchFault).GetPort)
}

// The switches' ports go down and up, while events are lost, lists are overtaken or fail, and both services restart.
func TestTheVerdictFollowsTheSwitches(t *testing.T) {
	table := &pb.SwitchTable{Levels: map[string]pb.SwitchLevel{"[0x08520003,na,npu,na]": pb.SwitchLevel_SWITCH_LEVEL_SEPARATE}}
	scenario.Random(t, 200, func(t *rapid.T) {
		var (
			now      = stamp.Stamp{Boot: "boot", Wall: time.Unix(1.8e9, 0)}
			down     = map[uint32]bool{}
			lost     = map[uint32]bool{} // ports whose last change is in no event, and in no list that has come
			lostThen map[uint32]bool     // those lost since the list under way began; nil if there is none
			list     []*pb.SwitchFault
			failed   bool
			saved    *pb.SwitchReading
			upgrader = &pb.UpgraderState{}
			s        = core.NewSwitches(nil)
		)
		j := switches.Restore(upgrader)
		j.SetTable(table, nil, now)
		j.Save(upgrader)
		flip := func(t *rapid.T) (uint32, pb.Assertion) {
			port := rapid.Uint32Range(0, 3).Draw(t, "port")
			if down[port] {
				delete(down, port)
				return port, pb.Assertion_ASSERTION_RECOVER
			}
			down[port] = true
			return port, pb.Assertion_ASSERTION_OCCUR
		}
		t.Repeat(map[string]func(*rapid.T){
			"event": func(t *rapid.T) {
				port, assertion := flip(t)
				s.Event(portDown(port), assertion, now)
				delete(lost, port)
				delete(lostThen, port)
			},
			"lost event": func(t *rapid.T) {
				port, _ := flip(t)
				if lost[port] = true; lostThen != nil {
					lostThen[port] = true
				}
			},
			"list": func(t *rapid.T) {
				switch {
				case lostThen == nil:
					s.BeginList(now)
					lostThen, list = map[uint32]bool{}, pick.Each(slices.Collect(maps.Keys(down)), portDown)
					return
				case rapid.Bool().Draw(t, "fails"):
					s.ListFailed(errors.New("ioctl"))
					failed = true
				default:
					s.Listed(list, now)
					lost, failed = lostThen, false
				}
				lostThen = nil
			},
			"restart": func(t *rapid.T) {
				if saved == nil {
					t.Skip("what is not saved is lost")
				}
				s, lostThen = core.NewSwitches(proto.CloneOf(saved)), nil
				j = switches.Restore(proto.CloneOf(upgrader))
			},
			"": func(t *rapid.T) {
				now = now.Add(time.Second)
				var news *pb.SwitchesObserved
				if news, saved = s.Report(); news != nil {
					j.Apply(&pb.Fact{Stamp: now.Proto(), Body: &pb.Fact_SwitchesObserved{SwitchesObserved: news}})
					j.Save(upgrader)
				}
				h := upgrader.GetSwitches()
				if (h == nil) != (saved == nil) || (h.GetUnknown() != "") != failed {
					t.Fatalf("the last list failed: %v, and the verdict is %v", failed, h)
				}
				judged := switchPorts(pick.Each(h.GetFaults(), (*pb.JudgedSwitchFault).GetFault))
				for port := range uint32(4) {
					if h != nil && !lost[port] && slices.Contains(judged, port) != down[port] {
						t.Fatalf("port %d: down are %v, and the verdict has %v", port, down, judged)
					}
				}
				if switches.Bad(h.GetLevel()) != (len(judged) > 0) {
					t.Fatalf("the verdict is %v", h)
				}
			},
		})
	})
}

func TestAFloodOfSwitchFaultsIsBounded(t *testing.T) {
	now := stamp.Stamp{Boot: "boot", Wall: time.Unix(1.8e9, 0)}
	s, prompt, relists := core.NewSwitches(&pb.SwitchReading{}), 0, 0
	for i := range 10_000 {
		s.Event(portDown(1), []pb.Assertion{pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_RECOVER}[i%2], now)
		if s.Urgency() == core.AtOnce {
			prompt++
			s.Report()
		}
	}
	if news, _ := s.Report(); prompt != 100 || len(news.GetBegan()) != 1 || len(news.GetEnded()) != 1 {
		t.Errorf("a port that flaps made %d prompt reports, and then %v", prompt, news)
	}

	var all []*pb.SwitchFault
	for port := range uint32(2000) {
		if all = append(all, portDown(port)); s.Event(portDown(port), pb.Assertion_ASSERTION_OCCUR, now) {
			relists++
		}
	}
	if r := s.Reading(); len(r.GetActive()) != switches.MaxActive || r.GetUnread() == "" || relists != 1 {
		t.Errorf("%d faults are kept, after %d calls for a list: %q", len(r.GetActive()), relists, r.GetUnread())
	}
	s.BeginList(now)
	s.Listed(append(all, &pb.SwitchFault{SwitchChip: 6, Port: switches.WholeChip}), now)
	if r := s.Reading(); len(r.GetActive()) != switches.MaxActive || r.GetUnread() == "" || !slices.Contains(switchPorts(r.GetActive()), switches.WholeChip) {
		t.Errorf("a list that is too long leaves %d faults: %q", len(r.GetActive()), r.GetUnread())
	}
	s.BeginList(now)
	s.Listed(all[:1], now)
	if r := s.Reading(); len(r.GetActive()) != 1 || r.GetUnread() != "" {
		t.Errorf("after the flood: %v", r)
	}
}

func TestOnlyAListThatBeganAfterTheRequestAnswersIt(t *testing.T) {
	now := stamp.Stamp{Boot: "boot", Wall: time.Unix(1.8e9, 0)}
	s := core.NewSwitches(nil)
	var told []bool
	for round := range 4 {
		now = now.Add(time.Minute)
		if s.BeginList(now); round == 1 {
			s.Ask()
		}
		s.Listed(nil, now.Add(time.Second))
		news, _ := s.Report()
		if told = append(told, news != nil); news != nil && !proto.Equal(news.GetListed(), now.Proto()) {
			t.Errorf("a list that began at %v is reported as %v", now, news)
		}
	}
	if want := []bool{true, false, true, false}; !slices.Equal(told, want) {
		t.Errorf("lists that change nothing were reported: %v, want %v", told, want)
	}
}
