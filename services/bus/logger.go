package bus

import (
	"fmt"
	"log/slog"
	"strings"

	"golang.org/x/time/rate"
)

// logger passes the NATS server's log to ours, and reports the errors after which it cannot go on.
type logger struct {
	log    *slog.Logger
	broken func(error)
	link   *rate.Sometimes // a hub that refuses the node does so every second
}

func (l logger) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l logger) Debugf(string, ...any)           {}
func (l logger) Tracef(string, ...any)           {}
func (l logger) Fatalf(format string, v ...any)  { l.broken(fmt.Errorf(format, v...)) }

func (l logger) Warnf(format string, v ...any) {
	// The passwords are random, and lie in files beside the server's own data.
	if !strings.HasPrefix(format, "Plaintext passwords") {
		l.log.Warn(fmt.Sprintf(format, v...))
	}
}

func (l logger) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	if strings.Contains(text, " - lid:") || strings.Contains(text, "as leafnode") {
		// Nothing that the hub says stops the bus.
		l.link.Do(func() { l.log.Warn("trouble on the link to the hub", "cause", text) })
		return
	}
	if strings.Contains(text, "TLS handshake error") {
		// A client gave up or was slow, and says so itself.
		l.log.Debug(text)
		return
	}
	l.log.Error(text)
	// A stream refuses every write from its first failed one until the server restarts.
	// The server offers no callback for that, and its health check does not see it.
	if strings.Contains(text, "Critical write error") || strings.Contains(text, "out of resources") {
		l.broken(fmt.Errorf("%w: %s", errWrite, text))
	}
}
