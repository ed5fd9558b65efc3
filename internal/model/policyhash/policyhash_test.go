package policyhash_test

import (
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/policyhash"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func compiled(t *testing.T, table, rules string) *pb.Policy {
	t.Helper()
	p := policy.Compile(configfile.Source{Name: configfile.TableName, Data: []byte(table)}, configfile.Source{Name: configfile.RulesName, Data: []byte(rules)}, nil)
	if configfile.HasError(p.GetProblems()) {
		t.Fatal(p.GetProblems())
	}
	return p
}

func sample(t *testing.T) *pb.Policy {
	t.Helper()
	return compiled(t, `{"NotHandleFaultCodes":["80E18005","80C98000"],"SeparateNPUCodes":["8C084E00"]}`, `{
"FaultFrequency":[{"EventId":["80E18005","80C98000"],"TimeWindow":86400,"Times":3,"FaultHandling":"ManuallySeparateNPU"}],
"FaultDuration":[{"EventId":["81078603"],"FaultTimeout":20,"RecoverTimeout":60,"FaultHandling":"PreSeparateNPU"}]}`)
}

func switchTable() *pb.SwitchTable {
	return &pb.SwitchTable{Levels: map[string]pb.SwitchLevel{
		"[0x08520003,na,L2,na]": pb.SwitchLevel_SWITCH_LEVEL_SEPARATE, "[0x00f1ff09,155913,cpu,na]": pb.SwitchLevel_SWITCH_LEVEL_NOT_HANDLE,
	}}
}

func TestTheHashIsTheSameInEveryVersion(t *testing.T) {
	if got := policyhash.Of(sample(t), switchTable()); got != "0adcf8fb8b30" {
		t.Errorf("the hash is now %s, so during an upgrade one policy would look like two", got)
	}
	if got := policyhash.Of(nil, nil); got != "" {
		t.Errorf("no policy has the hash %s", got)
	}
}

func TestHowAPolicyIsWrittenDoesNotCount(t *testing.T) {
	other := compiled(t, `{ "SeparateNPUCodes": ["8c084e00"],
		"NotHandleFaultCodes": ["80C98000", "80e18005"] }`, `{
"FaultDuration":[{"FaultHandling":"PreSeparateNPU","EventId":["81078603"],"RecoverTimeout":60,"FaultTimeout":20}],
"FaultFrequency":[
	{"EventId":["80C98000"],"TimeWindow":86400,"Times":3,"FaultHandling":"ManuallySeparateNPU"},
	{"EventId":["80e18005"],"TimeWindow":86400,"Times":3,"FaultHandling":"ManuallySeparateNPU"}]}`)
	other.Problems = []*pb.Problem{{Message: "a file that was refused leaves the last good one in force"}}
	if a, b := policyhash.Of(sample(t), nil), policyhash.Of(other, nil); a != b {
		t.Errorf("one policy has the hashes %s and %s", a, b)
	}
}

// It goes by the schema, so a new field of a rule fails here until it is hashed.
func TestEverySettingCounts(t *testing.T) {
	seen := map[string]string{policyhash.Of(sample(t), nil): "the sample", policyhash.Of(sample(t), switchTable()): "the switches"}
	if len(seen) != 2 {
		t.Error("the switches' table does not count")
	}
	for _, part := range []func(*pb.Policy) proto.Message{
		func(p *pb.Policy) proto.Message { return p.GetTable().GetEntries()[0] },
		func(p *pb.Policy) proto.Message { return p.GetRules() },
		func(p *pb.Policy) proto.Message { return p.GetRules().GetFrequency()[0] },
		func(p *pb.Policy) proto.Message { return p.GetRules().GetDuration()[0] },
	} {
		fields := part(sample(t)).ProtoReflect().Descriptor().Fields()
		for i := range fields.Len() {
			p, f := sample(t), fields.Get(i)
			switch m := part(p).ProtoReflect(); {
			case f.Name() == "digits": // only spelling
				continue
			case f.Name() == "codes":
				m.Mutable(f).List().Set(0, protoreflect.ValueOfUint64(7))
			case f.IsList():
				m.Clear(f)
			case f.Kind() == protoreflect.EnumKind:
				m.Set(f, protoreflect.ValueOfEnum(m.Get(f).Enum()+1))
			case f.Kind() == protoreflect.DoubleKind:
				m.Set(f, protoreflect.ValueOfFloat64(7))
			case f.Kind() == protoreflect.Uint64Kind:
				m.Set(f, protoreflect.ValueOfUint64(7))
			default:
				m.Set(f, protoreflect.ValueOfUint32(7))
			}
			hash := policyhash.Of(p, nil)
			if same, twice := seen[hash]; twice {
				t.Errorf("with %s changed, the hash is that of %s", f.FullName(), same)
			}
			seen[hash] = string(f.FullName())
		}
	}
}
