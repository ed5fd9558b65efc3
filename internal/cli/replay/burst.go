package replay

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// JobError is the faults of one code that the replay put down to one pod's job, and so did not count.
type JobError struct {
	Time   time.Time    `json:"time"` // of the first
	Pod    string       `json:"pod"`
	Code   string       `json:"code"`
	Chips  []npu.ChipID `json:"chips"`
	Faults uint64       `json:"faults"`
}

type podCode struct {
	pod, uid string
	code     uint64
}

// noteBurst lists at most [MaxDifferences] errors, and counts the faults of all.
func (r *run) noteBurst(b *pb.Burst) {
	key := podCode{b.GetPod(), b.GetUid(), b.GetCode()}
	for _, share := range pick.All(b.GetShares(), func(s *pb.Burst_Share) bool { return !s.GetCounted() }) {
		r.report.PutDown += share.GetCount()
		if r.jobErrors[key] == nil && len(r.jobErrors) < MaxDifferences {
			r.jobErrors[key] = &JobError{Time: r.wall(), Pod: b.GetPod(), Code: npu.Code(b.GetCode()).String()}
			r.report.JobErrors = append(r.report.JobErrors, r.jobErrors[key])
		}
		if e := r.jobErrors[key]; e != nil {
			e.Faults, e.Chips = e.Faults+share.GetCount(), append(e.Chips, npu.ChipID(share.GetChip()))
			e.Chips = pick.Ascending(e.Chips)
		}
	}
}

// shownJobErrors leaves the rest to the JSON.
const shownJobErrors = 10

func printJobErrors(p *term.Printer, r Report) {
	if r.PutDown == 0 {
		return
	}
	p.Linef("Put down to jobs, and not counted: %s", words.Count(r.PutDown, "fault"))
	rows := pick.Each(r.JobErrors[:min(len(r.JobErrors), shownJobErrors)], func(e *JobError) []term.Cell {
		return []term.Cell{term.Dim.Text(term.Local(e.Time)), term.Plain.Textf("%s on %s of pod %s", e.Code, words.Chips(e.Chips), e.Pod)}
	})
	if more := len(r.JobErrors) - len(rows); more > 0 {
		rows = append(rows, []term.Cell{term.Dim.Textf("and %d more; --json lists them", more)})
	}
	p.Table("  ", rows)
	p.Paragraph()
}
