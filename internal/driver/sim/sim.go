// Package sim stands in for libdcmi.so and liblingqu-dcmi.so by passing each call to the simulator.
package sim

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simsocket"
)

// Library is a connection to the simulator, which takes it for one process. Like a
// loaded library, it lasts as long as the process.
type Library struct {
	socket string
	// nextEvent reads one line of a subscription, and passes it on.
	nextEvent func(*bufio.Reader) error

	mu      sync.Mutex
	conn    net.Conn
	replies *bufio.Reader
}

// Open connects to the simulator. After [call.Subscribe], onEvent is called for one event at a time.
func Open(socket string, onEvent func(call.Event)) (*Library, error) {
	return open(socket, func(lines *bufio.Reader) error {
		line, err := lines.ReadString('\n')
		if err != nil {
			return err
		}
		var e call.Event
		var raised int64
		numbers, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if _, err = fmt.Sscan(numbers, &e.Code, &e.LogicID, &e.Severity, &e.Assertion, &raised); err == nil {
			e.Text = text
			onEvent(e)
		}
		return err
	})
}

func open(socket string, nextEvent func(*bufio.Reader) error) (*Library, error) {
	conn, err := simsocket.Dial(socket)
	if err != nil {
		return nil, err
	}
	return &Library{socket: socket, nextEvent: nextEvent, conn: conn, replies: bufio.NewReader(conn)}, nil
}

// Call implements [call.Library].
func (l *Library) Call(r call.Request) (call.Result, error) {
	overlapped := !l.mu.TryLock()
	if overlapped {
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	if _, err := fmt.Fprintln(l.conn, r.Func, r.V2, r.Card, r.Device, r.Arg, overlapped, r.Text); err != nil {
		return call.Result{}, fmt.Errorf("the simulator has gone: %w", err)
	}
	line, err := l.replies.ReadString('\n')
	if err != nil {
		return call.Result{}, fmt.Errorf("the simulator has gone: %w", err)
	}
	if line == "crash\n" {
		return call.Result{}, errors.New("simulated crash inside the library")
	}
	result, err := parse(line)
	if err == nil && (r.Func == call.Subscribe || r.Func == call.SwitchSubscribe) && result.Status == call.OK {
		return call.Result{}, l.follow(result.Values[0])
	}
	return result, err
}

func parse(line string) (result call.Result, err error) {
	rest := strings.NewReader(line)
	var count uint16
	_, err = fmt.Fscan(rest, &result.Status, &count)
	for ; err == nil && count > 0; count-- {
		var value int64
		_, err = fmt.Fscan(rest, &value)
		result.Values = append(result.Values, value)
	}
	if err != nil {
		return result, fmt.Errorf("the simulator answered %.80q: %w", line, err)
	}
	result.Text = strings.TrimSpace(line[len(line)-rest.Len():])
	return result, nil
}

func (l *Library) follow(subscription int64) error {
	conn, err := simsocket.Dial(l.socket)
	if err != nil {
		return err
	}
	go func() {
		defer conn.Close()
		_, err := fmt.Fprintln(conn, "events", subscription)
		for lines := bufio.NewReader(conn); err == nil; {
			err = l.nextEvent(lines)
		}
	}()
	return nil
}
