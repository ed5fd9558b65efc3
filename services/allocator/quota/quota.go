// Package quota keeps the files from which vCANN-RT, in a container, learns how much of a shared chip it may use.
// It saves no state: the disk says which pod has which directory.
package quota

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/jobdir"
)

const (
	// jobsDir is the host's directory that holds a folder for each job.
	jobsDir = "/etc/enpu"
	// Where vCANN-RT looks, in a container.
	configMount = "/etc/enpu/vcann-rt/"
	sharedMount = "/dev/shm"
)

// Config is what a [Keeper] works with.
type Config struct {
	ShareDir string // the host's directory for the chips' files
	Root     string // under which the host's directories are seen
	Clock    *clock.Clock
	// Report is given all that is wrong, whenever that changes.
	Report func(context.Context, []string)
}

// Dirs returns where the two directories that are written to are seen.
func (c Config) Dirs() (jobs, chips string) {
	return filepath.Join(c.Root, jobsDir), filepath.Join(c.Root, c.ShareDir)
}

// Keeper makes the files for new pods, and removes those of pods that have gone.
type Keeper struct {
	cfg     Config
	changed wakeup.Signal

	mu      sync.Mutex // never held while the disk is used
	sharers []core.Sharer
	known   bool

	disk    sync.Mutex
	orphans map[slot]stamp.Stamp // when each slot that nobody claims may go
}

// New returns a keeper that removes nothing until it runs and knows the pods.
func New(cfg Config) *Keeper { return &Keeper{cfg: cfg, changed: wakeup.New()} }

// Give writes a pod's files, and returns its mounts by the host's paths. If it fails it leaves nothing of the pod's.
// The pod must be among the sharers already.
func (k *Keeper) Give(to core.Sharer, chip *pb.Chip, q *pb.AllocatorMemory_Quota) ([]access.Mount, error) {
	die := chip.GetPart().GetDieId()
	if !regexp.MustCompile(`^[0-9A-F]{8}(-[0-9A-F]{8}){4}$`).MatchString(die) {
		return nil, fmt.Errorf("the driver has not told the die id of %s, by which its pods find each other", chip.GetName())
	}
	if !jobdir.Valid(to.Namespace, q.GetJob()) {
		return nil, fmt.Errorf("%.64q in %.64q is no job's name", q.GetJob(), to.Namespace)
	}
	k.disk.Lock()
	defer k.disk.Unlock()
	jobs, chips := k.cfg.Dirs()
	root, err := open(jobs)
	if err != nil {
		return nil, fmt.Errorf("write its quotas in %s: %w", jobsDir, err)
	}
	defer root.Close()
	s := slot{namespace: to.Namespace, job: q.GetJob(), chip: chip.GetId(), owner: owner{to.UID, uint32(to.Device)}}
	if s.number, err = k.freeNumber(root, s.chip); err == nil {
		err = s.write(root, config(s, die, q))
	}
	if err != nil {
		return nil, fmt.Errorf("write its quotas in %s: %w", jobsDir, err)
	}
	number := strconv.Itoa(int(s.chip))
	if err := makeShared(chips, number, die); err != nil {
		_ = s.remove(root) // or else the sweep does
		return nil, fmt.Errorf("make the chip's file in %s: %w", k.cfg.ShareDir, err)
	}
	k.changed.Raise()
	return []access.Mount{
		{HostPath: path.Join(k.cfg.ShareDir, number, die), ContainerPath: path.Join(sharedMount, die)},
		{HostPath: path.Join(jobsDir, s.path()), ContainerPath: configMount, ReadOnly: true},
	}, nil
}

func config(s slot, die string, q *pb.AllocatorMemory_Quota) string {
	return fmt.Sprintf("physical-npu-id=%d\nvirtual-npu-id=%d\naicore-quota=%d\nmemory-quota=%d\nshm-id=%s\nscheduling-policy=%d",
		s.chip, s.number, q.GetCores(), q.GetMemoryMib(), die, slices.Index(policies(), q.GetPolicy())+1)
}

// freeNumber returns the lowest that no job has for the chip. If all are taken, a slot whose pod has gone loses its grace.
func (k *Keeper) freeNumber(root *os.Root, chip uint32) (uint32, error) {
	slots, err := scan(root)
	if err != nil {
		return 0, err
	}
	free := func(among []slot) (uint32, bool) {
		for n := range uint32(maxNumbers) {
			if !slices.ContainsFunc(among, func(s slot) bool { return s.chip == chip && s.number == n }) {
				return n, true
			}
		}
		return 0, false
	}
	if n, found := free(slots); found {
		return n, nil
	}
	claimed, unclaimed := k.sort(slots)
	n, found := free(claimed)
	if !found {
		return 0, fmt.Errorf("all %d numbers of the chip are taken", maxNumbers)
	}
	for _, s := range unclaimed {
		if s.chip == chip && s.number == n {
			if err := s.remove(root); err != nil {
				return 0, err
			}
		}
	}
	return n, nil
}
