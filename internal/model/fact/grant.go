package fact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/role"
)

const (
	// Any matches the subject of every kind, of this version or a later one. It also matches snapshots and most calls.
	Any = "*.*"
	// Commands matches the subject of every command.
	Commands = "command.*"
)

// Families returns the patterns that cover the table's subjects, and no snapshot or call.
func Families() (patterns []string) {
	for _, k := range Kinds() {
		patterns = append(patterns, family(k.Subject))
	}
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}

func family(subject string) string { return subject[:strings.IndexByte(subject, '.')+1] + "*" }

// Orderers returns the roles that may give orders.
func Orderers() (roles []role.Role) {
	for _, k := range Kinds() {
		if k.Order() {
			roles = append(roles, k.From...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(roles)))
}

// Grant returns what r may publish: a subject that matches allow, and none of deny. That is its own kinds and, since
// it may be newer than the bus, those that the table lacks. But a command needs a role that may give one of today's.
func Grant(r role.Role) (allow, deny []string) {
	deny = []string{"state.*", "call.*"} // once republished, such a fact would pass for a snapshot or a call
	commands := false
	for _, k := range Kinds() {
		if !slices.Contains(k.From, r) {
			deny = append(deny, k.Subject)
		} else if family(k.Subject) == Commands {
			commands = true
		}
	}
	if commands {
		allow = append(allow, Commands)
	} else {
		deny = append(deny, Commands)
	}
	if slices.Contains(role.Services(), r) {
		allow = append(allow, Any)
	}
	return allow, deny
}

// Relayable reports whether the hub may bring a node a fact from r: it is granted, and is an order or may be one.
// The subject is the sender's word, so a body of an unknown kind may not borrow that of a known one.
func Relayable(r role.Role, subject string, k Kind) bool {
	if k.Known() || slices.ContainsFunc(Kinds(), func(k Kind) bool { return k.Subject == subject }) {
		return k.Subject == subject && k.Order() && slices.Contains(k.From, r)
	}
	wellFormed, _ := regexp.MatchString(`^\w{1,64}\.\w{1,64}$`, subject)
	allow, deny := Grant(r)
	granted := (slices.Contains(allow, Any) || slices.Contains(allow, family(subject))) && !slices.Contains(deny, family(subject))
	return wellFormed && granted && slices.Contains(Orderers(), r)
}
