package detector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// take parses a file, which may be missing, and puts it in force unless one of the problems that it returns is an error.
type take func(configfile.Source) []*pb.Problem

// files are those that the detector follows, all under one watch.
type files struct {
	mu     sync.Mutex // held while a file is taken
	byPath map[string]*file
	added  wakeup.Signal
}

type file struct {
	take    take
	last    *configfile.Source // as it was last read
	inForce bool               // some version has been taken since the start
}

// follow has a file taken before it returns, and again at each change. If the file is broken at a start, its
// last good version is taken from the detector's folder. Files are told apart by their base names.
func (s *service) follow(path string, take take) {
	s.files.mu.Lock()
	defer s.files.mu.Unlock()
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	if s.files.byPath[path] == nil {
		s.files.byPath[path] = &file{take: take}
		s.readFile(path)
		s.files.added.Raise()
	}
}

// followConfig is follow for a file of the configuration directory.
func (s *service) followConfig(name string, take take) {
	s.follow(filepath.Join(s.cfg.ConfigDir, name), take)
}

func (s *service) watchFiles(ctx context.Context) error {
	for more := wakeup.Wait(ctx, s.files.added); more; {
		s.files.mu.Lock()
		paths := slices.Sorted(maps.Keys(s.files.byPath))
		s.files.mu.Unlock()
		watching, stop := context.WithCancel(ctx)
		var watch sync.WaitGroup
		watch.Go(func() {
			configfile.WatchPaths(watching, slices.Values(paths), func() {
				s.files.mu.Lock()
				defer s.files.mu.Unlock()
				for _, path := range paths {
					s.readFile(path)
				}
			})
		})
		more = wakeup.Wait(ctx, s.files.added)
		stop()
		watch.Wait()
	}
	return nil
}

func (s *service) readFile(path string) {
	f, src := s.files.byPath[path], configfile.Read(path)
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
