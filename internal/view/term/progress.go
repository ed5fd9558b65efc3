package term

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
)

// Real time, as it is a person who waits.
const (
	barDelay  = 500 * time.Millisecond
	barRedraw = 100 * time.Millisecond
	barWidth  = 30
)

// Bar shows how far long work has come. It draws only on a terminal, and only once the work has lasted half a second.
type Bar struct {
	w     io.Writer // nil if it is not a terminal
	label string
	next  time.Time
	drawn bool
}

// NewBar starts the wait.
func NewBar(w io.Writer, label string) *Bar {
	if !interactive(w) {
		w = nil
	}
	return &Bar{w: w, label: words.Safe(label), next: time.Now().Add(barDelay)}
}

// Set says what part is done, from 0 to 1. It is cheap enough to call for every item.
func (b *Bar) Set(done float64) {
	if b.w == nil || time.Now().Before(b.next) {
		return
	}
	done = min(max(done, 0), 1)
	b.next, b.drawn = time.Now().Add(barRedraw), true
	fmt.Fprintf(b.w, "\r%s [%-*s] %3.0f%%", b.label, barWidth, strings.Repeat("=", int(done*barWidth)), done*100)
}

// Clear takes the bar away.
func (b *Bar) Clear() {
	if b.drawn {
		fmt.Fprint(b.w, "\r\x1b[K")
	}
}
