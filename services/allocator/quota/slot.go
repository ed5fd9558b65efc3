package quota

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/npuguard/npuguard/services/allocator/jobdir"
)

const (
	configFile = "npu_info.config"
	// ownerFile says for whom a slot was made. It is beside the config, so it outlasts our state and goes with the slot.
	ownerFile = ".owner"
	// draftFile is where files are written before they are renamed. The name is fixed, so that crashes leave one at most.
	draftFile = ".npuguard.tmp"
	// maxNumbers is the length of vCANN-RT's tables for a chip, into which a slot's number is the index.
	maxNumbers = 100
)

// slot is the directory that one pod mounts. Containers cannot write to it.
type slot struct {
	namespace, job string
	chip, number   uint32
	owner          // zero if another plugin made it
}

type owner struct {
	uid    string
	device uint32 // the lowest that kubelet asked for
}

func (s slot) folder() string { return s.namespace + "." + s.job }

func (s slot) path() string { return fmt.Sprintf("%s/%d_%d", s.folder(), s.chip, s.number) }

// scan returns the slots of every job. All else is somebody else's. It returns what it could read beside any error.
func scan(root *os.Root) (slots []slot, err error) {
	folders, err := fs.ReadDir(root.FS(), ".")
	for _, folder := range folders {
		namespace, job, _ := strings.Cut(folder.Name(), ".")
		if !folder.IsDir() || !jobdir.Valid(namespace, job) {
			continue
		}
		if info, gone := folder.Info(); gone == nil && info.Mode()&0o100 == 0 {
			err = errors.Join(err, jobdir.Mend(root, folder.Name()))
		}
		entries, unread := fs.ReadDir(root.FS(), folder.Name())
		err = errors.Join(err, unread)
		for _, e := range entries {
			s := slot{namespace: namespace, job: job}
			if _, bad := fmt.Sscanf(e.Name(), "%d_%d", &s.chip, &s.number); bad != nil || path.Base(s.path()) != e.Name() || !e.IsDir() {
				continue
			}
			s.owner, unread = readOwner(root, s)
			slots, err = append(slots, s), errors.Join(err, unread)
		}
	}
	return slots, err
}

func readOwner(root *os.Root, s slot) (o owner, err error) {
	text, err := root.ReadFile(path.Join(s.path(), ownerFile))
	// We can enter all that we have made.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return owner{}, nil
	}
	if _, bad := fmt.Sscanf(string(text), "%s %d\n", &o.uid, &o.device); bad != nil {
		o = owner{}
	}
	return o, err
}

// write leaves nothing if it fails.
func (s slot) write(root *os.Root, config string) error {
	if err := jobdir.Make(root, s.folder()); err != nil {
		return err
	}
	if err := root.Mkdir(s.path(), jobdir.DirMode); err != nil {
		_ = root.Remove(s.folder()) // it stays if it has anything in it
		return err
	}
	err := errors.Join(
		jobdir.Mend(root, s.path()), // of the umask
		jobdir.Replace(root, draftFile, path.Join(s.path(), ownerFile), fmt.Sprintf("%s %d\n", s.uid, s.device)),
		jobdir.Replace(root, draftFile, path.Join(s.path(), configFile), config),
	)
	// After a power cut kubelet starts the container again without asking us.
	for _, dir := range []string{s.path(), s.folder(), "."} {
		if err == nil {
			err = syncDir(root, dir)
		}
	}
	if err != nil {
		return errors.Join(err, s.remove(root))
	}
	return nil
}

func syncDir(root *os.Root, name string) error {
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// remove takes the job's folder along if this was its last slot.
func (s slot) remove(root *os.Root) error {
	if err := errors.Join(jobdir.Mend(root, s.folder()), jobdir.Mend(root, s.path())); err != nil {
		return err
	}
	if err := root.RemoveAll(s.path()); err != nil {
		return err
	}
	_ = root.Remove(s.folder())
	return nil
}
