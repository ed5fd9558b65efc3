package digest_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/digest"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const written = 1_800_000_000

func now() time.Time { return time.Unix(written, 0) }

// healthy is an A3 node, whose chips go down in pairs of cards, and all run one job.
func healthy(chips uint32) digest.Source {
	s := digest.Source{
		Health: &pb.Health{Inventory: &pb.Inventory{
			Product: pb.Product_PRODUCT_A3, NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910", ChipModel: "Ascend910_9392", DriverVersion: "25.2.0", AiCores: 24,
		}},
		Switches: &pb.SwitchHealth{}, PolicyHash: "4f1c9a27be03", Now: stamp.Stamp{Boot: "boot", Uptime: time.Hour, Wall: now()},
		Upgrader:  &pb.UpgraderState{Policy: &pb.Policy{}, Forgets: true, Maintains: true},
		Resetter:  &pb.ResetterState{Mode: pb.ResetMode_RESET_MODE_ON, Budget: &pb.ResetBudget{WindowSeconds: 86400, Chips: map[uint32]*pb.ResetBudget_Tokens{}}},
		Allocator: &pb.AllocatorState{Usage: &pb.Usage{}},
	}
	for id := range chips {
		chip := &pb.Chip{
			Id: id, Name: npu.ChipID(id).Name("Ascend910"), CardId: int32(id / 2), ResetGroup: []uint32{id &^ 3, id&^3 + 1, id&^3 + 2, id&^3 + 3},
			Ip: fmt.Sprint("10.0.0.", id), Part: &pb.Part{DieId: fmt.Sprintf("%040X", uint64(id+1)*0x9E3779B97F4A7C15), Serial: fmt.Sprint("2106030728ZEP", id)},
		}
		s.Health.Inventory.Chips = append(s.Health.Inventory.Chips, chip)
		s.Health.Chips = append(s.Health.Chips, &pb.ChipHealth{Chip: chip, Wear: &pb.Wear{}, Life: &pb.Life{Stage: pb.Stage_STAGE_IN_SERVICE, SinceMs: written * 999}})
		s.Resetter.Budget.Chips[id] = &pb.ResetBudget_Tokens{Limit: 3, Left: 3}
		s.Allocator.Usage.Holders = append(s.Allocator.Usage.Holders, &pb.Holder{Chip: id, Pod: "train/llm-worker-17", Uid: "3b1f0c6e"})
	}
	return s
}

func write(s digest.Source, updateTime int64) deviceinfo.Object {
	o := deviceinfo.RenderWithin(deviceinfo.MaxBytes, healthy(4).Health, nil, nil, updateTime)
	o.KeepParts(deviceinfo.Object{}, s.Health)
	s.Put(o, updateTime, digest.MaxBytes)
	return o
}

func read(o deviceinfo.Object, at time.Time) (*status.Node, error) {
	return status.FromConfigMap(words.Lang{}, "n", o.Data, o.Annotations, at, at)
}

// forge puts any bytes under a seal that fits, as whoever may edit the ConfigMap can.
func forge(value string) deviceinfo.Object {
	o, sum := write(healthy(4), written), fnv.New32a()
	sum.Write([]byte(value))
	o.Data[deviceinfo.KeyDigest], o.Annotations[deviceinfo.AnnotationDigest] = value, fmt.Sprintf("%d %08x 0", written, sum.Sum32())
	return o
}

func pack(raw []byte) string { return "1:" + base64.RawStdEncoding.EncodeToString(s2.Encode(nil, raw)) }

func TestAHealthyNodeTakesAFewHundredBytes(t *testing.T) {
	for chips, most := range map[uint32]int{8: 512, 16: 768} {
		o := write(healthy(chips), written)
		size := len(o.Data[deviceinfo.KeyDigest])
		n, err := read(o, now())
		if t.Logf("%d chips: %d bytes", chips, size); err != nil || size > most {
			t.Fatalf("%d bytes, and %v", size, err)
		}
		if c := n.Chips[7]; c.Name != "Ascend910-7" || c.Part.Serial != "2106030728ZEP7" || c.Tokens.Left != 3 || c.UsedBy[0] != "train/llm-worker-17" ||
			n.Policy.Hash != "4f1c9a27be03" || n.Switches.State != status.Healthy || n.Digest.Lacks != "" || len(n.Out()) > 0 {
			t.Errorf("it reads as %+v", n)
		}
	}
}

