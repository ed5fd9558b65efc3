package digest_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// filler sets fields at random, by the schema, so that a new field is covered at once. What it makes does not compress.
type filler struct {
	*rand.Rand
	chips, entries, bytes int
	hostile               bool // it leaves fields out, and makes texts and numbers that no service would
}

func (f filler) fill(m protoreflect.Message, entries int) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsMap(), field.Name() == "memory", field.Name() == "switch_memory", f.hostile && f.IntN(3) == 0:
		case field.IsList():
			list := m.Mutable(field).List()
			for range entries {
				list.Append(f.value(field, list.NewElement(), min(entries, 2)))
			}
		default:
			m.Set(field, f.value(field, m.NewField(field), entries))
		}
	}
}

func (f filler) value(field protoreflect.FieldDescriptor, empty protoreflect.Value, entries int) protoreflect.Value {
	wild := f.hostile && f.IntN(8) == 0
	switch empty.Interface().(type) {
	case protoreflect.Message:
		f.fill(empty.Message(), entries)
		return empty
	case protoreflect.EnumNumber:
		if wild {
			return protoreflect.ValueOfEnum(protoreflect.EnumNumber(f.Int32()))
		}
		return protoreflect.ValueOfEnum(field.Enum().Values().Get(f.IntN(field.Enum().Values().Len())).Number())
	case bool:
		return protoreflect.ValueOf(f.IntN(2) == 0)
	case string:
		return protoreflect.ValueOf(f.text(field, wild))
	case uint32:
		if wild && field.Name() != "id" {
			return protoreflect.ValueOf(f.Uint32())
		}
		return protoreflect.ValueOf(f.Uint32N(uint32(f.chips)))
	case int32:
		return protoreflect.ValueOf(f.Int32())
	case uint64:
		return protoreflect.ValueOf(f.Uint64())
	case int64:
		if wild && !strings.HasSuffix(string(field.Name()), "_ms") {
			return protoreflect.ValueOf(int64(f.Uint64()))
		}
		return protoreflect.ValueOf(written*1000 - f.Int64N(1e9))
	case float64:
		return protoreflect.ValueOf(math.NaN())
	}
	return empty
}

func (f filler) text(field protoreflect.FieldDescriptor, wild bool) string {
	switch {
	case field.Name() == "spelling":
		return fmt.Sprintf("%X", f.Uint64())
	case wild:
		return "\x1b[2J\nWhat to do\u202e; $(x)"
	}
	text := make([]byte, f.bytes)
	for i := range text {
		text[i] = byte('!' + f.IntN(94))
	}
	return string(text)
}

func filled[M proto.Message](f filler, m M) M {
	f.fill(m.ProtoReflect(), f.entries)
	return m
}

