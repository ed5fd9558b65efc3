package cmwriter

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// replacedPrefix begins the name of the file that the last write took the place of. The rest of the name
// is the version that it should have and the one that followed it, so it tells of an edit even after a crash.
const replacedPrefix = ".replaced."

// replace puts the file next, whose version is to, in the place of version from.
//
// Editors take no lock, so a save can land between any look and any rename, and one that has the file
// open can write to it later still. So the old file is not dropped but moved aside, to be looked at again.
func (s *fileStore) replace(next, from, to string) error {
	if from == "" {
		return raced(os.Link(next, s.path))
	}
	aside := filepath.Join(filepath.Dir(s.path), replacedPrefix+from+"."+to)
	if err := os.Rename(next, aside); err != nil {
		return err
	}
	err := unix.Renameat2(unix.AT_FDCWD, aside, unix.AT_FDCWD, s.path, unix.RENAME_EXCHANGE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) {
		// This file system cannot exchange, so for a moment there is no file.
		if err = os.Rename(aside, next); err == nil {
			err = os.Rename(s.path, aside)
		}
		if err == nil {
			err = os.Link(next, s.path)
		}
	}
	if err != nil {
		return raced(err)
	}
	restored, err := s.restore(false)
	if restored {
		return core.ErrChanged
	}
	return err
}

func raced(err error) error {
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return core.ErrChanged
	}
	return err
}

// restore puts back a file that was saved while or after it was replaced. With tidy it deletes one that was not.
func (s *fileStore) restore(tidy bool) (restored bool, err error) {
	dir := filepath.Dir(s.path)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	for _, entry := range entries {
		versions, ours := strings.CutPrefix(entry.Name(), replacedPrefix)
		if !ours {
			continue
		}
		aside := filepath.Join(dir, entry.Name())
		from, to, _ := strings.Cut(versions, ".")
		// One that cannot be read is not as we left it. In its place, it gets a clear refusal.
		_, found, _ := load(aside)
		_, current, unreadable := load(s.path)
		switch {
		case found != from && found != to && unreadable == nil && (current == to || current == ""):
			restored, err = true, os.Rename(aside, s.path)
		case tidy: // it is unchanged, or a later save has overwritten it as it would have anyway
			err = os.Remove(aside)
		}
		if err != nil {
			return false, err
		}
	}
	return restored, nil
}
