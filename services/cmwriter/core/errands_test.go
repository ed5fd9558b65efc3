package core_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// serverTime is years from the node's wall clock, and is never stepped.
func (w *world) serverTime() time.Time {
	return time.Unix(1_700_000_000, 0).Add(w.at).Truncate(time.Second)
}

func (w *world) clocks() (*pb.Presence, time.Time, error) {
	if w.down {
		return nil, time.Time{}, errDown
	}
	if w.cutOff {
		return nil, w.serverTime(), nil
	}
	p := &pb.Presence{Stamp: w.now.Proto(), Services: []*pb.Presence_Service{{Source: string(role.Resetter), Status: &pb.StatusResponse{}}}}
	if !w.upgraderDown {
		p.Services = append(p.Services, &pb.Presence_Service{Source: string(role.Upgrader), Status: &pb.StatusResponse{}})
	}
	return p, w.serverTime(), nil
}

// send keeps every copy, as a journal does whose window for duplicates has passed.
func (w *world) send(f *pb.Fact) error {
	switch {
	case w.cutOff:
		return errors.New("no answer")
	case w.oldBus && f.GetCommand().GetRelease() == nil && f.GetCommand().GetIsolate() == nil:
		return core.ErrForbidden
	}
	w.ordered(f)
	w.record(f)
	return nil
}

func (w *world) place(id, text string) {
	w.change(func(c *corev1.ConfigMap) {
		c.Data[orders.KeyPrefix+id] = text
		field := metav1.NewFieldsV1(`{"f:data":{"f:` + orders.KeyPrefix + id + `":{}}}`)
		others := slices.DeleteFunc(c.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == id })
		c.ManagedFields = append(others, metav1.ManagedFieldsEntry{Manager: id, Time: new(metav1.NewTime(w.serverTime())), FieldsV1: field})
	})
}

// give places an order as its sender would, whose idea of the time is off by skew.
func (w *world) give(id, who, command string, skew time.Duration) {
	desk, epoch := must(orders.DeskOf(content(w.object))), "resetter"
	if !strings.Contains(command, `"reset"`) && !strings.Contains(command, "pause") {
		epoch = desk.Upgrader
	}
	w.place(id, fmt.Sprintf("%s\n"+`{"given":%q,"epoch":%q,"command":%s}`, who, w.serverTime().Add(skew).Format(time.RFC3339), epoch, command))
}

// actOnOrders plays these verbs:
//
//	order ID WHO COMMAND [SKEW]   an order is placed, or placed again
//	raw ID TEXT [TIMES]           so is any text
//	flood COUNT                   so many orders are placed at once
//	withdraw ID
//	outdate ID                    that order was given to a resetter whose state is lost since
//	backup, restore               a copy of the ConfigMap is taken, or put back
//	old-bus                       the bus takes only release and isolate from a cmwriter
//	resetter idle|applies|refuses|waits|starts|drops|succeeds|fails [ID]   what it does with an order
//	answers                       print how many the ConfigMap has
func (p *player) actOnOrders(verb string, args []string) {
	args = append(args, "", "")
	switch verb {
	case "order":
		p.give(args[0], args[1], args[2], must(time.ParseDuration(cmp.Or(args[3], "0s"))))
	case "raw":
		p.place(args[0], strings.Repeat(args[1], number(cmp.Or(args[2], "1"))))
	case "flood":
		p.stuck = true // so that they come in one version
		for i := range number(args[0]) {
			p.give(fmt.Sprintf("flood-%03d", i), "script", `{"isolate":{"chip":9}}`, 0)
		}
		p.stuck = false
		p.report()
	case "withdraw":
		p.change(func(c *corev1.ConfigMap) { delete(c.Data, orders.KeyPrefix+args[0]) })
	case "outdate":
		p.place(args[0], strings.Replace(p.object.Data[orders.KeyPrefix+args[0]], `"resetter"`, `"lost"`, 1))
	case "backup":
		p.backup = p.object
	case "restore":
		p.change(func(c *corev1.ConfigMap) {
			c.Data, c.Annotations, c.ManagedFields = maps.Clone(p.backup.Data), maps.Clone(p.backup.Annotations), setBy("kubectl-replace")
		})
	case "old-bus":
		p.oldBus = true
	case "resetter":
		p.playResetter(args[0], orders.FactID(args[1]))
	case "answers":
		p.print("%d answers", len(orders.Answers(content(p.object))))
	default:
		p.t.Fatalf("unknown verb %q", verb)
	}
}

func number(text string) (n int) {
	must(fmt.Sscan(text, &n))
	return n
}

func (p *player) playResetter(does, id string) {
	s := &pb.ResetterState{Commands: slices.Clone(p.resetter.GetCommands())}
	reset := &pb.Reset{Id: "reset", Order: &pb.ResetOrder{Id: id}}
	open := &pb.OpenOrder{Order: reset.Order, Blocked: &pb.ResetBlocked{Detail: "a pod holds the chip"}}
	if p.resetter = s; does != "idle" {
		s.Commands = append(s.Commands, &pb.CommandResult{Id: id})
	}
	switch does {
	case "refuses":
		s.Commands[len(s.Commands)-1].Refusal = "not this one"
	case "waits":
		s.Orders = []*pb.OpenOrder{open}
	case "starts":
		s.Current = reset
	case "drops":
		p.record(&pb.Fact{Body: &pb.Fact_OrderDropped{OrderDropped: &pb.OrderDropped{Open: open, Detail: "it was withdrawn"}}})
	case "succeeds":
		s.Last = &pb.ResetFinished{Info: reset, Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED}}
	case "fails": // and another has ended since, so that only the journal tells
		p.record(&pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{Info: reset, Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: "no boot"}}}})
	}
}

