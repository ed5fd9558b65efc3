// Package validate checks configuration files as the services would read them, and prints the rules in effect.
package validate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/config/codebook"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/devicenames"
	"github.com/npuguard/npuguard/internal/config/hangconfig"
	"github.com/npuguard/npuguard/internal/config/pluginlist"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/config/switchtable"
	"github.com/npuguard/npuguard/internal/config/topofiles"
	"github.com/npuguard/npuguard/internal/config/webhookbody"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/topology"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Result is what one argument holds. A part is nil if it is not there, or was refused.
type Result struct {
	path     string
	hooksDir string // as given; empty for the one beside the plugin file
	table    *pb.CodeTable
	switches *pb.SwitchTable
	rules    *pb.Rules
	plugins  *pb.PluginList
	names    []product.Custom
	words    codebook.Book
	nics     topology.NICMap
	hang     *hang.Settings
	problems []*pb.Problem

	rulesFile configfile.Source
}

// Failed reports whether any problem is an error.
func (v Result) Failed() bool { return configfile.HasError(v.problems) }

// Argument checks a directory, a file, or with "-" standard input.
func Argument(ctx context.Context, arg, hooksDir string, stdin io.Reader) Result {
	v := Result{path: arg, hooksDir: hooksDir}
	if arg == "-" {
		v.path = "stdin"
		in := wakeup.Reader(ctx, stdin)
		defer in.Close()
		data, err := configfile.ReadAll(in)
		v.readFile(configfile.Source{Name: v.path, Data: data, Err: err})
	} else if info, err := os.Stat(arg); err == nil && info.IsDir() {
		v.readDirectory()
	} else if err == nil && filepath.Base(arg) == configfile.WordsName {
		v.readWords(arg)
	} else {
		v.readFile(readAt(arg))
	}
	return v
}

// readAt reads a file whose problems are to carry its whole path, for an editor to jump to.
func readAt(path string) configfile.Source {
	src := configfile.Read(path)
	src.Name = path
	return src
}

func (v *Result) refuse(file, format string, args ...any) {
	v.problems = append(v.problems, &pb.Problem{File: file, Message: fmt.Sprintf(format, args...)})
}

// readWords takes the file as a stream, since it is too large to hold.
func (v *Result) readWords(path string) {
	var problems []*pb.Problem
	if v.words, problems = codebook.Load(path, path); v.words == nil && problems == nil {
		v.findMisnamed(configfile.WordsName)
	}
	v.problems = append(v.problems, problems...)
}

func (v *Result) readDirectory() {
	for _, name := range configfile.Names() {
		if name == configfile.WordsName {
			v.readWords(filepath.Join(v.path, name))
			continue
		}
		src := readAt(filepath.Join(v.path, name))
		if src.Missing() {
			v.findMisnamed(name)
		}
		if src.Missing() && name == configfile.TableName {
			v.refuse(src.Name, "%v", policy.ErrNoTable)
			continue
		}
		v.compile(name, src)
	}
}

// findMisnamed points out a file that was probably meant to be the missing one.
func (v *Result) findMisnamed(missing string) {
	// If the directory cannot be listed, there is just no hint.
	entries, _ := os.ReadDir(v.path)
	for _, entry := range entries {
		// Notepad adds its own extension.
		if _, near := configfile.Suggest(strings.TrimSuffix(entry.Name(), ".txt"), []string{missing}); near && entry.Name() != missing {
			v.problems = append(v.problems, &pb.Problem{
				File: filepath.Join(v.path, entry.Name()), Warning: true, Message: "this file is not read: did you mean to call it " + missing + "?",
			})
			return
		}
	}
}

func (v *Result) readFile(src configfile.Source) {
	if errors.Is(src.Err, configfile.ErrNotRegular) {
		v.refuse(src.Name, `%v: to check a stream, send it to standard input and name "-"`, src.Err)
		return
	}
	if src.Err != nil {
		v.refuse(src.Name, "cannot be read: %v", src.Err)
		return
	}
	// A service goes by the name alone, so under one of those names the content has no say.
	if name := filepath.Base(src.Name); slices.Contains(configfile.Names(), name) || name == topofiles.NICMapName {
		v.compile(name, src)
		return
	}
	if text, err := configfile.Decode(src.Data); err != nil {
		v.refuse(src.Name, "cannot be read: %v", err)
	} else if regexp.MustCompile(`(?m)\bkind["']?\s*:\s*["']?ConfigMap\b|^apiVersion:`).Match(text) {
		v.readConfigMaps(src)
	} else if name, ok := guessName(text); ok {
		v.compile(name, src)
	} else {
		v.refuse(src.Name, "this is not a ConfigMap, and has no field of %s", strings.Join(configfile.Names(), " or "))
	}
}

