package pluginrun

import (
	"fmt"
	"sort"
	"sync"

	"github.com/npuguard/npuguard/internal/model/words"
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

// String returns what was kept, as valid UTF-8. A byte that is spelled out takes four of the room.
func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	head, tail := string(o.head), string(lastKept(o.tail))
	if int64(len(head)+len(tail)) == o.total {
		if whole := words.Valid(head + tail); len(whole) <= 2*keptEnd {
			return whole
		}
		head, tail = head+tail, head+tail
	}
	first := sort.Search(len(head), func(n int) bool { return len(words.Valid(head[:n+1])) > keptEnd })
	last := sort.Search(len(tail), func(n int) bool { return len(words.Valid(tail[len(tail)-n-1:])) > keptEnd })
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", words.Valid(head[:first]), o.total-int64(first+last), words.Valid(tail[len(tail)-last:]))
}

func lastKept(p []byte) []byte { return p[max(len(p)-keptEnd, 0):] }
