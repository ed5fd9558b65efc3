//go:build manual

package manual

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
)

// verb is a line of set-up that is no shell command. CONTRIBUTING.md describes each.
type verb struct {
	least int // arguments
	do    func(args []string)
}

func (s *story) verbs() map[string]verb {
	return map[string]verb{
		"node":    {0, s.addNode},
		"cluster": {0, func([]string) { s.cluster() }},
		"on":      {1, func(args []string) { s.moveTo(args[0]) }},
		"start":   {0, s.start},
		"stop":    {0, func([]string) { s.here().Stop() }},
		"flap":    {2, s.flap},
		"advance": {1, s.advance},
		"freeze":  {1, func(args []string) { s.here().Signal(role.Role(args[0]), syscall.SIGSTOP) }},
		"thaw":    {1, func(args []string) { s.here().Signal(role.Role(args[0]), syscall.SIGCONT) }},
		"exits":   {1, func(args []string) { s.status, s.awaited = s.number(args[0]), strings.Join(args[1:], " ") }},
		"answer":  {1, func(args []string) { s.input, s.awaited = args[0]+"\n", strings.Join(args[1:], " ") }},
		"refit":   {1, s.refit},
		"chat":    {0, s.chat},
		"launch": {0, func(flags []string) {
			n := s.here()
			n.Args, s.calm = append(n.Args, flags...), scrape{}
			n.Launch()
		}},
		"replace": {2, func(args []string) { s.replace(args[0], args[1]) }},
		"fires":   {0, s.fires},
		"ends":    {0, s.ends},
		"hub":     {1, s.atHub},
		"account": {1, func(args []string) { s.sh.export("ACCOUNT=" + s.cluster().AddUser(s.t, args[0]).Kubeconfig) }},
		"job":     {2, s.job},
		"await": {2, func(args []string) {
			var command strings.Builder
			for _, word := range args[1:] {
				command.WriteString(quote(s.local(word)) + " ")
			}
			s.await(args[0], command.String())
		}},
	}
}

func (s *story) setUp(line string) {
	name, rest, _ := strings.Cut(line, " ")
	v, known := s.verbs()[name]
	if !known {
		s.must(s.local(line))
		return
	}
	var args []string
	if rest != "" {
		args = s.sh.expand(rest)
	}
	if len(args) < v.least {
		s.fail("%s needs %d arguments", name, v.least)
	}
	v.do(args)
}

func (s *story) replace(old, with string) { s.changes = slices.Insert(s.changes, 0, old, with) }

func (s *story) number(text string) int {
	n, err := strconv.Atoi(text)
	s.check(err)
	return n
}

func (s *story) flap(args []string) {
	code, err := npu.ParseCode(args[1])
	s.check(err)
	for range s.number(append(args, "1")[2]) {
		s.check(s.here().Clock.Advance(time.Minute))
		s.here().Flap(npu.ChipID(s.number(args[0])), code)
	}
}

func (s *story) advance(args []string) {
	d, err := time.ParseDuration(args[0])
	s.check(err)
	s.check(s.here().Clock.Advance(d))
}