func TestAnyNodeFitsAndKeepsEveryChipThatIsOut(t *testing.T) {
	losses := map[string]bool{}
	for seed, f := range []filler{
		{chips: 2, entries: 1, bytes: 8}, {chips: 2, entries: 6, bytes: 6}, {chips: 2, entries: 8, bytes: 16}, {chips: 4, entries: 3, bytes: 256},
		{chips: 16, entries: 128, bytes: 64}, {chips: 64, entries: 2, bytes: 1024}, {chips: 256, entries: 1, bytes: 1}, {chips: 256, entries: 4, bytes: 256},
	} {
		f.Rand = seeded(uint64(seed))
		s := healthy(uint32(f.chips))
		inventory := s.Health.GetInventory()
		s.Upgrader, s.Switches, s.Hookrunner = filled(f, &pb.UpgraderState{}), filled(f, &pb.SwitchHealth{}), filled(f, &pb.HookrunnerState{})
		s.Resetter, s.Allocator = filled(f, &pb.ResetterState{}), filled(f, &pb.AllocatorState{})
		s.Resetter.Resetting, s.Resetter.Pauses, s.Resetter.NoAllocator = nil, s.Resetter.GetPauses()[:min(f.entries, 2)], false
		for id := range uint32(f.chips) {
			h := filled(f, &pb.ChipHealth{})
			h.Chip.Id, s.Health.Chips[id], inventory.Chips[id] = id, h, h.GetChip()
			s.Resetter.Blocked, s.Resetter.Repairs = append(s.Resetter.Blocked, filled(f, &pb.ResetBlocked{})), append(s.Resetter.Repairs, filled(f, &pb.RepairMark{}))
			s.Resetter.Drains, s.Resetter.Checks = append(s.Resetter.Drains, filled(f, &pb.Drain{})), append(s.Resetter.Checks, filled(f, &pb.CheckTry{}))
			s.Allocator.Usage.Holders, s.Doubts = append(s.Allocator.Usage.Holders, filled(f, &pb.Holder{})), append(s.Doubts, filled(f, &pb.Doubt{}))
			if f.IntN(2) == 0 {
				s.Resetter.Resetting = append(s.Resetter.Resetting, id)
			}
		}
		s.Upgrader.Health = s.Health
		own := status.Build(status.Input{Snapshots: map[role.Role]*pb.Snapshot{
			role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: s.Upgrader}}, role.Resetter: {Body: &pb.Snapshot_Resetter{Resetter: s.Resetter}},
		}}, now())

		o := write(s, written)
		n, err := read(o, now())
		if err != nil || len(o.Data[deviceinfo.KeyDigest]) >= 16<<10 {
			t.Fatalf("%d chips take %d bytes: %v", f.chips, len(o.Data[deviceinfo.KeyDigest]), err)
		}
		t.Logf("%d chips take %d bytes, and lack %q", f.chips, len(o.Data[deviceinfo.KeyDigest]), n.Digest.Lacks)
		for _, c := range own.Chips {
			if got := n.Chip(c.ID); got == nil || c.Answer.Out && !got.Answer.Out || got.Unhealthy != c.Unhealthy || (got.State == status.Isolated) && c.IsolationID == "" {
				t.Fatalf("of %d chips, one that is %s reads as %+v", f.chips, c.State, got)
			}
		}
		losses[n.Digest.Lacks] = true
		var text strings.Builder
		if explain.Why(term.NewPrinter(&text), n, &n.Chips[0]); strings.Contains(text.String(), "had no room for") != (n.Digest.Lacks != "") {
			t.Errorf("why does not tell what is lacking:\n%s", &text)
		}
	}
	if len(losses) != len(pb.Digest_Loss_name) {
		t.Errorf("the nodes reach only %v", losses)
	}
}

func TestAForgedDigestIsOnlyEverText(t *testing.T) {
	believed := 0
	for seed := range uint64(160) {
		f := filler{Rand: seeded(seed), chips: 3, entries: 1 + int(seed%2), bytes: int(seed % 3), hostile: true}
		d := filled(f, &pb.Digest{})
		d.Upgrader = filled(f, &pb.UpgraderState{})
		d.Upgrader.Health = &pb.Health{Inventory: filled(f, &pb.Inventory{})}
		for id := range uint32(f.chips) {
			h := filled(f, &pb.ChipHealth{})
			h.Chip = filled(f, &pb.Chip{})
			h.Chip.Id, d.Upgrader.Health.Chips = id, append(d.Upgrader.Health.Chips, h)
		}
		raw, err := proto.Marshal(d)
		if err != nil {
			t.Fatal(err)
		}
		n, _ := read(forge(pack(raw)), now())
		if n == nil {
			continue
		}
		believed++
		var text strings.Builder
		p := term.NewPrinter(&text)
		explain.Status(p, n)
		explain.Out(p, n.Out(), n.Time, true)
		if n.Switches != nil {
			explain.WhySwitches(p, n)
		}
		for id := range npu.ChipID(f.chips) {
			explain.Why(p, n, n.Chip(id))
			for _, advice := range n.Next(n.Chip(id)) {
				if strings.ContainsAny(advice.Command, ";$\n") {
					t.Fatalf("seed %d advises %q", seed, advice.Command)
				}
			}
		}
		if _, err := json.Marshal(n); err != nil || strings.ContainsFunc(text.String(), func(r rune) bool { return r != '\n' && words.Steers(r) }) {
			t.Fatalf("seed %d: %v\n%q", seed, err, &text)
		}
	}
	if believed < 80 {
		t.Errorf("only %d were read", believed)
	}
}
