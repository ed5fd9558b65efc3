// Package wakeup lets one goroutine tell another that there is work, and lets either give up when its context ends.
package wakeup

// Signal is received from by the goroutine that does the work. Raises that come while it is busy count as one.
type Signal chan struct{}

// New returns a signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks. On a nil signal it does nothing.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
