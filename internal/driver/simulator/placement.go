package simulator

import (
	"fmt"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// cpus is the CPUs near a chip: one list for each half of the chips, of CPUs that the host is unlikely to have.
func (s *Simulator) cpus(c *chip) call.Result {
	first := 4000 + 24*(2*int(c.id)/len(s.chips))
	return call.Result{Text: fmt.Sprintf("%d-%d", first, first+23)}
}

func (s *Simulator) askDiePolicy(r call.Request) call.Result {
	switch {
	case r.Func == call.DiePolicy:
		return values(int64(s.diePolicy))
	case s.driver.Privilege == PlainContainer || s.driver.Privilege == NonRoot:
		return failed(call.NotPermitted)
	case r.Arg != call.DiesTogether && r.Arg != call.DiesApart:
		return failed(call.BadParameter)
	}
	s.diePolicy = r.Arg
	return call.Result{}
}
