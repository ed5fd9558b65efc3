package jobfiles

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/npuguard/npuguard/services/allocator/jobdir"
)

// A job can put anything in its own folder, at any moment. So nothing in there is opened for writing or followed:
// a file is made in the parent, which no job mounts, and renamed over whatever has its name.

// draft is where a file is written before it is renamed. The name is fixed, so that crashes leave one at most.
func (f folder) draft() string { return "." + f.name() + ".tmp" }

// openParent fails with [fs.ErrNotExist] if no job has had a folder yet.
func (k kind) openParent(dir string) (*os.Root, error) {
	return jobdir.Open(filepath.Join(dir, k.parent))
}

// fill makes the folder unless it is there, and has its files match the data. With nil data it leaves them as they are.
func (f folder) fill(dir string, data map[string]string) error {
	if err := os.MkdirAll(filepath.Join(dir, f.parent), jobdir.DirMode); err != nil {
		return err
	}
	parent, err := f.openParent(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := jobdir.Make(parent, f.name()); err != nil || data == nil {
		return err
	}
	var failures []error
	for _, key := range f.keys() {
		path := filepath.Join(f.name(), key)
		if text, present := data[key]; !present {
			failures = append(failures, parent.RemoveAll(path))
		} else if !holds(parent, path, text) {
			failures = append(failures, jobdir.Replace(parent, f.draft(), path, text))
		}
	}
	return errors.Join(failures...)
}

// holds reports whether the file is as it would be written. Writing it again could pass for a new signal.
func holds(parent *os.Root, path, text string) bool {
	if info, err := parent.Lstat(path); err != nil || info.Mode() != jobdir.FileMode || info.Size() != int64(len(text)) {
		return false
	}
	file, err := parent.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe since
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return false
	}
	found, err := io.ReadAll(io.LimitReader(file, int64(len(text))+1))
	return err == nil && string(found) == text
}

func (f folder) remove(dir string) error {
	parent, err := f.openParent(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := jobdir.Mend(parent, f.name()); err != nil {
		return err
	}
	return errors.Join(parent.RemoveAll(f.draft()), parent.RemoveAll(f.name()))
}

// existing returns the directories that are named as a job's folder is. All else in the parent is somebody else's.
func (k kind) existing(dir string) (found []folder, err error) {
	parent, err := k.openParent(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	entries, err := fs.ReadDir(parent.FS(), ".")
	for _, e := range entries {
		if f, ok := k.parse(e.Name()); ok && e.IsDir() {
			found = append(found, f)
		}
	}
	return found, err
}
