package core

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// SetProblems replaces the problems of one file, and reports whether they differ.
func (t *Tracker) SetProblems(file string, problems []*pb.Problem) bool {
	was := t.problems
	t.problems = append(pick.All(was, func(p *pb.Problem) bool { return p.GetFile() != file }), problems...)
	slices.SortStableFunc(t.problems, func(a, b *pb.Problem) int { return cmp.Compare(a.GetFile(), b.GetFile()) })
	return !pick.Same(was, t.problems)
}

// SetDieProblem takes why the multi-die policy is not as asked, or nil, and reports whether that is news.
func (t *Tracker) SetDieProblem(problem error) bool {
	was := t.dieProblem
	if t.dieProblem = ""; problem != nil {
		t.dieProblem = describe(problem)
	}
	return t.dieProblem != was
}
