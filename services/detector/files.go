package detector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// take parses a file, which may be missing, and puts it in force unless one of the problems that it returns is an error.
type take func(configfile.Source) []*pb.Problem

// firstRead is how long the first inventory waits for a file. It paces I/O, so it runs on real time.
const firstRead = 2 * time.Second

// file is one that the detector follows. If it is broken at a start, its last good version is
// taken from the detector's folder. Files are told apart by their base names.
type file struct {
	path  string
	read  func(path string) configfile.Source
	take  take
	taken chan struct{} // closed once it has first been read

	// These belong to its watch.
	last    *configfile.Source // as it was last read
	inForce bool               // some version has been taken since the start
}

func newFile(path string, take take) *file {
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	return &file{path: path, read: configfile.Read, take: take, taken: make(chan struct{})}
}

// followConfig has a file of the configuration directory taken now, and again at each change. It is for the start: these share one watch.
func (s *service) followConfig(name string, take take) {
	f := newFile(filepath.Join(s.cfg.ConfigDir, name), take)
	s.files = append(s.files, f)
	s.readFile(f)
}

// followApart gives a file of the host a watch of its own, as its mount may hang. It reports whether the file
// has been read yet. Only the first call for a path waits for that, and not for long.
func (s *service) followApart(ctx context.Context, path string, take take) bool {
	entry, followed := s.network.followed.LoadOrStore(path, newFile(path, take))
	f, _ := entry.(*file)
	if !followed {
		if read := s.cfg.Topology.Read; read != nil {
			f.read = read
		}
		s.sh.Go(func(ctx context.Context) error { return s.watchFiles(ctx, f) })
		wait, cancel := context.WithTimeout(ctx, firstRead)
		defer cancel()
		wakeup.Wait(wait, f.taken)
	}
	select {
	case <-f.taken:
		return true
	default:
		return false
	}
}

func (s *service) watchFiles(ctx context.Context, files ...*file) error {
	configfile.WatchPaths(ctx, slices.Values(pick.Each(files, func(f *file) string { return f.path })), func() {
		for _, f := range files {
			s.readFile(f)
		}
	})
	return nil
}

func (s *service) readFile(f *file) {
	if f.last == nil {
		defer close(f.taken)
	}
	src := f.read(f.path)
	if f.last != nil && bytes.Equal(src.Data, f.last.Data) && fmt.Sprint(src.Err) == fmt.Sprint(f.last.Err) {
		return
	}
	f.last = &src
	spare, problems := s.spare(src.Name), f.take(src)
	if !configfile.HasError(problems) {
		f.inForce = true
		if err := keep(spare, src); err != nil {
			s.sh.Log.Warn("cannot keep a copy of a good file, for a start at which it is broken", "file", src.Name, "cause", err)
		}
	} else if good := configfile.Read(spare); !f.inForce && good.Err == nil {
		good.Name = src.Name
		f.inForce = !configfile.HasError(f.take(good))
	}
	s.setProblems(src.Name, problems)
}

// spare returns the path of a file's last good version.
func (s *service) spare(name string) string {
	return filepath.Join(s.sh.Dir.Service(role.Detector), "last-good-"+name)
}

// keep makes the spare the same as a good file, which may be a missing one.
func keep(spare string, good configfile.Source) error {
	if good.Err != nil {
		if err := os.Remove(spare); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if old := configfile.Read(spare); old.Err == nil && bytes.Equal(old.Data, good.Data) {
		return nil
	}
	return durable.WriteFile(spare, good.Data, 0o600)
}