func TestTimeAloneChangesNothing(t *testing.T) {
	at := func(later time.Duration) digest.Source {
		s := healthy(8)
		s.Now = s.Now.Add(later)
		s.Resetter.Drains = []*pb.Drain{{Chip: 1, Group: []uint32{0, 1}, SinceMs: written * 1000, HoldLapses: s.Now.Add(time.Minute).Proto()}}
		return s
	}
	first, later := write(at(0), written), write(at(time.Hour), written+3600)
	if first.Data[deviceinfo.KeyDigest] != later.Data[deviceinfo.KeyDigest] || !at(time.Hour).ShownBy(first, written) {
		t.Error("a renewed hold changes the key")
	}
	if n, err := read(first, now().Add(5*time.Minute)); err != nil || n.Chips[0].State != status.Held || !n.Out()[0].Since.Equal(now()) {
		t.Errorf("the hold does not stand until the next heartbeat: %+v, %v", n, err)
	}
	lapsed := at(0)
	lapsed.Now = lapsed.Now.Add(time.Hour)
	if n, err := read(write(lapsed, written), now()); err != nil || len(n.Out()) > 0 || lapsed.ShownBy(first, written) {
		t.Errorf("a hold that has lapsed stands: %+v, %v", n, err)
	}
}

func TestNoiseIsWorthNoWrite(t *testing.T) {
	o := write(healthy(8), written)
	for name, c := range map[string]struct {
		change func(*digest.Source)
		news   bool
	}{
		"a harmless fault": {change: func(s *digest.Source) {
			npu.AddFault(s.Health.Chips[0], &pb.Fault{Code: 1, Level: pb.Level_LEVEL_NOT_HANDLE_FAULT})
		}},
		"a count":               {change: func(s *digest.Source) { s.Health.Chips[0].Progress = []*pb.Progress{{Code: 1}} }},
		"memory errors":         {change: func(s *digest.Source) { s.Health.Chips[0].Wear.SingleBit++ }},
		"a token":               {change: func(s *digest.Source) { s.Resetter.Budget.Chips[0].Left-- }},
		"a job on a sound chip": {change: func(s *digest.Source) { s.Allocator.Usage.Holders = nil }},
		"a restart": {change: func(s *digest.Source) {
			s.Doubts, s.Allocator.Usage.Unknown = []*pb.Doubt{{Cause: pb.WithholdCause_WITHHOLD_CAUSE_DETECTOR}}, "starting"
		}},
		"a reboot":       {change: func(s *digest.Source) { s.Now.Boot, s.Resetter.Reboots = "next", &pb.Reboots{Starting: true} }},
		"a pause":        {func(s *digest.Source) { s.Resetter.Pauses = []*pb.ResetPause{{Fleet: true, SinceMs: 1}} }, true},
		"another policy": {func(s *digest.Source) { s.PolicyHash = "0" }, true},
		"a blocked reset": {func(s *digest.Source) {
			s.Resetter.Blocked = []*pb.ResetBlocked{{Cause: pb.BlockCause_BLOCK_CAUSE_BUDGET}}
		}, true},
		"an unreadable one": {func(s *digest.Source) { s.Health.Chips[0].Blind = "no answer" }, true},
	} {
		s := healthy(8)
		if c.change(&s); s.ShownBy(o, written) == c.news {
			t.Errorf("%s: worth a write is %v", name, !c.news)
		}
	}
}

func TestNothingThatAPluginSaidIsInIt(t *testing.T) {
	const secret = "token=hunter2"
	s := healthy(8)
	s.Health.Chips[0].LastCheck = &pb.CheckResult{End: pb.CheckEnd_CHECK_END_FAILED, Said: secret}
	s.Resetter.Last = &pb.ResetFinished{Info: &pb.Reset{}, Notes: []string{secret}, Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: secret}}
	s.Resetter.Memory = &pb.ResetterMemory{Attempt: &pb.ResetterMemory_Attempt{Result: &pb.ResetResult{Error: secret}}}
	d, _, err := digest.Read(write(s, written))
	if err != nil || strings.Contains(d.String(), "hunter2") || d.GetResetter().GetLast().GetResult().GetError() == "" {
		t.Errorf("it holds %v, %v", d, err)
	}
	if s.Health.Chips[0].LastCheck.Said != secret || s.Resetter.Last.Result.Error != secret {
		t.Error("the source was changed")
	}
}

