package switches

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// WithActive adds to the upgrader's verdict what the detector knows now, for when that cannot reach the upgrader.
// It takes no bad news away. The resetter's state tells of the resets that the upgrader may have missed.
func WithActive(upgrader *pb.UpgraderState, resetter *pb.ResetterState, reading *pb.SwitchReading, now stamp.Stamp) *pb.SwitchHealth {
	was := upgrader.GetSwitches()
	if was == nil || reading == nil {
		return was
	}
	j := Restore(upgrader)
	j.catchUp(resetter, now)
	if reading.GetUnread() == "" {
		j.masks = j.masks.after(now)
	}
	counted := pick.All(was.GetFaults(), func(f *pb.JudgedSwitchFault) bool { return f.GetMaskedBy() == "" })
	active := union(pick.Each(counted, (*pb.JudgedSwitchFault).GetFault), reading.GetActive())
	h := assess(&pb.SwitchReading{Active: active, Unread: reading.GetUnread()}, j.table, j.masks.narrowed(active))
	if h.GetUnknown() == "" {
		h.Unknown = was.GetUnknown()
	}
	if h.Since, h.Problems = was.GetSince(), was.GetProblems(); Rank(h.GetLevel()) > Rank(was.GetLevel()) {
		h.Since = h.GetFaults()[0].GetFault().GetStamp() // the same at each call
	}
	return h
}

// catchUp masks the last reset and the one under way. Only the wall clock tells their times.
func (j *Judge) catchUp(resetter *pb.ResetterState, now stamp.Stamp) {
	at := func(ms int64) stamp.Stamp { return now.Add(min(time.UnixMilli(ms).Sub(now.Wall), 0)) }
	start := func(info *pb.Reset) {
		if info != nil && !slices.ContainsFunc(j.masks, func(m *pb.SwitchMask) bool { return m.GetResetId() == info.GetId() }) {
			j.masks = j.masks.started(info.GetId(), info.GetGroup(), at(info.GetStartedMs()), j.reading.GetActive())
		}
	}
	if last := resetter.GetLast(); last != nil {
		if end := at(last.GetFinishedMs()); now.Sub(end) < Grace {
			start(last.GetInfo())
		}
		j.masks = j.masks.finished(last, at(last.GetFinishedMs()))
	}
	start(resetter.GetCurrent())
}
