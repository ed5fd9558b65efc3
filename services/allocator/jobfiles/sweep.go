package jobfiles

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
)

// Grace is how long a folder outlives its last pod. A job that is restarted has its next pod here by then, and a
// pod that was deleted by force has been killed.
const Grace = time.Minute

// orphan is a folder that no pod claims.
type orphan struct {
	due   stamp.Stamp
	stuck string // why its removal failed, if it did
}

// sweep removes the folders whose grace is over. It goes by the disk, and so finds what ended while we were down.
func (k *Keeper) sweep(ctx context.Context, claimed map[folder]bool) (problems []string) {
	now, before := k.cfg.Clock.Now(), k.orphans
	k.orphans, k.unswept = map[folder]*orphan{}, false
	var due []folder
	for _, kind := range kinds() {
		found, err := kind.existing(k.cfg.Dir)
		if err != nil {
			k.unswept = true
			problems = append(problems, fmt.Sprintf("cannot look for the folders of jobs that have ended: %v", err))
		}
		for _, f := range found {
			if _, held := claimed[f]; held {
				continue
			}
			o := before[f]
			if o == nil {
				o = &orphan{due: now.Add(Grace)}
			} else if now.Until(o.due) == 0 {
				o.due, due = now.Add(Grace), append(due, f)
			}
			k.orphans[f] = o
		}
	}
	if len(due) > 0 {
		k.removeUnclaimed(ctx, due)
	}
	for _, o := range k.orphans {
		if o.stuck != "" {
			problems = append(problems, o.stuck)
		}
	}
	return problems
}

// removeUnclaimed asks for the pods afresh, since kubelet may have mounted a folder for one that our watch has yet to show.
func (k *Keeper) removeUnclaimed(ctx context.Context, due []folder) {
	pods, err := k.cfg.Kube.Pods("").List(ctx, k.cfg.OwnPods())
	if err != nil {
		return // they stay for another grace
	}
	listed := map[folder]bool{}
	for _, pod := range pods {
		for _, c := range claimsOf(pod) {
			listed[c.folder] = true
		}
	}
	for _, f := range due {
		claimed, _ := k.claimed() // removing the last one may have taken long
		if _, held := claimed[f]; held || listed[f] {
			continue
		}
		if err := f.remove(k.cfg.Dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			k.orphans[f].stuck = fmt.Sprintf("cannot remove %s, whose job has ended: %v", filepath.Join(k.cfg.Dir, f.parent, f.name()), err)
		} else {
			delete(k.orphans, f)
		}
	}
}

// untilSweep returns a context that ends when the next sweep is due. With nothing left to do it sets no timer.
func (k *Keeper) untilSweep(ctx context.Context) (context.Context, context.CancelFunc) {
	if len(k.orphans) == 0 && !k.unswept {
		return ctx, func() {}
	}
	now, wait := k.cfg.Clock.Now(), Grace
	for _, o := range k.orphans {
		wait = min(wait, now.Until(o.due))
	}
	return k.cfg.Clock.WithDeadline(ctx, now.Add(wait))
}
