package core

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// job is a pod with enough chips for a burst. States that were handed out share it, so it is never changed.
type job = pb.BurstMemory_Job

// Kubernetes allows no longer ones.
const maxPodName, maxPodUID = 63 + 1 + 253, 64

// followJobs takes who holds the chips now. A pod that has gone is kept for a while, as it often dies of the
// error that its other chips have yet to report.
func (u *Upgrader) followJobs(usage *pb.Usage, at stamp.Moment) {
	type pod struct{ name, uid string }
	holds := map[pod][]uint32{}
	for _, h := range usage.GetHolders() {
		if h.GetUnit() != "" {
			continue // the error of a chip that has several pods may be any one's
		}
		if p := (pod{words.Clip(h.GetPod(), maxPodName), words.Clip(h.GetUid(), maxPodUID)}); p.name != "" && npu.ChipID(h.GetChip()) <= npu.MaxChipID {
			holds[p] = append(holds[p], h.GetChip())
		}
	}
	others := slices.Clone(u.jobs)
	var running []*job
	for _, p := range slices.SortedFunc(maps.Keys(holds), func(a, b pod) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.uid, b.uid)) }) {
		j := &job{Id: u.jobID(p.name, p.uid), Pod: p.name, Uid: p.uid, Chips: holds[p]}
		// A uid is known only while the API server shows the pod, so it may come and go.
		if i := slices.IndexFunc(others, func(o *job) bool {
			return o.GetPod() == p.name && (p.uid != "" && o.GetUid() == p.uid || o.LeftNanos == nil && (p.uid == "" || o.GetUid() == ""))
		}); i >= 0 {
			j.Id, j.Uid, j.Chips = others[i].GetId(), cmp.Or(p.uid, others[i].GetUid()), append(j.Chips, others[i].GetChips()...)
			others = slices.Delete(others, i, i+1)
		}
		if j.Chips = pick.Ascending(j.Chips); len(j.Chips) >= burstChips {
			running = append(running, j)
		}
	}
	u.jobs = nil
	for _, j := range others {
		if j.LeftNanos == nil {
			j = &job{Id: j.GetId(), Pod: j.GetPod(), Uid: j.GetUid(), Chips: j.GetChips(), LeftNanos: new(int64(at.Elapsed))}
		}
		if at.Elapsed-time.Duration(j.GetLeftNanos()) <= burstMemory {
			u.jobs = append(u.jobs, j)
		}
	}
	u.jobs = append(u.jobs, running...)
	for places := 0; len(u.jobs) > 0; u.jobs, places = u.jobs[1:], 0 {
		for _, j := range u.jobs {
			places += len(j.GetChips())
		}
		if places <= maxJobChips {
			break
		}
	}
}

// jobID tells apart pods of one name. With no uid, each arrival is another pod.
func (u *Upgrader) jobID(name, uid string) uint64 {
	sum := fnv.New64a()
	sum.Write([]byte(name + " " + cmp.Or(uid, u.factID)))
	return sum.Sum64()
}

// jobOf returns the job that an occurrence falls to, or nil. One that has left is preferred to its
// successor only if the chip is a latecomer to its error: a job that fails at each start has a burst each time.
func (u *Upgrader) jobOf(c *chip, code npu.Code, at stamp.Moment) (found *job) {
	for _, j := range u.jobs {
		left := time.Duration(j.GetLeftNanos())
		switch {
		case !slices.Contains(j.GetChips(), c.info.GetId()) || j.LeftNanos != nil && at.Elapsed-left > burstSpan:
			continue
		case j.LeftNanos != nil && at.Elapsed < left:
			return j
		case j.LeftNanos != nil:
			if struck := u.struck(j, code, at); len(struck) > 0 && !slices.Contains(struck, c) {
				return j
			}
		}
		found = j
	}
	return found
}
