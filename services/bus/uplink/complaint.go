package uplink

import (
	"context"
	"log/slog"
	"time"
)

// complaint warns once of each run of failures that lasts. The zero value has seen none.
type complaint struct {
	log   *slog.Logger
	what  string
	since time.Time
	made  bool
}

func (c *complaint) note(ctx context.Context, err error) {
	switch {
	case err == nil:
		c.since, c.made = time.Time{}, false
	case c.since.IsZero():
		c.since = time.Now()
	case !c.made && ctx.Err() == nil && time.Since(c.since) > patience:
		c.log.Warn(c.what, "cause", err)
		c.made = true
	}
}
