package hookrunner

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/configfile"
	"github.com/npuguard/npuguard/internal/pluginlist"
	"github.com/npuguard/npuguard/internal/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// followList reads the plugin file again at each change. A bad one leaves the last good list in force.
func (s *service) followList(ctx context.Context, dir string, lastGood *pb.PluginList) error {
	return configfile.Watch(ctx, dir, func() {
		list, problems := pluginlist.Load(dir, lastGood)
		lastGood = list
		_ = s.sh.Do(ctx, func(*shell.Step) { s.adopt(list, problems) }) // fails only when the service stops
	})
}

// adopt hands the machine a list, and logs what is new about it.
func (s *service) adopt(list *pb.PluginList, problems []*pb.Problem) {
	was := s.machine.State()
	sameProblems := slices.EqualFunc(problems, was.GetProblems(), func(a, b *pb.Problem) bool { return proto.Equal(a, b) })
	if !sameProblems {
		for _, p := range problems {
			s.sh.Log.Warn("problem in the plugin file", "file", p.GetFile(), "line", p.GetLine(), "column", p.GetColumn(), "cause", p.GetMessage())
		}
	}
	sameList := proto.Equal(list, was.GetPlugins())
	if !sameList {
		var names []string
		for _, p := range list.GetPlugins() {
			names = append(names, p.GetName())
		}
		s.sh.Log.Info("plugins for the next reset", "on", names)
	}
	if !sameProblems || !sameList {
		s.machine.SetList(list, problems)
	}
}
