package simulator

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// Limits of the driver's event service.
const (
	maxSubscribers = 64
	// maxBacklog is the runs of equal events that wait for one subscriber. Past it the oldest are lost.
	maxBacklog = 100_000
)

type announcement struct {
	call.Event
	millis int64
	count  int
}

func (s *Simulator) announce(c *chip, f fault, how call.Assertion, count int) {
	if s.driver.Absent || s.driver.LoseEvents || !c.answers() {
		return
	}
	a := announcement{call.Event{Code: uint32(f.code), LogicID: uint16(c.logic), Severity: severity(f.code), Assertion: how, Text: f.text}, f.at.Wall.UnixMilli(), count}
	if s.driver.Epoch1970 {
		a.millis = f.at.Uptime.Milliseconds()
	}
	for _, p := range s.sessions {
		if p.subscribed {
			p.backlog = append(p.backlog[max(len(p.backlog)+1-maxBacklog, 0):], a)
		}
	}
}

func (s *Simulator) subscribers() (n int) {
	for _, p := range s.sessions {
		if p.subscribed {
			n++
		}
	}
	return n
}

// deliver sends a subscriber its events.
func (s *Simulator) deliver(ctx context.Context, w io.Writer, subscription string) {
	id, err := strconv.ParseInt(subscription, 10, 64)
	if s.deliverSwitches(ctx, w, id) {
		return
	}
	for out := bufio.NewWriter(w); err == nil; err = out.Flush() {
		var batch []announcement
		err := s.await(ctx, func() bool {
			p := s.sessions[id]
			if p != nil {
				batch, p.backlog = p.backlog, nil
			}
			return p == nil || len(batch) > 0
		})
		if err != nil || len(batch) == 0 {
			return
		}
		for _, a := range batch {
			line := fmt.Sprintln(a.Code, a.LogicID, a.Severity, a.Assertion, a.millis)
			if a.Text != "" {
				line = strings.TrimSuffix(line, "\n") + "\t" + a.Text + "\n"
			}
			for range a.count {
				_, _ = out.WriteString(line) // Flush reports it
			}
		}
	}
}
