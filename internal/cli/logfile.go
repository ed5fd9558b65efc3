package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"
	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	logFileMiB = 20
	// logDrain is how long, in real time, a process that outlives "run" may keep its log open.
	logDrain = time.Second
)

// logFileFlags adds the flags of the log file, and returns what starts copying to it. The copy
// takes the place of os.Stderr, so it must begin before a logger is made or a child is started.
func logFileFlags(flags *pflag.FlagSet) func() (stop func(), err error) {
	path := flags.String("log-file", "", fmt.Sprintf("`file` that gets a copy of the log, rotated at %d MiB; also written -logFile", logFileMiB))
	days := flags.Uint16("log-max-age", 7, "`days` for which a rotated log file is kept; 0 for ever")
	backups := flags.Uint16("log-max-backups", 30, "how many rotated log `files` are kept; 0 for all")
	return func() (func(), error) {
		if *path == "" {
			return func() {}, nil
		}
		file := &lumberjack.Logger{Filename: *path, MaxSize: logFileMiB, MaxAge: int(*days), MaxBackups: int(*backups)}
		// The library would move aside whatever it cannot append to, a directory or a device included.
		if info, err := os.Stat(*path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("--log-file: %s is not a plain file", *path)
		}
		if _, err := file.Write(nil); err != nil {
			return nil, fmt.Errorf("--log-file: %w", err)
		}
		r, w, err := os.Pipe()
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		stderr, copied := os.Stderr, make(chan struct{})
		os.Stderr = w
		go func() {
			defer close(copied)
			_, _ = io.Copy(io.MultiWriter(lossy{stderr}, lossy{file}), r) // it ends when the pipe does
		}()
		return func() {
			os.Stderr = stderr
			w.Close()
			_ = r.SetReadDeadline(time.Now().Add(logDrain)) // a pipe takes deadlines
			<-copied
			r.Close()
			file.Close()
		}, nil
	}
}

// lossy drops what it cannot write, so that a full disk blocks no service on its log.
type lossy struct{ io.Writer }

func (l lossy) Write(p []byte) (int, error) {
	_, _ = l.Writer.Write(p)
	return len(p), nil
}
