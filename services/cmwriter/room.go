package cmwriter

import (
	"errors"
	"os"
	"path/filepath"
)

// The file shares its disk with the bus. So that bad news still fits when others have filled
// that disk, each version is written into room that was taken before.
const (
	roomName, nextName = ".room", ".next"
	// growthRoom is how many bytes a version may have more than the last.
	growthRoom = 128 << 10
)

// stage writes the text to a file beside the store's own. Call done after an error too.
func (s *fileStore) stage(text []byte) (next string, done func(), err error) {
	room, next := filepath.Join(filepath.Dir(s.path), roomName), filepath.Join(filepath.Dir(s.path), nextName)
	done = func() {
		_ = os.Remove(next)
		_ = os.WriteFile(room, make([]byte, len(text)+growthRoom), 0o644) // on a full disk, as much of it as there is
	}
	_ = os.Remove(next)       // after a crash it may be a second name of the store's file
	_ = os.Rename(room, next) // without it, the write takes its chance
	f, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return next, done, err
	}
	if _, err = f.Write(text); err == nil {
		err = errors.Join(f.Truncate(int64(len(text))), f.Sync())
	}
	return next, done, errors.Join(err, f.Close())
}
