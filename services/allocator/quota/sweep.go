package quota

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/jobdir"
)

// Grace is how long a directory outlives its pod. One that was deleted by force has been killed by then.
const Grace = time.Minute

// SetSharers takes every pod that may have a directory, and whether the list is sure to be whole. It never blocks.
func (k *Keeper) SetSharers(sharers []core.Sharer, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if known != k.known || !slices.Equal(sharers, k.sharers) {
		k.sharers, k.known = sharers, known
		k.changed.Raise()
	}
}

// sort tells the slots that a pod may have mounted from the others.
func (k *Keeper) sort(slots []slot) (claimed, unclaimed []slot) {
	k.mu.Lock()
	sharers, known := k.sharers, k.known
	k.mu.Unlock()
	if !known {
		return slots, nil
	}
	used := make([]bool, len(slots))
	claim := func(matches func(slot) bool) (found bool) {
		for i, s := range slots {
			if matches(s) {
				used[i], found = true, true
			}
		}
		return found
	}
	for _, p := range sharers {
		own := func(s slot) bool { return s.uid != "" && s.uid == p.UID }
		byDevice := func(s slot) bool { return s.uid != "" && p.Holds && s.device == uint32(p.Device) }
		foreign := func(s slot) bool { return s.uid == "" && s.namespace == p.Namespace }
		ours := claim(own)
		// kubelet does not say whom it asks for, so a pod may have got the directory that was made for another.
		if !claim(func(s slot) bool { return own(s) && byDevice(s) }) {
			claim(byDevice)
		}
		// Nothing says which of a job's directories another plugin gave to which pod, and a pod's label can change.
		if !ours && p.Inherited && !claim(func(s slot) bool { return foreign(s) && s.job == p.Job }) {
			claim(foreign)
		}
	}
	for i, s := range slots {
		if used[i] {
			claimed = append(claimed, s)
		} else {
			unclaimed = append(unclaimed, s)
		}
	}
	return claimed, unclaimed
}

// Run sweeps until the context ends, and leaves every file in place. With nothing left to do it sets no timer.
func (k *Keeper) Run(ctx context.Context) error {
	var reported []string
	for ctx.Err() == nil {
		now := k.cfg.Clock.Now()
		wait, problems := k.sweep(now)
		if !slices.Equal(problems, reported) {
			reported = problems
			k.cfg.Report(ctx, problems)
		}
		due, cancel := ctx, func() {}
		if wait > 0 {
			due, cancel = k.cfg.Clock.WithDeadline(ctx, now.Add(wait))
		}
		wakeup.Wait(due, k.changed)
		cancel()
	}
	return nil
}

// sweep removes the slots whose grace is over, and returns when it must run again. It goes by
// the disk, and so finds what ended while we were down.
func (k *Keeper) sweep(now stamp.Stamp) (wait time.Duration, problems []string) {
	k.disk.Lock()
	defer k.disk.Unlock()
	before := k.orphans
	k.orphans = map[slot]stamp.Stamp{}
	jobs, _ := k.cfg.Dirs()
	root, err := jobdir.Open(jobs)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	var slots []slot
	if err == nil {
		defer root.Close()
		slots, err = scan(root)
	}
	if err != nil {
		return Grace, []string{fmt.Sprintf("cannot look for the quotas of pods that have ended in %s: %v", jobsDir, err)}
	}
	_, unclaimed := k.sort(slots)
	for _, s := range unclaimed {
		due, seen := before[s]
		if !seen {
			due = now.Add(Grace)
		}
		left := now.Until(due)
		if left == 0 {
			if err = s.remove(root); err == nil {
				continue
			}
			left, problems = Grace, append(problems, fmt.Sprintf("cannot remove %s/%s, whose pod has ended: %v", jobsDir, s.path(), err))
		}
		if k.orphans[s] = due; wait == 0 || left < wait {
			wait = left
		}
	}
	return wait, problems
}
