package hubtest

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Proxy stands on loopback between one party and the hub, so that a test can part them.
type Proxy struct {
	mu   sync.Mutex
	open context.Context // ends with each cut
	cut  context.CancelFunc
}

// Proxy returns a's way to the hub through a new proxy.
func (h *Hub) Proxy(a hub.Access) (hub.Access, *Proxy) {
	h.t.Helper()
	servers, err := a.URLs()
	bustest.Must(h.t, err)
	p := &Proxy{}
	p.Heal()
	h.t.Cleanup(p.Cut)
	var fronts []string
	for _, server := range servers {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		bustest.Must(h.t, err)
		h.t.Cleanup(func() { _ = l.Close() })
		fronts = append(fronts, l.Addr().String())
		go func() {
			for front, err := l.Accept(); err == nil; front, err = l.Accept() {
				go p.carry(front, server.Host)
			}
		}()
	}
	a.URL = urls(fronts)
	return a, p
}

// Cut breaks every connection, and each new one until [Proxy.Heal].
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Heal lets connections through again.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil || p.open.Err() != nil {
		p.open, p.cut = context.WithCancel(context.Background())
	}
}

func (p *Proxy) carry(front net.Conn, server string) {
	defer front.Close()
	p.mu.Lock()
	ctx, hangUp := context.WithCancel(p.open)
	p.mu.Unlock()
	defer hangUp()
	back, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return
	}
	defer back.Close()
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		hangUp()
	}
	go pipe(front, back)
	go pipe(back, front)
	<-ctx.Done()
}
