package simulator

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// MaxSwitchClients is how many processes may have liblingqu-dcmi.so initialised at once.
const MaxSwitchClients = 15

// lingqu is what liblingqu-dcmi.so remembers within one process.
type lingqu struct {
	initialised, subscribed bool
	// faults is a copy of the kernel's, made at init. Only events change it.
	faults  []call.SwitchEvent
	backlog []call.SwitchEvent
}

func aboutSwitches(f call.Func) bool { return slices.Contains(call.SwitchFuncs(), f) }

func (s *Simulator) askSwitches(p *session, r call.Request) call.Result {
	l := p.lingqu
	switch {
	case r.Func == call.SwitchInit:
		return failed(call.Status(s.initSwitches(l)))
	case !l.initialised:
		return failed(call.Status(call.SwitchNoInit))
	case r.Func == call.SwitchSubscribe:
		l.subscribed = true
		return values(p.id)
	case r.Arg < 1 || r.Arg > call.MaxSwitchList:
		return failed(call.Status(call.SwitchBadParameter))
	}
	var list call.Result
	for _, f := range l.faults[:min(len(l.faults), int(r.Arg))] {
		list.Values = append(list.Values, f.Values()...)
	}
	return list
}

func (s *Simulator) initSwitches(l *lingqu) call.SwitchStatus {
	users := 0
	for _, p := range s.sessions {
		if p.lingqu != nil && p.lingqu.initialised {
			users++
		}
	}
	switch {
	case l.initialised:
		return call.SwitchSecondInit
	case !s.hasSwitches(), s.driver.Absent:
		return call.SwitchNoDevice
	case users == MaxSwitchClients:
		return call.SwitchCrowded
	}
	l.initialised = true
	for _, f := range s.switches {
		l.faults = append(l.faults, f.SwitchEvent)
	}
	return 0
}

// announceSwitch tells each process's library, which passes on only what changes its copy.
func (s *Simulator) announceSwitch(e call.SwitchEvent) {
	for _, p := range s.sessions {
		l := p.lingqu
		if l == nil || !l.initialised || s.driver.Absent || s.driver.LoseEvents {
			continue
		}
		switch i := slices.IndexFunc(l.faults, func(f call.SwitchEvent) bool { return samePlace(f, e) }); {
		case e.Assertion == call.Occurred && i < 0:
			l.faults = append(l.faults, e)
		case e.Assertion == call.Recovered && i >= 0:
			l.faults = slices.Delete(l.faults, i, i+1)
		default:
			continue
		}
		if l.subscribed {
			l.backlog = appendBounded(l.backlog, e)
		}
	}
}

// deliverSwitches sends a subscriber its events, and reports whether it is one of the switches'.
func (s *Simulator) deliverSwitches(ctx context.Context, w io.Writer, id int64) bool {
	var l *lingqu
	s.change(func() {
		if p := s.sessions[id]; p != nil {
			l = p.lingqu
		}
	})
	for out := bufio.NewWriter(w); l != nil && out.Flush() == nil; {
		var batch []call.SwitchEvent
		err := s.await(ctx, func() bool {
			batch, l.backlog = l.backlog, nil
			return s.sessions[id] == nil || len(batch) > 0
		})
		if err != nil || len(batch) == 0 {
			break
		}
		for _, e := range batch {
			fmt.Fprintln(out, strings.Trim(fmt.Sprint(e.Values()), "[]"))
		}
	}
	return l != nil
}
