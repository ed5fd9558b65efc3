package hub

import (
	"sync"

	"github.com/nats-io/nats.go"
)

// allReplies is every node's answer to any call. With "*" at its end, a server would not tell the nodes' leaves of it.
const allReplies = replyPrefix + ".*.>"

// replies hands the nodes' answers to the calls that wait for them. They share one subscription,
// as each that comes or goes has every server of the hub look at all its leaf links.
type replies struct {
	mu      sync.Mutex
	waiting map[string]chan<- *nats.Msg // by subject; nil until the first call
}

// expect returns where the first message on the subject will come, until done is called.
func (r *replies) expect(nc *nats.Conn, subject string) (_ <-chan *nats.Msg, done func(), _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		if _, err := nc.Subscribe(allReplies, r.deliver); err != nil {
			return nil, nil, err
		}
		r.waiting = map[string]chan<- *nats.Msg{}
	}
	answer := make(chan *nats.Msg, 1)
	r.waiting[subject] = answer
	return answer, func() { r.take(subject) }, nil
}

// deliver drops an answer that is late, or another client's.
func (r *replies) deliver(msg *nats.Msg) {
	if answer := r.take(msg.Subject); answer != nil {
		answer <- msg
	}
}

func (r *replies) take(subject string) chan<- *nats.Msg {
	r.mu.Lock()
	defer r.mu.Unlock()
	answer := r.waiting[subject]
	delete(r.waiting, subject)
	return answer
}
