package worker

import (
	"maps"
	"reflect"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/driver/call"
)

func drain(q *queue) (events []call.Event) {
	q.end()
	for e, ok := q.pop(); ok; e, ok = q.pop() {
		events = append(events, e)
	}
	return events
}

func TestQueueKeepsEachChipsOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, sent, received, waiting := newQueue(), map[uint16][]call.Event{}, map[uint16][]call.Event{}, 0
		for range rapid.IntRange(0, 60).Draw(t, "steps") {
			if waiting > 0 && rapid.Bool().Draw(t, "pop") {
				e, _ := q.pop()
				received[e.LogicID], waiting = append(received[e.LogicID], e), waiting-1
				continue
			}
			e := call.Event{LogicID: rapid.Uint16Max(2).Draw(t, "chip"), Code: rapid.Uint32Max(1).Draw(t, "code")}
			q.push(e)
			sent[e.LogicID], waiting = append(sent[e.LogicID], e), waiting+1
		}
		for _, e := range drain(q) {
			received[e.LogicID] = append(received[e.LogicID], e)
		}
		if !reflect.DeepEqual(sent, received) {
			t.Fatalf("sent %v, received %v", sent, received)
		}
	})
}

func TestAFloodIsBoundedCountedAndOvertaken(t *testing.T) {
	const flaps = 10 * mergeAt
	occur, recovery, other := call.Event{Code: 1, Assertion: call.Occurred}, call.Event{Code: 1}, call.Event{Code: 2, LogicID: 5}
	q := newQueue()
	for range flaps {
		q.push(occur)
		q.push(recovery)
	}
	q.push(occur)
	q.push(other)
	if held := len(q.runs[0]); held > mergeAt {
		t.Errorf("the queue holds %d runs", held)
	}
	events, counts := drain(q), map[call.Event]int{}
	for _, e := range events {
		counts[e]++
	}
	if want := (map[call.Event]int{occur: flaps + 1, recovery: flaps, other: 1}); !maps.Equal(counts, want) {
		t.Errorf("the counts are %v, want %v", counts, want)
	}
	if events[1] != other || events[len(events)-1] != occur {
		t.Errorf("the second event is %v and the last %v", events[1], events[len(events)-1])
	}
}

func TestEventsThatCannotMergeMakeTheSenderWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, sent := newQueue(), 0
		go func() {
			for ; sent <= blockAt; sent++ {
				q.push(call.Event{Code: uint32(sent)})
			}
		}()
		synctest.Wait()
		if sent != blockAt {
			t.Fatalf("%d events were accepted", sent)
		}
		q.pop()
		synctest.Wait()
		if left := len(drain(q)); left != blockAt {
			t.Errorf("%d events were left", left)
		}
	})
}
