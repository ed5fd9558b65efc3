package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// newsDelay is left for word of what a service has done to reach us, before its silence is taken for an answer.
const newsDelay = 5 * time.Second

const stateLost = "the node has lost its state since the command was given, and may have carried it out before: look, and give it again if it is still wanted"

// desk is what a sender needs to know of this node.
func (m *Machine) desk(updateTime int64) orders.Desk {
	return orders.Desk{Written: updateTime, Upgrader: m.peers[role.Upgrader].GetEpoch(), Resetter: m.peers[role.Resetter].GetEpoch()}
}

func say(e *errand, outcome orders.Outcome, detail string) *orders.Answer {
	return new(orders.NewAnswer(e.id, outcome, detail))
}

// result returns what the service that applies an order has said of it, or nil.
func (m *Machine) result(id string) *pb.CommandResult {
	factID := orders.FactID(id)
	its := func(r *pb.CommandResult) bool { return r.GetId() == factID }
	return cmp.Or(pick.First(m.upgrader.GetCommands(), its), pick.First(m.resetter.GetCommands(), its))
}

func (m *Machine) openReset(id string) *pb.OpenOrder {
	return pick.First(m.resetter.GetOrders(), func(o *pb.OpenOrder) bool { return o.GetOrder().GetId() == orders.FactID(id) })
}

// answerTo returns nil while there is nothing to say. So many older orders are open.
func (m *Machine) answerTo(e *errand, ahead int) *orders.Answer {
	given, answered := m.errands.given[e.id]
	if answered && given.Outcome.Final() {
		return &given
	}
	if a, known := m.followReset(e); known {
		return a
	}
	switch result := m.result(e.id); {
	case result.GetRefusal() != "" && e.Command != nil && e.Epoch != m.desk(0).Epoch(e.Command):
		return say(e, orders.Unknown, stateLost) // a rebuilt state may refuse what the lost one carried out
	case result.GetRefusal() == orders.TooLate:
		return say(e, orders.Expired, orders.TooLate)
	case result.GetRefusal() != "":
		return say(e, orders.Refused, result.GetRefusal())
	case answered, result != nil && (e.Command == nil || e.Command.GetReset_() != nil):
		// A snapshot comes before the facts that go with it.
		if e.missed = cmp.Or(e.missed, new(m.now)); !m.reached(e.missed.Add(newsDelay)) {
			return nil
		}
		return say(e, orders.Unknown, `the command is over, and the node no longer knows how it ended: see "npuguard history"`)
	case result != nil:
		return say(e, orders.Done, "")
	}
	if e.closed == nil {
		e.closed = m.refusalOf(e, ahead)
	}
	if e.closed == nil && e.malformed == nil && e.Epoch != m.desk(0).Epoch(e.Command) {
		// This is not kept, as our snapshots may be the older. The ConfigMap is not written while they are.
		return say(e, orders.Unknown, stateLost)
	}
	return e.closed
}

// refusalOf returns why an order that no service has seen will never be carried out, or nil.
func (m *Machine) refusalOf(e *errand, ahead int) *orders.Answer {
	switch {
	case m.cfg.DryRun:
		return say(e, orders.Refused, "a dry run obeys no command")
	case !m.cfg.TakesOrders:
		return say(e, orders.Refused, "a node with no API server takes no commands from kubectl: run npuguard on the node")
	case e.malformed != nil && !e.tried:
		return say(e, orders.Refused, e.malformed.Error())
	case e.malformed != nil, !e.held && e.dated == nil:
		return say(e, orders.Unknown, `the command was changed or withdrawn on its way: see "npuguard history"`)
	case !e.tried && ahead >= orders.MaxOpen:
		return say(e, orders.Refused, fmt.Sprintf("the node takes %d commands at a time: give this one again", orders.MaxOpen))
	case e.dated == nil:
	case e.dated.ahead:
		return say(e, orders.Refused, "the command is dated in the future, by the API server's clock")
	case m.reached(e.dated.here.Add(orders.Life + newsDelay)):
		return say(e, orders.Expired, words.Because("the command was not carried out within "+words.Duration(orders.Life), e.trouble))
	}
	return nil
}

// followReset reports whether the resetter knows the order as a reset, and what there is to say of that.
func (m *Machine) followReset(e *errand) (a *orders.Answer, known bool) {
	its := func(r *pb.Reset) bool { return r.GetOrder().GetId() == orders.FactID(e.id) }
	open, ending := m.openReset(e.id), pick.First(m.state.Endings, func(end *pb.CmwriterState_Ending) bool { return end.Id == e.id })
	if last := m.resetter.GetLast(); its(last.GetInfo()) {
		ending = finished(last)
	}
	switch {
	case open.GetBlocked() != nil:
		return say(e, orders.Waiting, open.GetBlocked().GetDetail()), true
	case open != nil:
		return nil, true
	case its(m.resetter.GetCurrent()):
		return say(e, orders.Started, ""), true
	case ending != nil && m.result(e.id).GetRefusal() == "":
		return say(e, orders.Outcome(ending.Outcome), ending.Detail), true
	}
	return nil, false
}

