package pluginrun

import (
	"fmt"
	"strings"
	"sync"
)

const (
	// keptEnd is how much is kept of each end of the output. The start says what ran, and the end why it failed.
	keptEnd = 8 << 10
	// MaxOutput bounds a record's output: both ends, and the note between them.
	MaxOutput = 2*keptEnd + 64
)

// Output takes any amount of text, and keeps both ends. It is safe for concurrent use.
type Output struct {
	mu         sync.Mutex
	head, tail []byte
	total      int64
}

// Write never fails.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += int64(len(p))
	room := min(keptEnd-len(o.head), len(p))
	o.head = append(o.head, p[:room]...)
	o.tail = append(o.tail, lastKept(p[room:])...)
	if len(o.tail) > 2*keptEnd {
		o.tail = append(o.tail[:0], lastKept(o.tail)...)
	}
	return len(p), nil
}

// String returns what was kept, as valid UTF-8.
func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	note := ""
	if lost := o.total - 2*keptEnd; lost > 0 {
		note = fmt.Sprintf("\n[%d bytes left out]\n", lost)
	}
	return strings.ToValidUTF8(string(o.head)+note+string(lastKept(o.tail)), "?")
}

func lastKept(p []byte) []byte { return p[max(len(p)-keptEnd, 0):] }
