package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/config/codebook"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/pluginlist"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/config/webhookbody"
	"github.com/npuguard/npuguard/internal/host/sentinel"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxProblems is how many of a file's are shown. "npuguard validate" has the rest.
const maxProblems = 3

func (e *exam) read(name string) configfile.Source {
	return configfile.Read(filepath.Join(e.ConfigDir, name))
}

func (e *exam) checkPolicy() {
	var table *pb.CodeTable
	if src := e.read(configfile.TableName); src.Missing() {
		e.add("code-table", Failed, "there is no "+filepath.Join(e.ConfigDir, configfile.TableName), policy.ErrNoTable.Error())
	} else {
		var problems []*pb.Problem
		table, problems = policy.CompileTable(src, nil)
		e.judgeFile("code-table", configfile.TableName+" is sound", problems)
	}

	rules, problems := policy.CompileRules(e.read(configfile.RulesName), nil, table)
	e.judgeFile("rules", fmt.Sprintf("frequency rules: %d; duration rules: %d", len(rules.GetFrequency()), len(rules.GetDuration())), problems)

	if book, problems := codebook.Load(filepath.Join(e.ConfigDir, configfile.WordsName), configfile.WordsName); book != nil || problems != nil {
		e.judgeFile("words", configfile.WordsName+" has words for "+words.Count(len(book), "code"), problems)
	}
}

func (e *exam) checkPlugins() {
	plugins, problems := pluginlist.Compile(e.read(configfile.PluginsName), nil)
	problems = append(problems, pluginlist.CheckFiles(plugins, configfile.PluginsName, e.HooksDir)...)
	if pluginlist.FindWebhook(plugins) != nil {
		_, more := webhookbody.Compile(e.read(configfile.WebhookName), "")
		problems = append(problems, more...)
	}
	names := pick.Each(plugins.GetPlugins(), (*pb.PluginList_Plugin).GetName)
	e.judgeFile("plugins", fmt.Sprintf("switched on: %v", names), problems)
}

func (e *exam) judgeFile(name, summary string, problems []*pb.Problem) {
	if len(problems) == 0 {
		e.pass(name, "%s", summary)
		return
	}
	lines := pick.Each(problems[:min(len(problems), maxProblems)], words.Problem)
	status := Warning
	if configfile.HasError(problems) {
		status = Failed
	}
	e.add(name, status, strings.Join(lines, "; "), fmt.Sprintf("correct the file; \"npuguard validate %s\" lists every problem", e.ConfigDir))
}

func (e *exam) checkSentinel() {
	const name = "reboot-sentinel"
	switch err := e.Sentinel.Check(); {
	case err != nil:
		e.add(name, Failed, fmt.Sprintf("%s cannot be kept, as %v", e.Sentinel, err), sentinel.Advice)
	case !e.Sentinel.Volatile():
		e.add(name, Warning, fmt.Sprintf("%s outlives a reboot, and would ask for another until the resetter has started", e.Sentinel), sentinel.Advice)
	default:
		e.pass(name, "%s can be kept", e.Sentinel)
	}
}

func (e *exam) checkStateDir() {
	const name = "state-dir"
	wanted := filepath.Clean(string(e.Driver.StateDir))
	if !e.examines(role.Bus) {
		wanted = filepath.Join(wanted, string(e.Service)) // only the bus writes outside its own folder
	}
	if err := writable(wanted); err != nil {
		e.add(name, Failed, err.Error(), "set --state-dir to a writable directory that outlives restarts")
	} else if err := e.Driver.StateDir.Check(); err != nil {
		e.add(name, Failed, err.Error(), "use the version of npuguard that wrote it, or another --state-dir")
	} else {
		e.pass(name, "%s can be written", wanted)
	}
}

// writable takes it that a directory which is not there yet is made in the nearest one that is.
func writable(dir string) error {
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	if err == nil && !info.IsDir() {
		err = unix.ENOTDIR
	}
	if err == nil {
		err = unix.Access(dir, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	return nil
}
