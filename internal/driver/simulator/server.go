package simulator

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/host/wakeup"
)

func (s *Simulator) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		s.tasks.Go(func() { s.converse(conn) })
	}
}

// converse serves one connection. Its lines are read apart, so that a client's death
// is seen even while its call hangs. A line over 64 KiB ends the connection.
func (s *Simulator) converse(conn net.Conn) {
	ctx, hangUp := context.WithCancel(s.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	lines := make(chan string)
	s.tasks.Go(func() {
		defer close(lines)
		defer hangUp()
		for scanner := bufio.NewScanner(conn); scanner.Scan(); {
			wakeup.Send(ctx, lines, scanner.Text())
		}
	})
	first := <-lines
	switch word, rest, _ := strings.Cut(first, " "); word {
	case "control":
		s.obey(conn, rest)
	case "events":
		s.deliver(ctx, conn, rest)
	case "wait":
		s.lend(ctx, conn)
	case "power":
		s.power(ctx, conn, lines)
	default:
		s.answer(ctx, conn, first, lines)
	}
}

func (s *Simulator) join() *session {
	p := &session{}
	s.change(func() {
		s.lastID++
		p.id, s.sessions[s.lastID] = s.lastID, p
	})
	return p
}

func (s *Simulator) leave(p *session) { s.change(func() { delete(s.sessions, p.id) }) }

// answer serves one process's library calls.
func (s *Simulator) answer(ctx context.Context, w io.Writer, line string, more <-chan string) {
	p := s.join()
	defer s.leave(p)
	for ; ; line = <-more {
		var r call.Request
		var overlapped bool
		const required = 6 // the text may be missing
		if read, _ := fmt.Sscan(line, &r.Func, &r.V2, &r.Card, &r.Device, &r.Arg, &overlapped, &r.Text); read < required {
			return
		}
		reply := "crash"
		if result, crash := s.serve(ctx, p, r, overlapped); !crash {
			reply = fmt.Sprintf("%d %d %s %s", result.Status, len(result.Values), strings.Trim(fmt.Sprint(result.Values), "[]"), result.Text)
		}
		if _, err := fmt.Fprintln(w, reply); err != nil {
			return
		}
	}
}
