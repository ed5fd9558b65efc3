package explain_test

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTheFleetHasARowForEachChipThatIsOut(t *testing.T) {
	var members []status.Member
	for name, standing := range map[string]status.Standing{"b": status.Current, "a": status.Silent, "well": status.Current} {
		in := input(nil)
		if name != "well" {
			in = faulty(&pb.ResetBlocked{Cause: pb.BlockCause_BLOCK_CAUSE_FLEET_LIMIT}, 4*time.Minute)
		}
		in.Snapshots[role.Upgrader].GetUpgrader().Glossary = &pb.Glossary{Entries: []*pb.Glossary_Entry{
			{Code: 0x8C03A000, Title: "an error\x1b[2J of the memory, which is told of at far too great a length"},
		}}
		in.Snapshots[role.Allocator] = &pb.Snapshot{Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{
			Usage: &pb.Usage{Holders: []*pb.Holder{{Pod: "train/x"}, {Pod: "train/y"}}},
		}}}
		in.Node, in.Hub = name, &status.Link{Standing: standing}
		members = append(members, status.Summarise(build(in)))
	}
	fleet := status.BuildFleet(words.Lang{}, members, nil, nil, time.UnixMilli(nowMs))
	const row = ` +8C03A000 +an error\\x1b\[2J of the memory, [a-z ]+\.\.\. +4m +train/x \+1 +reset by npuguard\n`
	expect(t, `\nNODE +CHIP +STATE +CODE +WORDS +AGE +JOB +NEXT\na +\S+ +unhealthy \(stale\)`+row+`b +\S+ +unhealthy`+row+`\n`,
		func(p *term.Printer) { explain.Fleet(p, fleet, false) })
	expect(t, `great a length .* RestartNPU +not known +- +8C03A000 is active, at RestartNPU; next: it is reset in its turn`,
		func(p *term.Printer) { explain.Fleet(p, fleet, true) })
}
