// Package executable runs a plugin that is a file in the hooks directory.
package executable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/npuguard/npuguard/internal/config/pluginlist"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Dir is the absolute path of the hooks directory.
type Dir string

// Names lists all that the directory holds, runnable or not.
func (d Dir) Names() []string {
	entries, _ := os.ReadDir(string(d)) // nothing can be run from one that cannot be read
	return pick.Each(entries, fs.DirEntry.Name)
}

// Paths are the absolute paths that a plugin is told.
type Paths struct {
	State     string // its own directory
	Output    string // its directory for this occasion
	ResetLock string // the file that every reset call holds
}

// Run runs one hook of the named plugin in its output directory, and returns soon after ctx ends at the latest.
// Nothing of the plugin's process group outlives it, and after [AdoptOrphans] nothing that the plugin started.
func (d Dir) Run(ctx context.Context, name string, paths Paths, req *pb.PluginRequest) *pb.PluginResponse {
	cmd, err := d.command(name, req)
	if err != nil {
		return pluginrun.Failure(pb.HookOutcome_HOOK_OUTCOME_UNREACHABLE, "%v", err)
	}
	events := filepath.Join(paths.Output, eventsName)
	_ = os.RemoveAll(events) // left by a hook that a crash cut short
	defer os.RemoveAll(events)
	cmd.Dir, cmd.Env = paths.Output, environment(req, paths, events)

	var output pluginrun.Output
	resp := judge(runGroup(ctx, cmd, &output))
	if occasion.Hooks().Get(req.GetHook()).Repairs && resp.GetOutcome() == pb.HookOutcome_HOOK_OUTCOME_OK {
		resp.Result = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED}
	}
	if resp.Events, err = readEvents(events); err != nil {
		fmt.Fprintf(&output, "[NPUGUARD_EVENTS_FILE: %v]\n", err)
	}
	resp.Output = output.String()
	return resp
}

func (d Dir) command(name string, req *pb.PluginRequest) (*exec.Cmd, error) {
	if err := pluginlist.Runnable(string(d), name); err != nil {
		return nil, err
	}
	// With default values, since chip 0 is a chip.
	request, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(req)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(string(d), name), occasion.HookName(req.GetHook()))
	cmd.Stdin = bytes.NewReader(append(request, '\n'))
	return cmd, nil
}

func judge(err error) *pb.PluginResponse {
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, errStopped):
		return pluginrun.Failure(pb.HookOutcome_HOOK_OUTCOME_TIMED_OUT, "%v", err)
	case err == nil, ran && exit.Exited():
		return pluginrun.Outcome(err)
	case ran:
		return pluginrun.Failure(pb.HookOutcome_HOOK_OUTCOME_CRASHED, "%v", err)
	case errors.Is(err, syscall.ENOEXEC), errors.Is(err, fs.ErrNotExist):
		return pluginrun.Failure(pb.HookOutcome_HOOK_OUTCOME_UNREACHABLE,
			"%v: a script must begin with a #! line that names an installed interpreter, and have Unix line ends", err)
	}
	return pluginrun.Failure(pb.HookOutcome_HOOK_OUTCOME_UNREACHABLE, "%v", err)
}
