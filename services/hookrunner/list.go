package hookrunner

import (
	"context"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/pluginlist"
	"github.com/npuguard/npuguard/internal/config/webhookbody"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// listFiles are the absolute paths of the plugin file's directory, of the executables', and of the webhook's URL if it has one.
type listFiles struct{ config, hooks, urlFile string }

// loaded is what is in force, and what is wrong with the plugin file and with the files of the plugins that it names.
type loaded struct {
	list     *pb.PluginList
	template webhookbody.Template
	problems []*pb.Problem
}

func (f listFiles) load(lastGood loaded) loaded {
	list, problems := pluginlist.Load(f.config, lastGood.list)
	for _, p := range pluginlist.CheckFiles(list, configfile.PluginsName, f.hooks) {
		p.Warning = true // an error would say that the file was refused, and the other plugins do run
		problems = append(problems, p)
	}
	template, more := f.loadWebhook(list, lastGood.template)
	return loaded{list, template, append(problems, more...)}
}

// followList loads the list again at each change of the file or of an executable. A bad file leaves the last good list in force.
func (s *service) followList(ctx context.Context, f listFiles, lastGood loaded) {
	paths := func(yield func(string) bool) {
		if yield(filepath.Join(f.config, configfile.PluginsName)) {
			list, _ := pluginlist.Load(f.config, lastGood.list)
			slices.Values(append(pluginlist.Files(list, f.hooks), f.webhookFiles(list)...))(yield)
		}
	}
	configfile.WatchPaths(ctx, paths, func() {
		now := f.load(lastGood)
		lastGood = now
		_ = s.sh.Do(ctx, func(*shell.Step) { s.adopt(now) }) // fails only when the service stops
	})
}

// adopt hands the machine a list, and logs what is new about it.
func (s *service) adopt(now loaded) {
	list, problems := now.list, now.problems
	s.plugins.template.Store(&now.template)
	s.machine.SetWebhookTemplate(string(now.template))
	s.machine.SetCatalog(s.plugins.catalog())
	was := s.machine.State()
	sameProblems := pick.Same(problems, was.GetProblems())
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
