package bus

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// logger passes the NATS server's log to ours. A text decides only how loud it is, never what the bus does.
type logger struct {
	log    *slog.Logger
	broken func(error)
	link   *rate.Sometimes // a hub that refuses the node does so every second
	erred  wakeup.Signal   // NATS has no callback for a failed write, so each error is a reason to ask for its health
}

func newLogger(log *slog.Logger, broken func(error)) logger {
	return logger{log, broken, &rate.Sometimes{First: 3, Interval: time.Minute}, wakeup.New()}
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
	l.erred.Raise()
}
