package core_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// parsePart reads "DIE/SERIAL", either of which may be empty.
func parsePart(text string) *pb.Part {
	die, serial, _ := strings.Cut(text, "/")
	return &pb.Part{DieId: die, Serial: serial}
}

func isolation(code npu.Code) *pb.Reason {
	return &pb.Reason{Code: uint64(code), Kind: pb.ReasonKind_REASON_KIND_FREQUENCY, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, UpgradeTimeMs: startMs}
}

func (n *node) readParts(readings ...*pb.PartsRead_Reading) {
	n.apply(&pb.Fact{Body: &pb.Fact_PartsRead{PartsRead: &pb.PartsRead{Readings: readings}}})
}

func (p *player) parts(verb string, args []string) {
	switch verb {
	case "parts": // CHIP=DIE/SERIAL[+PAGES]...
		var readings []*pb.PartsRead_Reading
		for _, arg := range args {
			chip, rest, _ := strings.Cut(arg, "=")
			part, pages, worn := strings.Cut(rest, "+")
			r := &pb.PartsRead_Reading{Chip: p.number(chip), Part: parsePart(part)}
			if readings = append(readings, r); worn {
				r.Wear = &pb.Wear{RetiredPages: p.number(pages)}
			}
		}
		p.readParts(readings...)
	case "part": // CHIP
		v := npu.FindChip(p.core.Health(), p.number(args[0]))
		p.out = append(p.out, fmt.Sprintf("%q, %d retired pages, asking %t", words.Lang{}.Part(v.GetChip().GetPart()), v.GetWear().GetRetiredPages(), v.GetTenure().GetAsking()))
	case "adopt-part": // CHIP DIE/SERIAL CODE: the ConfigMap has that part isolated there
		chip := p.number(args[0])
		p.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{
			Parts: map[uint32]*pb.Part{chip: parsePart(args[1])},
			Chips: []*pb.Adoption_Chip{{Chip: chip, Name: "Ascend910-" + args[0], Listed: true, IsolationId: "old", Reasons: []*pb.Reason{isolation(p.code(args[2]))}}},
		}}})
	case "hub-of-parts": // exists | overdue | gone | CHIP DIE/SERIAL [CODE MOVES]: another node has that part isolated
		found, source := &pb.PartsFound{Overdue: args[0] == "overdue" || args[0] == "gone"}, role.Bus
		if args[0] == "overdue" {
			source = role.Upgrader
		}
		if len(args) > 1 {
			found.Answers = []*pb.PartsFound_Answer{{Chip: p.number(args[0]), Part: parsePart(args[1])}}
		}
		if len(args) > 2 {
			found.Answers[0].Record = &pb.PartRecord{
				Part: parsePart(args[1]), Node: "node-b", ChipName: "Ascend910-7", Moves: p.number(args[3]), Reasons: []*pb.Reason{isolation(p.code(args[2]))},
			}
		}
		p.apply(&pb.Fact{Source: string(source), Body: &pb.Fact_PartsFound{PartsFound: found}})
	}
}

// shuffle is a node of four cards with two chips each, and a drawer of spare cards.
type shuffle struct {
	*node
	rng       *rand.Rand
	cards     []int           // the first four are in the node
	bad       map[[2]int]bool // by card, and index on it
	identity  func(card, device int) *pb.Part
	disturbed map[uint32]bool // the slots that have held another card since they were last read whole
}

const shuffledChips = 8

func (s *shuffle) inSlot(chip uint32) [2]int { return [2]int{s.cards[chip/2], int(chip % 2)} }

// readSome reads the slots in any order and in any number of facts. With failures, any query may fail and any slot be left out.
func (s *shuffle) readSome(failures bool) {
	var batch []*pb.PartsRead_Reading
	for _, chip := range s.rng.Perm(shuffledChips) {
		at := s.inSlot(uint32(chip))
		part := s.identity(at[0], at[1])
		if failures && s.rng.IntN(3) == 0 {
			part.DieId = ""
		}
		if failures && s.rng.IntN(3) == 0 {
			part.Serial = ""
		}
		if !failures || s.rng.IntN(4) > 0 {
			batch = append(batch, &pb.PartsRead_Reading{Chip: uint32(chip), Part: part})
		}
		if s.rng.IntN(3) == 0 {
			s.readParts(batch...)
			batch = nil
		}
	}
	s.readParts(batch...)
}

