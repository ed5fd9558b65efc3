package option

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/bus/shell"
)

// setting is a flag as we spell it and as the incumbent does, each with its value if that matters.
type setting struct{ ours, value, theirs, theirValue string }

func withValue(name, value string) string { return strings.TrimSuffix(name+"="+value, "=") }

func (s setting) String() string { return withValue("--"+s.ours, s.value) }

func (s setting) incumbent() string { return withValue("-"+s.theirs, s.theirValue) }

// refusal is an error about flags, which can name them as they were typed.
type refusal struct {
	format string
	args   []any // a [setting] for each flag
}

func refuse(format string, args ...any) error { return refusal{format, args} }

func (r refusal) Error() string { return fmt.Sprintf(r.format, r.args...) }

// AsTyped words a refusal for a command line. A flag that is missing from it is spelled like the others.
func AsTyped(err error, line []string) error {
	var r refusal
	if !errors.As(err, &r) {
		return err
	}
	typed := func(flag string) bool {
		return flag != "" && slices.ContainsFunc(line, func(word string) bool {
			name, _, _ := strings.Cut(word, "=")
			return name == "-"+flag || name == "--"+flag
		})
	}
	anyTheirs := slices.ContainsFunc(r.args, func(arg any) bool { s, _ := arg.(setting); return typed(s.theirs) })
	args := slices.Clone(r.args)
	for i, arg := range args {
		s, isFlag := arg.(setting)
		_, inEnvironment := os.LookupEnv(Variable(s.ours))
		switch {
		case !isFlag, typed(s.ours):
		case inEnvironment && !typed(s.theirs):
			args[i] = withValue(Variable(s.ours), s.value)
		case anyTheirs && s.theirs != "":
			args[i] = s.incumbent()
		}
	}
	return shell.BadStart(fmt.Errorf(r.format, args...))
}