func TestEachKeyThatIsNotToBeBelievedHasItsCause(t *testing.T) {
	changed := func(change func(deviceinfo.Object)) deviceinfo.Object {
		o := write(healthy(4), written)
		change(o)
		return o
	}
	holding := func(chips ...*pb.ChipHealth) deviceinfo.Object {
		raw, _ := proto.Marshal(&pb.Digest{Upgrader: &pb.UpgraderState{Health: &pb.Health{Inventory: &pb.Inventory{}, Chips: chips}}})
		return forge(pack(raw))
	}
	for name, c := range map[string]struct {
		object deviceinfo.Object
		want   error
	}{
		"none": {changed(func(o deviceinfo.Object) { delete(o.Data, deviceinfo.KeyDigest) }), digest.ErrNoKey},
		"an older writer's heartbeat": {changed(func(o deviceinfo.Object) {
			o.Data[deviceinfo.KeyDeviceInfo] = write(healthy(4), written+1).Data[deviceinfo.KeyDeviceInfo]
		}), digest.ErrLeftBehind},
		"a writer that drops annotations": {changed(func(o deviceinfo.Object) { clear(o.Annotations) }), digest.ErrLeftBehind},
		"another node's": {changed(func(o deviceinfo.Object) {
			o.Data[deviceinfo.KeyDigest] = write(healthy(8), written).Data[deviceinfo.KeyDigest]
		}), digest.ErrDamaged},
		"a full ConfigMap": {changed(func(o deviceinfo.Object) { healthy(4).Put(o, written, 10) }), digest.ErrNoRoom},
		"a later format":   {forge("2:anything"), digest.ErrNewer},
		"no format":        {forge("{}"), digest.ErrDamaged},
		"too long":         {forge("1:" + strings.Repeat("A", digest.MaxBytes)), digest.ErrDamaged},
		"a bomb":           {forge(pack(make([]byte, 8<<20))), digest.ErrDamaged},
		"empty":            {forge(pack(nil)), digest.ErrDamaged},
		"twins":            {holding(&pb.ChipHealth{Chip: &pb.Chip{}}, &pb.ChipHealth{Chip: &pb.Chip{}}), digest.ErrDamaged},
		"a command":        {holding(&pb.ChipHealth{Chip: &pb.Chip{}, Reasons: []*pb.Reason{{Spelling: "1; reboot"}}}), digest.ErrDamaged},
		"the far future":   {holding(&pb.ChipHealth{Chip: &pb.Chip{}, UnseenSinceMs: 1 << 60}), digest.ErrDamaged},
		"a long list":      {holding(&pb.ChipHealth{Chip: &pb.Chip{}, Faults: make([]*pb.Fault, 9000)}), digest.ErrDamaged},
	} {
		if n, err := read(c.object, now()); !errors.Is(err, c.want) || n != nil {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
	n, err := read(write(healthy(4), written), now().Add(8*time.Minute))
	if text, _ := json.Marshal(n); !errors.Is(err, status.ErrStale) || n.Seen(n.Chips[0]) != status.Unknown {
		t.Errorf("a node that has stopped reads as %s, %v", text, err)
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func BenchmarkPut(b *testing.B) {
	s, o := healthy(16), write(healthy(16), written)
	for b.ReportAllocs(); b.Loop(); {
		s.Put(o, written, digest.MaxBytes)
	}
}

func BenchmarkRead(b *testing.B) {
	o := write(healthy(16), written)
	for b.ReportAllocs(); b.Loop(); {
		if _, err := read(o, now()); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAPauseRunsOutOnANodeThatHasStopped(t *testing.T) {
	s := healthy(4)
	s.Resetter.Pauses = []*pb.ResetPause{{Who: "ana", SinceMs: now().UnixMilli(), UntilMs: now().Add(time.Hour).UnixMilli()}}
	for after, want := range map[time.Duration]int{30 * time.Minute: 1, 2 * time.Hour: 0} {
		n, err := read(write(s, written), now().Add(after))
		if !errors.Is(err, status.ErrStale) || len(n.Resets.Pauses) != want {
			t.Errorf("after %v: %v, and the pauses %v", after, err, n.Resets.Pauses)
		}
	}
}