// Whatever the shuffle and whichever queries fail, only a slot that has had another card is said to have changed, and a part
// that was isolated is isolated wherever it is next read whole. No other part is, if identities are unique and each move is read whole before the next.
func TestNoFailedQueryIsANewPartAndNoShuffleLosesAnIsolation(t *testing.T) {
	const code = 0x80E18005
	for name, kind := range map[string]struct {
		identity func(card, device int) *pb.Part
		exact    bool
	}{
		"both":           {func(c, d int) *pb.Part { return parsePart(fmt.Sprintf("d%d.%d/s%d", c, d, c)) }, true},
		"only serials":   {func(c, _ int) *pb.Part { return parsePart(fmt.Sprintf("/s%d", c)) }, true},
		"only die ids":   {func(c, d int) *pb.Part { return parsePart(fmt.Sprintf("d%d.%d/", c, d)) }, true},
		"one die a card": {func(c, _ int) *pb.Part { return parsePart(fmt.Sprintf("d%d/s%d", c, c)) }, true},
		"one die in all": {func(c, _ int) *pb.Part { return parsePart(fmt.Sprintf("d/s%d", c)) }, false},
	} {
		for seed := range uint64(40) {
			s := &shuffle{
				node: newNode(shuffledChips), rng: rand.New(rand.NewPCG(seed, 17)), cards: []int{0, 1, 2, 3, 4, 5},
				bad: map[[2]int]bool{}, identity: kind.identity, disturbed: map[uint32]bool{},
			}
			for _, c := range s.inventory.Chips {
				c.DeviceId = int32(c.Id % 2)
			}
			s.decided = func(f *pb.Fact) {
				if c := f.GetPartChanged(); c != nil && !s.disturbed[c.GetChip()] {
					t.Fatalf("%s, seed %d: no card has moved, yet %v", name, seed, c)
				}
			}
			moves := 1 + 2*int(seed%2) // at most, between two whole readings
			s.start()
			s.setRules(code, &pb.FrequencyRule{Times: 1, WindowSeconds: 60, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU}, nil)
			s.readSome(false)
			for round := range 8 {
				s.now = s.now.Add(1e12)
				chip := uint32(s.rng.IntN(shuffledChips))
				if s.bad[s.inSlot(chip)] = s.rng.IntN(3) > 0; s.bad[s.inSlot(chip)] {
					s.event(&pb.FaultEvent{Chip: chip, Code: code, Assertion: pb.Assertion_ASSERTION_NOTICE})
				} else {
					s.apply(&pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: chip}}}}})
				}
				for range s.rng.IntN(moves + 1) {
					a, b := s.rng.IntN(len(s.cards)), s.rng.IntN(len(s.cards))
					s.cards[a], s.cards[b] = s.cards[b], s.cards[a]
					for _, chip := range []int{2 * a, 2*a + 1, 2 * b, 2*b + 1} {
						s.disturbed[uint32(chip)] = true
					}
					s.readSome(true)
				}
				if s.rng.IntN(2) == 0 {
					s.restart()
				}
				s.readSome(false)
				clear(s.disturbed)
				s.readSome(true)
				for _, v := range s.core.Health().GetChips() {
					at := s.inSlot(v.GetChip().GetId())
					if out := v.GetIsolationId() != ""; out != s.bad[at] && (kind.exact && moves == 1 || !out) || !proto.Equal(v.GetChip().GetPart(), kind.identity(at[0], at[1])) {
						t.Fatalf("%s, seed %d, round %d: part %v is bad: %t, and its slot has %v", name, seed, round, at, s.bad[at], v)
					}
				}
			}
		}
	}
}

func TestTheRecordsOfDepartedPartsAreBoundedAndIsolationsGoLast(t *testing.T) {
	n := newNode(1)
	n.start()
	n.setRules(0x80E18005, &pb.FrequencyRule{Times: 2, WindowSeconds: 60, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU}, nil)
	for i := range 100 {
		n.readParts(&pb.PartsRead_Reading{Part: parsePart(fmt.Sprint("d", i))})
		n.event(&pb.FaultEvent{Code: 0x80E18005, Assertion: pb.Assertion_ASSERTION_NOTICE, Repeats: uint32(1 - min(i, 1))})
	}
	departed := n.core.State().GetDeparted()
	if len(departed) != 32 || !slices.ContainsFunc(departed, func(r *pb.PartRecord) bool { return r.GetPart().GetDieId() == "d0" }) {
		t.Fatalf("%d records are kept: %v", len(departed), departed)
	}
}

// withEveryPart gives each slot the longest identity and tenure, has the records shared, and fills the room for those of departed parts.
func withEveryPart(state *pb.UpgraderState) {
	slots := state.GetMemory().GetChips()
	for i, slot := range slots {
		id := fmt.Sprintf("%0*d", npu.MaxIdentifier, i)
		slot.Chip = proto.CloneOf(slot.GetChip())
		slot.Chip.Part = &pb.Part{DieId: id, Serial: id}
		slot.Wear = &pb.Wear{RetiredPages: 1 << 31, SingleBit: 1 << 31, MultiBit: 1 << 31, TotalSingleBit: 1 << 31, TotalMultiBit: 1 << 31}
		slot.Tenure = &pb.Tenure{
			SinceMs: startMs, FromChip: strings.Repeat("c", 32), FromNode: strings.Repeat("n", 256*16/len(slots)), LeftCodes: codes(8), BroughtCodes: codes(8), Moves: 1,
		}
	}
	state.HasHub = new(true)
	state.Departed = slices.Repeat(core.Restore(state).State().GetParts()[:1], 32)
}
