package quota

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/npuguard/npuguard/services/allocator/jobdir"
)

// Containers write to a chip's file as any user. They have it mounted, so its folder can keep the host's users out.
const (
	sharedFileMode fs.FileMode = 0o666
	sharedDirMode  fs.FileMode = 0o700
)

// makeShared makes the file through which a chip's pods take turns, unless it is there. Pods may have it mapped, so it is never replaced.
func makeShared(dir, chip, die string) error {
	root, err := open(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := jobdir.Make(root, chip); err != nil {
		return err
	}
	if err = root.Chmod(chip, sharedDirMode); err == nil {
		err = makeFile(root, path.Join(chip, die))
	}
	if err != nil {
		_ = root.Remove(chip) // it stays if it has anything in it
	}
	return err
}

func makeFile(root *os.Root, name string) error {
	switch info, err := root.Lstat(name); {
	case err != nil: // making it says more
	case info.Mode().IsRegular():
		return nil
	case !info.IsDir():
		return fmt.Errorf("%s is not a regular file", name)
	default:
		// A container runtime makes a directory of a mount's source that has gone.
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, sharedFileMode)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Chmod(sharedFileMode), file.Close(), syncDir(root, path.Dir(name)), syncDir(root, ".")); err != nil {
		return errors.Join(err, root.Remove(name))
	}
	return nil
}

func open(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, jobdir.DirMode); err != nil {
		return nil, err
	}
	return jobdir.Open(dir)
}
