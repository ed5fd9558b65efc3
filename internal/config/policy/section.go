package policy

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/config/configfile"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type rule interface {
	proto.Message
	GetCodes() []uint64
}

// section is what differs between FaultFrequency and FaultDuration. Which rule a code ends up
// with is decided alike for both.
type section[R rule] struct {
	fields []string
	// read reads all but the codes.
	read     func(configfile.Object) (R, bool)
	setCodes func(R, []uint64)
	codes    *codeCheck
}

// compile gives each code the first valid rule that names it. A code that only an invalid rule
// names keeps its rule from lastGood, since dropping a rule would release the chips that it holds.
func (s section[R]) compile(items []configfile.Value, lastGood []R) []R {
	var rules []R
	ruledAt := map[uint64]int{} // The line that gave each code its rule.
	orphans := map[uint64]bool{}
	// If an invalid rule's codes cannot be told, it may stand for any rule there was.
	keepAll := false
	for _, item := range items {
		o, fieldsOK := item.Else("the rule is skipped, and its codes keep the rule they had").Object(s.fields...)
		if fieldsOK && isPlaceholder(o) {
			item.Notef("this rule names no code, so it does nothing")
			continue
		}
		codes, codesOK := readEventIDs(o.Field("EventId"), fieldsOK)
		var r R
		ok := fieldsOK
		if ok {
			r, ok = s.read(o)
		}
		if !ok || !codesOK {
			keepAll = keepAll || !codesOK
			for _, c := range codes {
				orphans[c.code] = true
			}
			continue
		}
		var own []uint64
		for _, c := range codes {
			if line, taken := ruledAt[c.code]; taken {
				c.at.Else("the first one applies").Errorf("%X is in two rules of one section, here and on line %d", c.code, line)
				continue
			}
			ruledAt[c.code] = c.at.Line()
			s.codes.check(c)
			own = append(own, c.code)
		}
		rules = s.appendRule(rules, r, own)
	}
	for _, old := range lastGood {
		kept := slices.DeleteFunc(slices.Clone(old.GetCodes()), func(code uint64) bool {
			_, taken := ruledAt[code]
			return taken || !keepAll && !orphans[code]
		})
		rules = s.appendRule(rules, proto.CloneOf(old), kept)
	}
	return rules
}

// isPlaceholder tells the rule that early stock files hold as a pattern. Any other with no code is a slip.
func isPlaceholder(o configfile.Object) bool {
	return o.Field("FaultHandling").Is(pb.Level_LEVEL_NOT_HANDLE_FAULT.Label()) && o.Field("EventId").Empty()
}

func (s section[R]) appendRule(rules []R, r R, codes []uint64) []R {
	if len(codes) == 0 {
		return rules
	}
	s.setCodes(r, codes)
	return append(rules, r)
}

type eventID struct {
	code uint64
	at   configfile.Value
}

// readEventIDs gives a rule's codes, each once, and whether those are surely all. If the rule's
// fields were in error, a missing EventId is likely that error, and is not reported again.
func readEventIDs(v configfile.Value, fieldsOK bool) (ids []eventID, all bool) {
	v = v.Else("the rule is skipped, and no code loses its rule until this is mended")
	items := v.List()
	if len(items) == 0 && fieldsOK {
		v.Errorf("EventId must name at least one fault code")
	}
	all = len(items) > 0
	seen := map[uint64]bool{}
	for _, item := range items {
		code, _, ok := readCode(item)
		all = all && ok
		if ok && !seen[uint64(code)] {
			seen[uint64(code)] = true
			ids = append(ids, eventID{code: uint64(code), at: item})
		}
	}
	return ids, all
}

func countCodes[R rule](rules []R) int {
	n := 0
	for _, r := range rules {
		n += len(r.GetCodes())
	}
	return n
}
