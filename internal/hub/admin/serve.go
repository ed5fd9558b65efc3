package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/npuguard/npuguard/internal/host/retry"
)

// reloadPoll is how often the configuration is compared with the one in force. A mounted Secret changes by a swap of links, which a watch on the file misses.
const reloadPoll = time.Second

// Serve runs the stock server from a file that [Keys.Configure] wrote, until the context ends.
// It reloads when that file, the accounts or the certificate change.
func Serve(ctx context.Context, config string, log *slog.Logger) error {
	inForce := readServerFiles(config)
	opts, err := serverOptions(config)
	if err != nil {
		return err
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ns.SetLogger(serverLog{log, stop}, false, false)
	ns.Start()
	defer ns.WaitForShutdown()
	defer ns.Shutdown()
	for retry.Pause(serving, reloadPoll) {
		if files := readServerFiles(config); !bytes.Equal(files, inForce) {
			inForce = files
			if opts, err = serverOptions(config); err == nil {
				err = ns.ReloadOptions(opts)
			}
			if err != nil {
				log.Error("the configuration has changed and cannot be used; the old one stays", "cause", err)
			}
		}
	}
	if err := context.Cause(serving); !errors.Is(err, context.Cause(ctx)) { // the server stopped itself
		return err
	}
	return nil
}

// serverOptions syncs each write before its acknowledgement and caches no subjects, whatever the file says.
// An earlier release may have written that, and a server cannot reload either setting.
func serverOptions(config string) (*server.Options, error) {
	opts, err := server.ProcessConfigFile(config)
	if err != nil {
		return nil, err
	}
	opts.NoSigs, opts.NoLog, opts.SyncAlways, opts.NoSublistCache = true, true, true, true
	return opts, nil
}

func readServerFiles(config string) (all []byte) {
	for _, name := range []string{filepath.Base(config), AccountsFile, "tls.crt", "tls.key"} {
		text, _ := os.ReadFile(filepath.Join(filepath.Dir(config), name)) // one that goes missing is a change like any other
		all = append(all, text...)
	}
	return all
}

type serverLog struct {
	log  *slog.Logger
	stop func(error)
}

func (l serverLog) Noticef(format string, v ...any) { l.log.Info(fmt.Sprintf(format, v...)) }
func (l serverLog) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l serverLog) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }
func (l serverLog) Fatalf(format string, v ...any)  { l.stop(fmt.Errorf(format, v...)) }
func (l serverLog) Debugf(string, ...any)           {}
func (l serverLog) Tracef(string, ...any)           {}
