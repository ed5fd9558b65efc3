package allocator

import (
	"context"
	"slices"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/services/allocator/quota"
	"github.com/npuguard/npuguard/services/allocator/slownode"
)

// This file runs what jobs get beside their chips. None of it bears on readiness: a job can spoil its own folder.

// Bounds on the problems that are saved: how many, and the bytes of each.
const (
	maxJobProblems = 10
	maxJobProblem  = 512
)

// jobs is what the service has for them. A part that is off is nil.
type jobs struct {
	slowNode *slownode.Source
	quotas   *quota.Keeper

	fileProblems, slowNodeProblems, quotaProblems []string // these belong to the loop
}

// serveJobs starts all but the jobs' files, which the [podFeed] has kept since before there was a bus.
func (s *service) serveJobs() {
	if s.cfg.DryRun {
		return
	}
	if s.feed.files != nil {
		s.sh.Go(s.reportJobFiles)
	}
	if s.cfg.SoftShareDir != "" {
		s.jobs.quotas = quota.New(quota.Config{
			ShareDir: s.cfg.SoftShareDir, Root: s.cfg.SoftShareRoot, Clock: s.sh.Clock,
			Report: func(ctx context.Context, problems []string) { s.reportJobs(ctx, &s.jobs.quotaProblems, problems) },
		})
		s.sh.Go(s.jobs.quotas.Run)
	}
	if s.cfg.SlowNode {
		s.jobs.slowNode = slownode.New()
		s.sh.Go(func(ctx context.Context) error {
			s.jobs.slowNode.Follow(ctx, s.cfg.Kube, s.sh.Clock, func(problems []string) { s.reportJobs(ctx, &s.jobs.slowNodeProblems, problems) })
			return nil
		})
	}
}

// reportJobFiles waits for the loop in the keeper's place.
func (s *service) reportJobFiles(ctx context.Context) error {
	for {
		problems, changed := s.feed.fileProblems.get()
		if s.reportJobs(ctx, &s.jobs.fileProblems, problems); !wakeup.Wait(ctx, changed) {
			return nil
		}
	}
}

func (s *service) reportJobs(ctx context.Context, known *[]string, problems []string) {
	// Tell fails only when the service stops.
	_ = s.sh.Tell(ctx, func(*shell.Step) {
		for _, problem := range problems {
			if !slices.Contains(*known, problem) {
				s.sh.Log.Warn("jobs may lack what they need", "cause", problem)
			}
		}
		*known = problems
	})
}

func (j *jobs) problems() []string {
	all := slices.Concat(j.slowNodeProblems, j.fileProblems, j.quotaProblems)
	if shown := maxJobProblems - 1; len(all) > maxJobProblems {
		all = append(all[:shown], words.Save("%d more problems are in the allocator's log", len(all)-shown))
	}
	// An error may name a file of a job's own making.
	return pick.Each(all, func(problem string) string { return words.Clip(problem, maxJobProblem) })
}
