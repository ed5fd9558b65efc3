package hookrunner

import (
	"context"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/pluginlist"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// listFiles are the absolute paths of the plugin file's directory, and of the executables'.
type listFiles struct{ config, hooks string }

// load gives the list in force, and what is wrong with the file and with the executables that the list names.
func (f listFiles) load(lastGood *pb.PluginList) (*pb.PluginList, []*pb.Problem) {
	list, problems := pluginlist.Load(f.config, lastGood)
	for _, p := range pluginlist.CheckFiles(list, configfile.PluginsName, f.hooks) {
		p.Warning = true // an error would say that the file was refused, and the other plugins do run
		problems = append(problems, p)
	}
	return list, problems
}

// followList loads the list again at each change of the file or of an executable. A bad file leaves the last good list in force.
func (s *service) followList(ctx context.Context, f listFiles, lastGood *pb.PluginList) {
	paths := func(yield func(string) bool) {
		if yield(filepath.Join(f.config, configfile.PluginsName)) {
			list, _ := pluginlist.Load(f.config, lastGood)
			slices.Values(pluginlist.Files(list, f.hooks))(yield)
		}
	}
	configfile.WatchPaths(ctx, paths, func() {
		list, problems := f.load(lastGood)
		lastGood = list
		_ = s.sh.Do(ctx, func(*shell.Step) { s.adopt(list, problems) }) // fails only when the service stops
	})
}

// adopt hands the machine a list, and logs what is new about it.
func (s *service) adopt(list *pb.PluginList, problems []*pb.Problem) {
	s.machine.SetCatalog(s.plugins.catalog())
	was := s.machine.State()
	sameProblems := slices.EqualFunc(problems, was.GetProblems(), func(a, b *pb.Problem) bool { return proto.Equal(a, b) })
	if !sameProblems {
		for _, p := range problems {
			s.sh.Log.Warn("problem in the plugin file", "file", p.GetFile(), "line", p.GetLine(), "column", p.GetColumn(), "cause", p.GetMessage())
		}
	}
	sameList := proto.Equal(list, was.GetPlugins())
	if !sameList {
		s.sh.Log.Info("plugins for the next reset", "on", pick.Each(list.GetPlugins(), (*pb.PluginList_Plugin).GetName))
	}
	if !sameProblems || !sameList {
		s.machine.SetList(list, problems)
	}
}
