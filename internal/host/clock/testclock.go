package clock

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/npuguard/npuguard/internal/model/stamp"
)

// testNap is how soon a sleeper notices that the test clock was stepped.
const testNap = 20 * time.Millisecond

// setting is the content of a test clock's file: At was shown when the machine's
// uptime was Anchor, and the clock has run Rate times as fast since.
type setting struct {
	At     stamp.Stamp
	Anchor time.Duration
	Rate   float64
}

func (s setting) now() stamp.Stamp {
	return s.At.Add(time.Duration(float64(uptime()-s.Anchor) * s.Rate))
}

// follower reads the file afresh each time, so all processes see a step at once.
type follower struct {
	path string
	mu   sync.Mutex
	last setting // used once the file is gone, as it is when a test cleans up
}

func follow(path string) (*Clock, error) {
	f := &follower{path: path}
	if err := f.read(); err != nil {
		return nil, fmt.Errorf("read the test clock named by %s: %w", EnvTestClock, err)
	}
	return &Clock{test: f}, nil
}

func (f *follower) read() error {
	data, err := os.ReadFile(f.path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, &f.last)
}

func (f *follower) setting() setting {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.read() // see last
	return f.last
}

// nap returns how long to sleep, in real time, before looking at the clock again.
func (f *follower) nap(left time.Duration) time.Duration {
	if rate := f.setting().Rate; rate > 0 {
		return time.Duration(min(float64(left)/rate, float64(testNap)))
	}
	return testNap
}

// Test is a clock that a test controls and any number of processes follow.
// It starts at the present time and runs at normal speed.
type Test struct {
	*Clock
	mu sync.Mutex
}

// NewTest makes a test clock in the file at path.
func NewTest(path string) (*Test, error) {
	at := stamp.Stamp{Boot: rand.Text(), Uptime: time.Hour, Wall: time.Now().Round(0)}
	if err := write(path, setting{At: at, Anchor: uptime(), Rate: 1}); err != nil {
		return nil, err
	}
	c, err := follow(path)
	return &Test{Clock: c}, err
}

// Env returns the environment entry that makes a process follow this clock.
func (t *Test) Env() string { return EnvTestClock + "=" + t.test.path }

// Advance lets d pass at once.
func (t *Test) Advance(d time.Duration) error {
	return t.change(func(s *setting) { s.At = s.At.Add(d) })
}

// SetRate makes the clock run rate times as fast as the machine's. 0 stops it.
func (t *Test) SetRate(rate float64) error {
	return t.change(func(s *setting) { s.Rate = rate })
}

// StepWall moves the wall clock alone, as an administrator or NTP would.
func (t *Test) StepWall(d time.Duration) error {
	return t.change(func(s *setting) { s.At.Wall = s.At.Wall.Add(d) })
}

// Reboot begins a new boot after the machine has been down for the given time.
func (t *Test) Reboot(down time.Duration) error {
	return t.change(func(s *setting) { s.At = stamp.Stamp{Boot: rand.Text(), Wall: s.At.Wall.Add(down)} })
}

func (t *Test) change(edit func(*setting)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.test.setting()
	s.At, s.Anchor = s.now(), uptime()
	edit(&s)
	return write(t.test.path, s)
}

func write(path string, s setting) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o644)
}
