package fact_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// cases returns a copy of m for each case of its oneof.
func cases[M proto.Message](m M, oneof protoreflect.Name) (all []M) {
	fields := m.ProtoReflect().Descriptor().Oneofs().ByName(oneof).Fields()
	for i := range fields.Len() {
		one := proto.CloneOf(m)
		one.ProtoReflect().Mutable(fields.Get(i))
		all = append(all, one)
	}
	return all
}

func oneOfEach() []*pb.Fact {
	facts := slices.DeleteFunc(cases(&pb.Fact{}, "body"), func(f *pb.Fact) bool { return f.GetCommand() != nil })
	for _, c := range cases(&pb.Command{}, "action") {
		facts = append(facts, &pb.Fact{Body: &pb.Fact_Command{Command: c}})
	}
	return facts
}

func TestEachCaseOfTheSchemaHasARowOfItsOwn(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, f := range oneOfEach() {
		switch k := fact.KindOf(f); {
		case !k.Known():
			t.Errorf("{%v} has no row in fact.Kinds", f)
		case seen[k.Subject]:
			t.Errorf("{%v} shares the row of %s: give it a message and a subject of its own", f, k.Subject)
		case strings.HasPrefix(k.Subject, "command.") != (f.GetCommand() != nil) || f.GetCommand() != nil && !k.Order():
			t.Errorf("%s: the family of commands is theirs alone, and each names the service that applies it", k.Subject)
		default:
			seen[k.Subject] = true
		}
	}
	for _, k := range fact.Kinds() {
		if !seen[k.Subject] {
			t.Errorf("no fact has the row of %s", k.Subject)
		}
	}
}

func TestAnOlderBusWouldCarryEachRow(t *testing.T) {
	t.Parallel()
	for _, k := range fact.Kinds() {
		if !regexp.MustCompile(`^(fault|upgrade|reset|command|input)\.[a-z_]+$`).MatchString(k.Subject) {
			t.Errorf("%q must be family.name, in one of the five families that older readers subscribe to", k.Subject)
		}
		for _, r := range k.From {
			allowed := role.Services()
			// An older bus refuses the cmwriter all but the first two, and the order then gets that for its answer.
			if slices.Contains([]string{"release", "isolate", "maintain", "pause", "resume", "reset", "renew"}, strings.TrimPrefix(k.Subject, "command.")) {
				allowed = []role.Role{role.Operator, role.Cmwriter}
			} else if strings.HasPrefix(k.Subject, "command.") {
				allowed = []role.Role{role.Operator}
			}
			if !slices.Contains(allowed, r) {
				t.Errorf("an older bus would refuse %s from the %s", k.Subject, r)
			}
		}
		if len(k.From) == 0 || k.AppliedBy == role.Upgrader && !k.Replayed {
			t.Errorf("%s needs a publisher, and a replay needs whatever the upgrader applies", k.Subject)
		}
	}
}

func TestAnUnknownKindIsNoOther(t *testing.T) {
	t.Parallel()
	for _, f := range []*pb.Fact{nil, {}, {Body: &pb.Fact_Command{}}, {Body: &pb.Fact_Command{Command: &pb.Command{Who: "me"}}}} {
		if k := fact.KindOf(f); k.Known() || k.Order() || k.Event || k.Replayed {
			t.Errorf("{%v} passes for %v", f, k)
		}
	}
}

func TestOnlyOrdersAreRelayed(t *testing.T) {
	t.Parallel()
	laterFact, laterCommand := &pb.Fact{}, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{}}}
	want := map[role.Role]string{role.Operator: "a command as command.later", role.Cmwriter: "a fact as input.later"}
	for _, r := range role.All() {
		var got []string
		for _, f := range oneOfEach() {
			k := fact.KindOf(f)
			if fact.Relayable(r, k.Subject, f) != (k.Order() && slices.Contains(k.From, r)) {
				t.Errorf("%s from the %s is not relayed as its row says", k.Subject, r)
			}
			if fact.Relayable(r, k.Subject, laterFact) || fact.Relayable(r, k.Subject, laterCommand) || fact.Relayable(r, "command.later", f) || fact.Relayable(r, "input.later", f) {
				t.Errorf("the %s may part %s from its body", r, k.Subject)
			}
		}
		for _, subject := range []string{"command.later", "input.later", "later.later", "state.upgrader", "call.fence", "", "presence", "command.*", "command.a.b", "command.a b"} {
			for what, f := range map[string]*pb.Fact{"a fact": laterFact, "a command": laterCommand} {
				if fact.Relayable(r, subject, f) {
					got = append(got, what+" as "+subject)
				}
			}
		}
		if strings.Join(got, ", ") != want[r] {
			t.Errorf("of the kinds that are not known, the %s may send %q", r, got)
		}
	}
}

func TestTheManualHasTheTable(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/reference/messages.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "### Facts")
	section, _, _ = strings.Cut(section, "###")
	got := regexp.MustCompile("(?m)^\\| `.*$").FindAllString(section, -1)
	var want []string
	for _, k := range fact.Kinds() {
		body := strings.TrimPrefix(string(proto.MessageName(k.Body)), "npuguard.v1.")
		from := strings.ReplaceAll(strings.Trim(fmt.Sprint(k.From), "[]"), " ", ", ")
		want = append(want, fmt.Sprintf("| `%s` | `%s` | %s | %s | %s |", k.Subject, body, from, k.AppliedBy, map[bool]string{true: "yes"}[k.Event]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("docs/reference/messages.md should have the rows\n%s", strings.Join(want, "\n"))
	}
}
