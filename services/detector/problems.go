package detector

import (
	"context"
	"log/slog"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// setProblems replaces what is said to be wrong with a file, or with the flag that is named in its place.
func (s *service) setProblems(file string, problems []*pb.Problem) {
	var changed bool
	s.track(func(t *core.Tracker) { changed = t.SetProblems(file, problems) })
	if !changed {
		return
	}
	for _, problem := range problems {
		level := slog.LevelError
		if problem.GetWarning() {
			level = slog.LevelWarn
		}
		s.sh.Log.Log(context.Background(), level, "problem in the configuration", "problem", words.Problem(problem))
	}
	s.news.Raise()
}
