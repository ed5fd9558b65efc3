// Package sibling finds another program of this build, beside this one.
package sibling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/npuguard/npuguard/internal/host/version"
)

// answerLimit is how long a program may take to print its version, in real time.
const answerLimit = 30 * time.Second

// Program is held open, so it stays the same even after an upgrade has replaced its file.
type Program struct {
	// Path starts it, from this process or a child, until Close.
	Path string

	file *os.File
}

// Find returns the path of the program, or fails with [os.ErrNotExist]. It refuses one that a stranger
// may have put there, as anyone can in /tmp.
func Find(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), name)
	var ours, theirs syscall.Stat_t
	if err := cmp.Or(syscall.Stat("/proc/self/exe", &ours), syscall.Lstat(path, &theirs)); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if theirs.Uid != 0 && theirs.Uid != ours.Uid && int(theirs.Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s: it belongs to user %d, who is neither root, this user nor the owner of %s", path, theirs.Uid, self)
	}
	return path, nil
}

// Open is [Find], and also refuses a program of another version.
func Open(ctx context.Context, name string) (*Program, error) {
	path, err := Find(name)
	if err != nil {
		return nil, err
	}
	// Between fork and exec a child renumbers its descriptors, so "self" would not do.
	pid, err := os.Readlink("/proc/self")
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	p := &Program{Path: fmt.Sprintf("/proc/%s/fd/%d", pid, file.Fd()), file: file}
	if err := p.checkVersion(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %s", file.Name(), err.Error()), p.Close())
	}
	return p, nil
}

func (p *Program) checkVersion(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	said, err := exec.CommandContext(ctx, p.Path, "--version").Output()
	if err != nil {
		return err
	}
	if theirs := strings.TrimPrefix(strings.TrimSpace(string(said)), "npuguard version "); theirs != version.String() {
		return fmt.Errorf("its version is %.80q, and not %q", theirs, version.String())
	}
	return nil
}

// Close lets go of the file.
func (p *Program) Close() error { return p.file.Close() }
