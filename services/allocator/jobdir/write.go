package jobdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// The modes of what jobs read, whichever user they run as.
const (
	DirMode  fs.FileMode = 0o755
	FileMode fs.FileMode = 0o644
)

// Open opens the directory that holds the folders, after making it one that can be entered.
func Open(path string) (*os.Root, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 {
		if err := os.Chmod(path, DirMode); err != nil {
			return nil, err
		}
	}
	return os.OpenRoot(path)
}

// Make makes a folder unless it is there, and has it pass [Mend].
func Make(parent *os.Root, name string) error {
	if err := parent.Mkdir(name, DirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Mend(parent, name)
}

// Mend opens up a folder that cannot be entered. Huawei's plugin leaves such, and without capabilities they stop root too.
// It refuses all that is no directory, a link to one included.
func Mend(parent *os.Root, name string) error {
	switch info, err := parent.Lstat(name); {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory", name)
	case info.Mode()&DirMode != DirMode:
		return parent.Chmod(name, DirMode)
	}
	return nil
}

// Replace writes a draft, which must be where no job can reach it, and renames it over whatever is at path.
func Replace(parent *os.Root, draft, path, text string) error {
	_ = parent.Remove(draft) // if one is left and stays, the next call says so
	file, err := parent.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, FileMode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Chmod(FileMode), file.Sync(), file.Close())
	if info, missing := parent.Lstat(path); err == nil && missing == nil && info.IsDir() {
		err = parent.RemoveAll(path)
	}
	if err == nil {
		err = parent.Rename(draft, path)
	}
	if err != nil {
		_ = parent.Remove(draft)
	}
	return err
}
