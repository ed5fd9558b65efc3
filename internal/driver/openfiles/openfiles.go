// Package openfiles finds the processes that have a chip's device file open. The driver
// lists only those that hold the chip's memory, which a job that is starting does not yet.
package openfiles

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
)

// WorkerName is the command name of npuguard's own driver workers, which are no users of a chip.
const WorkerName = "npuguard-driver"

const (
	devicePrefix = "davinci"
	// virtualPrefix comes before it on the host, for a vNPU.
	virtualPrefix = "v"
	// hostNamespace is the kernel's fixed name for the first PID namespace.
	hostNamespace = "pid:[4026531836]"
	// scanLife is how long a scan answers for chips that have not been asked about since,
	// so that the chips of a group cost one scan between them.
	scanLife = 100 * time.Millisecond
)

// Finder reads the kernel's lists of open files. It is safe for concurrent use.
type Finder struct {
	// Proc and Dev are where /proc and /dev are.
	Proc, Dev string

	mu   sync.Mutex
	last *scan
}

// file tells files apart. A container has device nodes of its own, so those go by their number.
type file struct{ device, inode uint64 }

type scan struct {
	ended   time.Time
	openers map[file][]driver.PID
	gap     error // why processes may be missing
	// named has the openers by the last part of the name that they opened.
	named  map[string][]driver.PID
	served map[string]bool
}

// Openers lists the processes that have /dev/davinci<number> open. With an error there may be more.
func (f *Finder) Openers(ctx context.Context, number int) ([]driver.PID, error) {
	name := devicePrefix + strconv.Itoa(number)
	device, err := identify(filepath.Join(f.Dev, name))
	if err != nil {
		return nil, fmt.Errorf("its device file cannot be seen: %w", err)
	}
	s := f.scanFor(ctx, name)
	return s.openers[device], s.gap
}

// VNPUOpeners is [Finder.Openers] for /dev/vdavinci<id>, which a container has as /dev/davinci<id>.
// It goes by those names too, as our own /dev lacks a vNPU that was made after our container.
func (f *Finder) VNPUOpeners(ctx context.Context, id uint32) ([]driver.PID, error) {
	name := devicePrefix + strconv.Itoa(int(id))
	s := f.scanFor(ctx, virtualPrefix+name)
	pids := slices.Concat(s.named[name], s.named[virtualPrefix+name])
	if device, err := identify(filepath.Join(f.Dev, virtualPrefix+name)); err == nil {
		pids = append(pids, s.openers[device]...)
	}
	slices.Sort(pids)
	return slices.Compact(pids), s.gap
}

// scanFor returns a scan that has not answered for that device yet.
func (f *Finder) scanFor(ctx context.Context, name string) *scan {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.last
	if s == nil || s.served[name] || time.Since(s.ended) > scanLife {
		s = f.scan(ctx)
	}
	if s.served[name] = true; ctx.Err() == nil { // one that was cut short answers for no other chip
		f.last = s
	}
	return s
}

func (f *Finder) scan(ctx context.Context) *scan {
	s := &scan{openers: map[file][]driver.PID{}, named: map[string][]driver.PID{}, served: map[string]bool{}}
	processes, err := os.ReadDir(f.Proc)
	if namespace, _ := os.Readlink(filepath.Join(f.Proc, "self/ns/pid")); err == nil && namespace != hostNamespace {
		err = errors.New("this is not the host's PID namespace")
	}
	for _, process := range processes {
		pid, bad := strconv.ParseInt(process.Name(), 10, 32)
		if bad != nil {
			continue
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
			break
		}
		files, unread := chipsOpenIn(filepath.Join(f.Proc, process.Name()))
		for open, name := range files {
			s.named[name] = append(s.named[name], driver.PID(pid))
			s.openers[open] = append(s.openers[open], driver.PID(pid))
		}
		if err == nil && !ended(unread) {
			err = unread
		}
	}
	if s.ended = time.Now(); err != nil {
		s.gap = fmt.Errorf("the host's processes cannot all be seen: %w", err)
	}
	return s
}

// ended reports whether the error only says that a process or a descriptor has gone.
func ended(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

// chipsOpenIn gives each file with the last part of its name.
func chipsOpenIn(process string) (map[file]string, error) {
	files := map[file]string{}
	descriptors, err := os.ReadDir(filepath.Join(process, "fd"))
	for _, descriptor := range descriptors {
		path := filepath.Join(process, "fd", descriptor.Name())
		// The name comes first, as a stat of a file on a dead network mount would never return.
		name, unread := os.Readlink(path)
		if name = strings.TrimSuffix(filepath.Base(name), " (deleted)"); unread == nil && namesChip(name) {
			var open file
			if open, unread = identify(path); unread == nil {
				files[open] = name
			}
		}
		if err == nil && !ended(unread) {
			err = unread
		}
	}
	if len(files) > 0 {
		if name, _ := os.ReadFile(filepath.Join(process, "comm")); strings.TrimSpace(string(name)) == WorkerName {
			return nil, nil
		}
	}
	return files, err
}

func namesChip(name string) bool {
	number, found := strings.CutPrefix(strings.TrimPrefix(name, virtualPrefix), devicePrefix)
	_, err := strconv.ParseUint(number, 10, 32)
	return found && err == nil
}

func identify(path string) (file, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return file{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	if stat.Mode&syscall.S_IFMT == syscall.S_IFCHR {
		return file{device: stat.Rdev}, nil
	}
	return file{stat.Dev, stat.Ino}, nil
}
