// Package statedir lays out the state directory and guards its format.
//
//	format          the format version
//	creds/<role>/   one credential a role, written by the bus
//	<service>/      that service's lock, receipt and output; the bus keeps its streams in bus/
//	driver/         the lock that every reset call holds
package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Format is the version of the layout, and of the streams, that this build writes.
const Format = 1

const (
	formatName    = "format"
	credsFolder   = "creds"
	resetLockName = "driver/reset.lock"
)

// ErrLocked means that another copy of the process runs on this state directory.
var ErrLocked = errors.New("already running")

// Dir is the path of a state directory.
type Dir string

// Service returns the folder that r alone writes to.
func (d Dir) Service(r role.Role) string { return filepath.Join(string(d), string(r)) }

// Credential returns the file that lets r on the bus.
func (d Dir) Credential(r role.Role) string {
	return filepath.Join(string(d), credsFolder, string(r), "nats.json")
}

// BusKey returns the file of the key by which clients know the bus.
func (d Dir) BusKey() string { return filepath.Join(filepath.Dir(d.Credential(role.Bus)), "key.pem") }

// ResetLock returns the file that every reset call holds, in whichever process it runs.
func (d Dir) ResetLock() string { return filepath.Join(string(d), resetLockName) }

func (d Dir) formatFile() string { return filepath.Join(string(d), formatName) }

// Check refuses a directory that a newer npuguard wrote. It changes nothing.
func (d Dir) Check() error {
	data, err := os.ReadFile(d.formatFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot use state directory %s: %w", d, err)
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(data)))
	switch {
	case err != nil || version < 1:
		return fmt.Errorf("%s holds %.20q, not a format version: is --state-dir right?", d.formatFile(), data)
	case version > Format:
		return fmt.Errorf("state directory %s has format %d and this npuguard reads up to %d: run a newer npuguard", d, version, Format)
	}
	return nil
}

// Used reports whether a bus has ever run here, as far as r can see: in a pod, that is only its own credential.
func (d Dir) Used(r role.Role) bool {
	_, noFormat := os.Stat(d.formatFile())
	_, noCredential := os.Stat(d.Credential(r))
	return noFormat == nil || noCredential == nil
}

// Mark records this build's format in a directory that has none. Call it holding the bus's lock.
func (d Dir) Mark() error {
	if _, err := os.Stat(d.formatFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.WriteFile(d.formatFile(), fmt.Appendln(nil, Format), 0o644)
}

// Lock checks the format, makes r's folder and takes its lock, which the kernel
// drops if the process dies.
func (d Dir) Lock(r role.Role) (unlock func(), err error) {
	if err := d.Check(); err != nil {
		return nil, err
	}
	// Others must pass through the top to reach a credential that was granted to them.
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the state directory (choose another with --state-dir): %w", err)
	}
	if err := os.MkdirAll(d.Service(r), 0o750); err != nil {
		return nil, fmt.Errorf("cannot write to the state directory (choose another with --state-dir): %w", err)
	}
	lock := flock.New(filepath.Join(d.Service(r), "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	case !locked:
		return nil, fmt.Errorf("npuguard %s is %w on state directory %s", r, ErrLocked, d)
	}
	return func() { _ = lock.Unlock() }, nil
}
