// Package tracespan describes trace spans as plain values, with ids derived from a seed.
// So a pure core can make them, and a restarted service ends the span that it began.
package tracespan

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// Context is a W3C traceparent. The empty one belongs to no trace.
type Context string

// Root begins a trace. The seed must be unique across the fleet, as a fact's id is.
func Root(seed string) Context {
	sum := sha256.Sum256([]byte(seed))
	return Context(fmt.Sprintf("00-%x-%x-01", sum[:16], sum[16:24]))
}

// Child names a span under c. The seed must be unique among c's children.
// The child of no trace is no trace.
func (c Context) Child(seed string) Context {
	if !c.Valid() {
		return ""
	}
	sum := sha256.Sum256([]byte(string(c) + seed))
	return Context(fmt.Sprintf("00-%s-%x-01", c.TraceID(), sum[:8]))
}

// Valid reports whether c names a span.
func (c Context) Valid() bool {
	if c == "" { // the usual case in a flood, which then allocates nothing
		return false
	}
	hex := func(field string, digits int) bool {
		return len(field) == digits && strings.Trim(field, "0123456789abcdef") == ""
	}
	fields := strings.SplitN(string(c), "-", 4)
	return len(fields) == 4 && fields[0] == "00" && hex(fields[1], 32) && hex(fields[2], 16) && hex(fields[3], 2)
}

// TraceID returns the trace's id in hex, or "" if c is not valid.
func (c Context) TraceID() string {
	if !c.Valid() {
		return ""
	}
	return string(c[3:35])
}

// Span is a finished piece of work.
type Span struct {
	Context    Context
	Parent     Context // empty for the root of a trace
	Link       Context // a span of another trace that led to this one
	Name       string
	Start, End time.Time
	Attributes map[string]string
	Error      string // if not empty, the span has error status
}