// guessName tells which of the files a text is by the first field that it knows.
func guessName(text []byte) (name string, ok bool) {
	switch string(bytes.Join(bytes.Fields(text), nil)) {
	case "[]":
		return configfile.PluginsName, true
	case "{}":
		return configfile.RulesName, true
	}
	first := len(text)
	// Loose on purpose: a file with a mistake in it must still reach the reader that can name the mistake.
	for candidate, field := range map[string]string{
		configfile.TableName:   `Codes`,
		configfile.RulesName:   `Fault.?(Frequency|Duration|Handling)|Grace.?Tolerance|ReleaseTimeWindow`,
		configfile.HangName:    `Hang.?Detection`,
		configfile.PluginsName: `plugin.?Name`,
		configfile.NamesName:   `Resource.?Type|Device.?Public\w*`,
		configfile.WordsName:   `knowledge.?repository`,
		topofiles.NICMapName:   `npu.?Nics|nic.?Names`,
	} {
		if at := regexp.MustCompile(`(?i)(` + field + `)\W*:`).FindIndex(text); at != nil && at[0] < first {
			name, first = candidate, at[0]
		}
	}
	// The two tables share names of fields, so their codes tell them apart.
	if name == configfile.TableName && regexp.MustCompile(`(?i)"\s*\[\s*0x\w+\s*,|"(Separate|Reset)FaultCodes"`).Match(text) {
		return configfile.SwitchName, true
	}
	if name == "" && bytes.Contains(text, []byte("{{")) {
		return configfile.WebhookName, true
	}
	return name, name != ""
}

func (v *Result) readConfigMaps(manifest configfile.Source) {
	files, problems := configfile.FromConfigMaps(manifest)
	v.problems = problems
	for _, name := range configfile.Names() {
		src, ok := files[name]
		if !ok {
			continue
		}
		known := len(v.problems)
		v.compile(name, src)
		for _, p := range v.problems[known:] {
			// With no line, only the key tells which of the files is meant.
			if p.Line == 0 {
				p.File = manifest.Name + "[" + name + "]"
			}
		}
	}
	// The Ascend Device Plugin falls back on a copy in its image, so many such ConfigMaps have none.
	if _, ok := files[configfile.TableName]; !ok && v.rules != nil {
		v.problems = append(v.problems, &pb.Problem{
			File: manifest.Name, Warning: true,
			Message: "there is no key " + configfile.TableName + ": npuguard has no table built in, so it must get one from elsewhere",
		})
	}
}

// tableBeside gives the table in the directory of a file that is checked alone, or nil. Its problems are not that file's.
func (v *Result) tableBeside() *pb.CodeTable {
	if info, err := os.Stat(v.path); err != nil || info.IsDir() {
		return nil
	}
	table, _ := policy.CompileTable(configfile.Read(filepath.Join(filepath.Dir(v.path), configfile.TableName)), nil)
	return table
}

// compile reads src as the file of that name, as a service would at its first start.
func (v *Result) compile(name string, src configfile.Source) {
	var problems []*pb.Problem
	src.Thorough = true
	switch name {
	case configfile.TableName:
		v.table, problems = policy.CompileTable(src, nil)
	case configfile.RulesName:
		v.rulesFile = src
		v.rules, problems = policy.CompileRules(src, nil, cmp.Or(v.table, v.tableBeside()))
	case configfile.WordsName:
		v.words, problems = codebook.Read(src.Name, bytes.NewReader(src.Data))
	case configfile.SwitchName:
		if !src.Missing() { // only an A3 node needs it
			v.switches, problems = switchtable.Compile(src, nil)
		}
	case topofiles.NICMapName:
		v.nics, problems = topofiles.NICMap(src)
	case configfile.HangName:
		var settings hang.Settings
		if settings, problems = hangconfig.Compile(src); !src.Missing() && !configfile.HasError(problems) {
			v.hang = &settings
		}
	case configfile.NamesName:
		v.names, problems = devicenames.Compile(src)
	case configfile.WebhookName:
		_, problems = webhookbody.Compile(src, "")
	case configfile.PluginsName:
		if v.plugins, problems = pluginlist.Compile(src, nil); configfile.HasError(problems) {
			v.plugins = nil
		}
		// Of a stream or a manifest, nothing says where the executables are.
		if filepath.Base(src.Name) == name || v.hooksDir != "" {
			problems = append(problems, pluginlist.CheckFiles(v.plugins, src.Name, cmp.Or(v.hooksDir, filepath.Join(filepath.Dir(src.Name), "hooks")))...)
		}
	}
	v.problems = append(v.problems, problems...)
}
