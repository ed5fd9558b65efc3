package bus

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	reserveBytes = 64 << 20
	// ampleBytes is the least that a disk has free if it is not full. The reserve is never taken out of it.
	ampleBytes = 32 << 20
	// What the reserve makes room for at a time. Whoever fills the disk may take it first, so it is little.
	writeRoom = 1 << 20
	startRoom = 4 << 20
)

// reserve is a file that holds room on the disk, and gives it up bit by bit once others have taken the rest.
// It gives up nothing while the node has nothing to save. It is safe for concurrent use.
type reserve struct {
	dir statedir.Dir
	mu  sync.Mutex
}

func (r *reserve) path(name string) string { return filepath.Join(r.dir.Service(role.Bus), name) }

func (r *reserve) held() int64 {
	info, err := os.Stat(r.path("reserve"))
	if err != nil {
		return 0
	}
	return info.Size()
}

// free returns 0 if the file system does not say.
func (r *reserve) free() int64 {
	var stat unix.Statfs_t
	_ = unix.Statfs(r.dir.Service(role.Bus), &stat)
	return int64(stat.Bavail) * stat.Bsize
}

// tend fills the reserve up if there is ample room, and else sees to it that the next writes find some.
func (r *reserve) tend() {
	switch missing, free := reserveBytes-r.held(), r.free(); {
	case free < ampleBytes:
		_ = r.makeRoom(writeRoom) // the write that fails says why
	case missing > 0 && free-missing >= ampleBytes:
		r.mu.Lock()
		defer r.mu.Unlock()
		_ = allocate(r.path("reserve"), reserveBytes) // a file system that cannot do this has no reserve, and status says so
	}
}

// makeRoom gives up as much as it takes for so many bytes to fit. It tries them out, as the figure
// for free room leaves out what is kept for root, and knows of no quota.
func (r *reserve) makeRoom(size int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		err := allocate(r.path("trial"), size)
		_ = os.Remove(r.path("trial"))
		held := r.held()
		if !outOfRoom(err) || held == 0 {
			return err
		}
		if err := os.Truncate(r.path("reserve"), max(held-size, 0)); err != nil {
			return err
		}
	}
}

// writable returns why the disk takes no write, after all that the reserve can do.
func (r *reserve) writable() error {
	if err := r.makeRoom(startRoom); outOfRoom(err) {
		return err
	}
	f, err := os.OpenFile(r.path("trial"), os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(make([]byte, os.Getpagesize()))
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}

func (r *reserve) describe() *pb.Disk {
	free := r.free()
	return &pb.Disk{Path: string(r.dir), FreeBytes: uint64(free), ReserveBytes: uint64(r.held()), Full: free < ampleBytes}
}

func allocate(path string, size int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fallocate(int(f.Fd()), 0, 0, size), f.Close())
}

func outOfRoom(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