func finished(f *pb.ResetFinished) *pb.CmwriterState_Ending {
	how := map[pb.Outcome]string{pb.Outcome_OUTCOME_ABORTED: "was aborted", pb.Outcome_OUTCOME_INTERRUPTED: "was interrupted"}[f.GetResult().GetOutcome()]
	if f.GetResult().GetOutcome() == pb.Outcome_OUTCOME_SUCCEEDED {
		return &pb.CmwriterState_Ending{Outcome: string(orders.Done), Detail: "the reset succeeded"}
	}
	return &pb.CmwriterState_Ending{Outcome: string(orders.Failed), Detail: words.Because("the reset "+cmp.Or(how, "failed"), f.GetResult().GetError())}
}

// EndsOrder returns the order of the ConfigMap whose reset a fact ends or calls off, if there is one.
func EndsOrder(f *pb.Fact) (id string, ends bool) {
	return orders.OfFact(cmp.Or(f.GetResetFinished().GetInfo().GetOrder(), f.GetOrderDropped().GetOpen().GetOrder()).GetId())
}

// noteEnding saves how an ordered reset ended, as the resetter's snapshot tells only of the last that ran.
func (m *Machine) noteEnding(f *pb.Fact) {
	id, ends := EndsOrder(f)
	if !ends {
		return
	}
	end := &pb.CmwriterState_Ending{Outcome: string(orders.Refused), Detail: f.GetOrderDropped().GetDetail()}
	if f.GetResetFinished() != nil {
		end = finished(f.GetResetFinished())
	}
	end.Id, end.Detail = id, words.Clip(end.Detail, maxMessage)
	others := slices.DeleteFunc(m.state.Endings, func(other *pb.CmwriterState_Ending) bool { return other.Id == id })
	m.state.Endings, m.out.Changed = pick.Last(append(others, end), orders.MaxOpen), true
}

func (all *errands) owesWrite() bool { return len(all.news)+len(all.spent) > 0 }

// answerIn puts the answers in a version that is about to be written, in place of their orders. Old answers go with it.
func (m *Machine) answerIn(object *corev1.ConfigMap) {
	all := &m.errands
	if text := orders.Keep(orders.Answers(m.target.content()), all.news, m.state.UpdateTime); text != "" {
		object.Annotations[orders.AnnotationAnswers] = text
	} else {
		delete(object.Annotations, orders.AnnotationAnswers)
	}
	for _, id := range all.spent {
		delete(object.Data, orders.KeyPrefix+id)
	}
	for _, a := range all.news {
		if e := all.byID[a.ID]; a.Outcome != orders.Waiting && !e.announced && e.text != "" {
			e.announced = true
			m.announceErrand(e, a)
		}
	}
}

func (m *Machine) announceErrand(e *errand, a orders.Answer) {
	what := "a command"
	if e.malformed == nil {
		what = fmt.Sprintf("the command of %s to %s", words.Safe(words.Clip(e.Command.GetWho(), maxMessage/4)), m.wordCommand(e.Command))
		if why := e.Command.GetWhy(); why != "" {
			what += " (" + words.Safe(words.Clip(why, maxMessage/4)) + ")"
		}
	}
	message := words.Because(what+": "+string(a.Outcome), a.Detail)
	m.info("answered an order", "id", e.id, "answer", message)
	event := &queued{Class: pb.EventClass_EVENT_CLASS_PROBLEM, Stamp: m.now.Proto(), Warning: true, Reason: "NPUOrderNotDone", Message: message}
	if a.Outcome == orders.Done || a.Outcome == orders.Started {
		event.Class, event.Warning, event.Reason = pb.EventClass_EVENT_CLASS_REPAIR, false, "NPUOrderDone"
	}
	m.enqueue(e.id, event, false)
}

func (m *Machine) wordCommand(c *pb.Command) string {
	switch maintain := c.GetMaintain(); {
	case c.GetRelease() != nil:
		return "release " + m.chipName(c.GetRelease().GetChip())
	case c.GetIsolate() != nil:
		return "isolate " + m.chipName(c.GetIsolate().GetChip())
	case c.GetReset_() != nil:
		return "reset " + m.chipName(c.GetReset_().GetChip())
	case maintain.GetEnd():
		return "end the maintenance of " + words.Lang{}.Maintained(maintain.GetChips(), nil)
	case maintain != nil:
		return "maintain " + words.Lang{}.Maintained(maintain.GetChips(), nil)
	case c.GetPause() != nil:
		return "pause resets"
	}
	return "resume resets"
}
