package core

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// An errand is a person's order in the ConfigMap, on its way to the service that applies it. None of it is saved.
// Any cmwriter may send it, any number of times: its command always has the same id, which that service applies once.
// The order names the service's epoch, so it does not outlive that memory, and the command has a deadline.

const (
	// dateGrain is what the API server's dates leave out.
	dateGrain = time.Second
	// serverSkew allows for API servers whose clocks differ.
	serverSkew = 5 * time.Second
	// retryErrand is the pause before the next try, while the service is down or the command cannot be sent.
	retryErrand = 2 * time.Second
)

type errand struct {
	id           string
	text         string // as last seen in the ConfigMap
	held         bool   // whether the ConfigMap has it now
	orders.Order        // what text says
	malformed    error  // or why it says nothing

	dated   *dating     // of this text
	again   stamp.Stamp // when it may next be tried
	tried   bool        // a command may be in the journal
	told    bool        // the journal has this text's command; or if it is not held, its withdrawal
	trouble string      // why the last try failed

	closed    *orders.Answer // a refusal of our own, after which it is never sent
	missed    *stamp.Stamp   // since when the resetter has shown nothing of a reset that it took
	announced bool
}

// dating places an order's Given on two clocks, which are never compared with the API server's or the sender's. It errs on the early side.
type dating struct {
	here   stamp.Stamp
	ahead  bool         // Given is yet to come
	node   *pb.Presence // good for one try; nil if the node did not answer
	onNode stamp.Stamp
}

// errands is all that is known of the orders.
type errands struct {
	byID   map[string]*errand
	report uint64 // of the ConfigMap that they were read from
	given  map[string]orders.Answer
	news   []orders.Answer // what the next write must say
	spent  []string        // the orders that it must remove

	dating, sending pace
}

func newErrands() errands {
	return errands{byID: map[string]*errand{}, dating: pace{what: "read the API server's clock"}, sending: pace{what: "pass a command on"}}
}

func (all *errands) get(id string) *errand {
	if all.byID[id] == nil {
		all.byID[id] = &errand{id: id}
	}
	return all.byID[id]
}

// readErrands takes a new version of the ConfigMap.
func (m *Machine) readErrands() {
	all, content := &m.errands, m.target.content()
	all.report, all.given = m.target.reports, map[string]orders.Answer{}
	for _, a := range orders.Answers(content) {
		if all.given[a.ID] = a; !a.Outcome.Final() {
			all.get(a.ID).tried = true
		}
	}
	for key, text := range content.Data {
		if id, ok := strings.CutPrefix(key, orders.KeyPrefix); ok {
			if e := all.get(id); !e.held || e.text != text {
				e.text, e.held, e.dated, e.told, e.again = text, true, nil, false, stamp.Stamp{}
				e.Order, e.malformed = orders.Parse(id, text)
			}
		}
	}
	for id, e := range all.byID {
		if _, held := content.Data[orders.KeyPrefix+id]; held {
			continue
		}
		if a, answered := all.given[id]; !e.tried || answered && a.Outcome.Final() {
			delete(all.byID, id)
		} else if e.held {
			e.held, e.told, e.again = false, false, stamp.Stamp{}
		}
	}
}

// runErrands finds what the next write must answer, and takes the other orders a step further.
func (m *Machine) runErrands() {
	all := &m.errands
	if all.report != m.target.reports {
		m.readErrands()
	}
	for _, open := range m.resetter.GetOrders() {
		if id, ours := orders.OfFact(open.GetOrder().GetId()); ours && m.cfg.TakesOrders {
			all.get(id).tried = true // it may have been withdrawn while no cmwriter ran
		}
	}
	all.news, all.spent = nil, nil
	oldestFirst := func(a, b *errand) int { return cmp.Or(a.Given.Compare(b.Given), cmp.Compare(a.id, b.id)) }
	var open, undated []*errand
	for _, e := range slices.SortedFunc(maps.Values(all.byID), oldestFirst) {
		a := m.answerTo(e, len(open))
		if a != nil && !all.note(e, *a) {
			continue
		}
		if a == nil || a.Outcome == orders.Waiting {
			open = append(open, e)
		}
	}
	for _, e := range open {
		if e.told || !m.cfg.TakesOrders || !m.reached(e.again) {
			continue
		}
		switch waits := m.openReset(e.id) != nil; {
		case !e.held && waits:
			m.pass(e, orders.Withdrawal(e.id))
		case !e.held, e.malformed != nil, !waits && m.result(e.id) != nil:
		case e.dated != nil && m.now.Sub(e.dated.here) >= orders.Life:
		case e.dated == nil || e.dated.node == nil:
			undated = append(undated, e)
		case e.dated.ahead:
		case waits:
			m.pass(e, e.Renewal(e.dated.onNode))
		default:
			m.pass(e, e.Fact(e.dated.onNode))
		}
	}
	if len(undated) > 0 {
		m.date(undated)
	}
}

