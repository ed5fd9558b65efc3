package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// become turns this process into another program. It returns if that fails, or with no error if the process was asked to stop.
func become(ctx context.Context, path string, argv []string) error {
	// A signal that was caught here would be lost to the other program.
	if signal.Reset(os.Interrupt, syscall.SIGTERM); ctx.Err() != nil {
		return nil //nolint:nilerr // to be asked to stop is no failure
	}
	return syscall.Exec(path, argv, os.Environ())
}
