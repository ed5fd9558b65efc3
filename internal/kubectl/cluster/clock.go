package cluster

import (
	"net/http"
	"sync"
	"time"
)

// serverClock follows the API server's, as a laptop's may be wrong by more than an order lives.
type serverClock struct {
	mu    sync.Mutex
	was   time.Time // the server's time at heard
	heard time.Time // of which only the monotonic reading counts
}

// set takes a date that was cut to the second. Our own clock supplies the fraction, if it agrees.
func (c *serverClock) set(date, local time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.was, c.heard = date.Add(min(max(local.Sub(date), 0), time.Second)), local
}

func (c *serverClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heard.IsZero() {
		return time.Now()
	}
	return c.was.Add(time.Since(c.heard))
}

// dated sets a clock by each answer.
type dated struct {
	next  http.RoundTripper
	clock *serverClock
}

func (d dated) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		d.clock.set(date, time.Now())
	}
	return response, nil
}