// note adds an answer to the next write, unless the ConfigMap has it. It reports false if that write has no room for it.
func (all *errands) note(e *errand, a orders.Answer) bool {
	if was := all.given[e.id]; was.Outcome != a.Outcome || was.Detail != a.Detail {
		if len(all.news) == orders.MaxOpen {
			return a.Outcome == orders.Waiting
		}
		all.news = append(all.news, a)
	}
	if e.held && a.Outcome != orders.Waiting {
		all.spent = append(all.spent, e.id)
	}
	return true
}

// date asks the node for its clocks, and then the API server for its own. So an order can only seem older than it is.
func (m *Machine) date(undated []*errand) {
	if !m.ready(&m.errands.dating) {
		return
	}
	m.errands.dating.busy = true
	asked, texts := m.now, pick.Each(undated, func(e *errand) string { return e.text })
	m.ask(Request{Kind: AskClocks}, func(a Answer) {
		if m.done(&m.errands.dating, a.Err); a.Err != nil {
			return
		}
		for i, e := range undated {
			if e.text != texts[i] {
				continue
			}
			// A day is as good as any longer time, and cannot overflow.
			age := min(a.ServerTime.Add(dateGrain).Sub(m.placed(e)), 24*time.Hour)
			ahead, applier := age < -serverSkew, fact.KindOfCommand(e.Command).AppliedBy
			age = max(age, 0)
			e.dated = &dating{here: asked.Add(-age), ahead: ahead, node: a.Presence, onNode: stamp.From(a.Presence.GetStamp()).Add(-age)}
			// A service of an older version knows no deadline, so nothing is left to wait for one that is down.
			if s := service(a.Presence, applier); s.GetStatus() == nil || s.GetEpoch() != "" && s.GetEpoch() != e.Epoch {
				m.putOff(e, "the "+string(applier)+" does not answer")
			}
		}
	})
}

func service(p *pb.Presence, r role.Role) *pb.Presence_Service {
	return pick.First(p.GetServices(), func(s *pb.Presence_Service) bool { return s.GetSource() == string(r) })
}

// placed is when the order was given. A sender whose clock is ahead gains nothing over the API server's own note of the write.
func (m *Machine) placed(e *errand) time.Time {
	at, field := e.Given, []byte(`"f:`+orders.KeyPrefix+e.id+`"`)
	if m.target.object == nil {
		return at
	}
	for _, entry := range m.target.object.ManagedFields {
		if entry.Time != nil && entry.FieldsV1 != nil && entry.Time.Time.Before(at) && bytes.Contains(entry.FieldsV1.GetRawBytes(), field) {
			at = entry.Time.Time
		}
	}
	return at
}

func (m *Machine) putOff(e *errand, trouble string) {
	if e.trouble, e.again = trouble, m.now.Add(retryErrand); e.dated != nil {
		e.dated.node = nil
	}
}

// pass sends one command at a time, so that they arrive in the order in which they were given.
func (m *Machine) pass(e *errand, f *pb.Fact) {
	if !m.ready(&m.errands.sending) {
		return
	}
	m.errands.sending.busy, e.tried, f.Stamp = true, true, m.now.Proto()
	text, held := e.text, e.held
	m.ask(Request{Kind: SendCommand, Command: f}, func(a Answer) {
		if errors.Is(a.Err, ErrForbidden) {
			e.closed, a.Err = say(e, orders.Refused, "the node's bus is too old to take this command from the ConfigMap: upgrade npuguard there"), nil
		}
		if m.done(&m.errands.sending, a.Err); a.Err != nil {
			m.putOff(e, a.Err.Error())
		} else {
			e.told, e.trouble = e.text == text && e.held == held, ""
		}
	})
}

// resendErrands follows a gap in the journal, with which a command may have gone.
func (m *Machine) resendErrands() {
	for _, e := range m.errands.byID {
		if e.told = false; e.dated != nil {
			e.dated.node = nil
		}
	}
}
