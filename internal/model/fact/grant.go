package fact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// commands matches the subject of every command.
const commands = "command.*"

// Families returns the patterns that cover the journal. A later kind joins one of them, as older readers subscribe to no other.
func Families() []string {
	patterns := pick.Each(Kinds(), func(k Kind) string { return family(k.Subject) })
	return pick.Ascending(patterns)
}

// AllBut returns patterns for every kind but the given ones. In their families, that covers only the kinds that are known.
func AllBut(ignored []string) (patterns []string) {
	split := pick.Each(ignored, family)
	for _, k := range Kinds() {
		if !slices.Contains(split, family(k.Subject)) {
			patterns = append(patterns, family(k.Subject))
		} else if !slices.Contains(ignored, k.Subject) {
			patterns = append(patterns, k.Subject)
		}
	}
	return pick.Ascending(patterns)
}

func family(subject string) string { return subject[:strings.IndexByte(subject, '.')+1] + "*" }

// Orderers returns the roles that may give orders.
func Orderers() (roles []role.Role) {
	for _, k := range Kinds() {
		if k.Order() {
			roles = append(roles, k.From...)
		}
	}
	return pick.Ascending(roles)
}

// Grant returns what r may publish: a subject that matches allow, and none of deny. That is its own kinds and, since it
// may be newer than the bus, those that the table lacks: the operator any such command, and a service any other.
func Grant(r role.Role) (allow, deny []string) {
	for _, k := range Kinds() {
		if slices.Contains(k.From, r) {
			allow = append(allow, k.Subject)
		} else {
			deny = append(deny, k.Subject)
		}
	}
	for _, pattern := range Families() {
		if pattern == commands && r == role.Operator || pattern != commands && slices.Contains(role.Services(), r) {
			allow = append(allow, pattern)
		}
	}
	return allow, deny
}

// Relayable reports whether the hub may bring a node a fact from r: it is granted, and is an order or may be one. The subject
// is the sender's word, so a body of an unknown kind may not borrow that of a known one, nor a command leave its family.
func Relayable(r role.Role, subject string, f *pb.Fact) bool {
	if k := KindOf(f); k.Known() || slices.ContainsFunc(Kinds(), func(k Kind) bool { return k.Subject == subject }) {
		return k.Subject == subject && k.Order() && slices.Contains(k.From, r)
	}
	wellFormed, _ := regexp.MatchString(`^\w{1,64}\.\w{1,64}$`, subject)
	allow, _ := Grant(r)
	inItsFamily := (f.GetCommand() != nil) == (family(subject) == commands)
	return wellFormed && inItsFamily && slices.Contains(allow, family(subject)) && slices.Contains(Orderers(), r)
}