func (p *player) printCommand(f *pb.Fact) {
	switch c := f.GetCommand(); {
	case strings.Contains(f.GetId(), "flood"):
	case c.GetRenew() == nil:
		p.print("%s by %s, good for %v", fact.KindOf(f).Subject, c.GetWho(), p.now.Until(stamp.From(c.GetDeadline().GetAt())))
	case c.GetRenew().GetGiven() == nil:
		p.print("withdraw %s", c.GetRenew().GetOrderId())
	default:
		p.print("renew %s, as of %v ago", c.GetRenew().GetOrderId(), p.now.Sub(stamp.From(c.GetRenew().GetGiven())))
	}
}

func (p *player) printAnswers(before, after *corev1.ConfigMap) {
	flood := map[string]int{}
	for _, a := range orders.Answers(content(after)) {
		if was, _ := orders.AnswerTo(content(before), a.ID); was == a {
			continue
		}
		text := string(a.Outcome)
		if _, stays := after.Data[orders.KeyPrefix+a.ID]; stays {
			text += ", and stays"
		}
		// The protobuf library varies its words on purpose.
		if detail, _, _ := strings.Cut(a.Detail, ": proto"); detail != "" {
			text += ": " + detail
		}
		if strings.HasPrefix(a.ID, "flood") {
			flood[text]++
		} else {
			p.print("  %s %s", a.ID, text)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(flood)) {
		p.print("  %d times %s", flood[text], text)
	}
}

// Each order isolates a chip, which an operator on the node then releases. So one that is obeyed again shows as a second isolation.
func TestAnOrderIsCarriedOutOnceInTimeAndAnsweredTruly(t *testing.T) {
	t.Parallel()
	outcomes := map[orders.Outcome]int{}
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 20))
		p := &player{world: newWorld(t)}
		answers, given, obeyed := map[string]orders.Outcome{}, map[string]time.Duration{}, map[string]int{}
		p.sent, p.wrote = func(*corev1.Event) {}, func(_, after *corev1.ConfigMap) {
			for _, a := range orders.Answers(content(after)) {
				answers[a.ID] = cmp.Or(answers[a.ID], a.Outcome)
			}
		}
		start := func() {
			p.configure([]string{"orders", []string{"", "afar"}[r.IntN(2)]})
			p.start()
		}
		seen, since := map[*pb.Fact]bool{}, map[string]int64{}
		run := func(d time.Duration) {
			for end := p.at + d; p.at < end; p.runUntil(min(p.at+time.Second, end)) {
				p.react()
				for _, f := range p.journal {
					reason := f.GetEscalated().GetReason()
					id := reason.GetWho()
					if given[id] == 0 || seen[f] {
						continue
					}
					seen[f] = true
					p.command(f.GetEscalated().GetChip(), false)
					if since[id] == reason.GetUpgradeTimeMs() {
						continue // a cmwriter with no state has adopted the same isolation from the list
					}
					if since[id], obeyed[id] = reason.GetUpgradeTimeMs(), obeyed[id]+1; obeyed[id] > 1 || p.at > given[id]+orders.Life+time.Second {
						t.Fatalf("seed %d: %s of %v has been obeyed %d times at %v", seed, id, given[id], obeyed[id], p.at)
					}
				}
			}
		}
		start()
		run(time.Second)
		p.latency = 100 * time.Millisecond
		for step := range 30 {
			switch id := fmt.Sprintf("order-%02d", step); r.IntN(10) {
			case 0, 1, 2:
				given[id] = p.at
				p.give(id, id, fmt.Sprintf(`{"isolate":{"chip":%d}}`, step%chipCount), 0)
				p.backup = p.object
			case 3:
				p.kill()
			case 4:
				p.saved = nil
				start()
			case 5:
				start()
			case 6:
				p.upgraderDown = !p.upgraderDown
			case 7:
				if p.backup != nil { // of the orders alone, as an older list would be a hand edit
					p.change(func(c *corev1.ConfigMap) {
						delete(c.Annotations, orders.AnnotationAnswers)
						for key, text := range p.backup.Data {
							if strings.HasPrefix(key, orders.KeyPrefix) {
								c.Data[key] = text
							}
						}
					})
				}
			case 8:
				p.now.Wall = p.now.Wall.Add(time.Duration(r.IntN(7200)-3600) * time.Second)
			case 9:
				run(40 * time.Second)
			}
			run(time.Duration(1+r.IntN(8)) * 50 * time.Millisecond)
		}
		p.upgraderDown = false
		start()
		run(80 * time.Second)
		for id := range given {
			_, left := p.object.Data[orders.KeyPrefix+id]
			if a := answers[id]; left || a == "" || obeyed[id] > 0 && a != orders.Done {
				t.Errorf("seed %d: %s was obeyed %d times, and answered %q; left: %v", seed, id, obeyed[id], a, left)
			}
			outcomes[answers[id]]++
		}
	}
	if outcomes[orders.Done] == 0 || outcomes[orders.Expired] == 0 {
		t.Errorf("the histories led only to %v", outcomes)
	}
}
