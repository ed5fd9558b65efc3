package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/orders"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// patches stands in for the API server, so that hours can pass at once. It counts what it is sent.
type patches struct {
	status            int // of its answer to a placing
	placed, withdrawn int
	ids               chan string
}

func (p *patches) RoundTrip(request *http.Request) (*http.Response, error) {
	var patch struct{ Data map[string]*string }
	err := json.NewDecoder(request.Body).Decode(&patch)
	reply := httptest.NewRecorder()
	for key, text := range patch.Data {
		if text == nil {
			p.withdrawn++
			continue
		}
		if reply.WriteHeader(p.status); p.placed == 0 {
			p.ids <- strings.TrimPrefix(key, orders.KeyPrefix)
		}
		p.placed++
	}
	return reply.Result(), err
}

func TestAnOrderIsFollowedToItsEnd(t *testing.T) {
	type say struct {
		after   time.Duration
		outcome orders.Outcome
	}
	const patience = 30 * time.Second
	for name, c := range map[string]struct {
		status, orders int
		node           []say
		want           orders.Outcome // of the last order
		placed, taken  int
		until          time.Duration
	}{
		"no answer":                    {want: Unanswered, placed: 1, taken: 1, until: orders.Life},
		"an answer that is too late":   {node: []say{{patience + time.Second, orders.Done}}, want: orders.Done, placed: 1, taken: 1},
		"a write that may be stored":   {status: http.StatusGatewayTimeout, want: Unanswered, placed: 1, taken: 1, until: orders.Life},
		"a write that is refused":      {status: http.StatusUnprocessableEntity, want: Unsent, placed: 1},
		"more than a silent node gets": {orders: batch + 1, want: Unsent, placed: batch, taken: batch},
		"a wait is renewed until the start": {
			node: []say{{time.Second, orders.Waiting}, {time.Minute, orders.Started}, {time.Second, orders.Waiting}, {5 * time.Minute, orders.Done}},
			want: orders.Done, placed: 5,
		},
		"the node dies in a wait":  {node: []say{{time.Second, orders.Waiting}}, want: Unanswered, placed: 45, taken: 1, until: longestSilence + orders.Life},
		"the node dies in a reset": {node: []say{{time.Second, orders.Started}}, want: orders.Started, placed: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, began := &patches{status: cmp.Or(c.status, http.StatusOK), ids: make(chan string, 1)}, time.Now()
				client, err := Connect(&rest.Config{Host: "127.0.0.1:1", Transport: server})
				if err != nil {
					t.Fatal(err)
				}
				post := &Post{client: client, patience: patience, pace: rate.NewLimiter(rate.Inf, 0), inboxes: map[string]chan deviceinfo.Object{}}
				go func() {
					id := <-server.ids
					for _, s := range c.node {
						time.Sleep(s.after)
						now := time.Now().Unix()
						post.hand("a", deviceinfo.Object{Annotations: map[string]string{
							orders.AnnotationAnswers:     orders.Keep(nil, []orders.Answer{{ID: id, Outcome: s.outcome}}, now),
							deviceinfo.AnnotationWritten: fmt.Sprint(now),
						}})
					}
				}()
				reset := &pb.Command{Who: "ana", Action: &pb.Command_Reset_{Reset_: &pb.Command_Reset{}}}
				results, _ := post.Send(t.Context(), "a", orders.Desk{Resetter: "epoch"}, slices.Repeat([]*pb.Command{reset}, max(c.orders, 1)), nil)
				last := results[len(results)-1]
				if last.Outcome != c.want || server.placed != c.placed || server.withdrawn != c.taken || max(last.Until.Sub(began), 0) != c.until {
					t.Errorf("got %+v, after %d placed and %d withdrawn", last, server.placed, server.withdrawn)
				}
			})
		})
	}
}
