package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// toolShare is the part of the query limit that hccn_tool is given, as it is run at each poll of a chip with a port down.
const toolShare = 4

// runTool returns the output of the driver's hccn_tool, or [driver.ErrUnsupported] if there is none.
func (d *Driver) runTool(ctx context.Context, id npu.ChipID, args ...string) (string, error) {
	return d.runToolIn(ctx, id, id, args...)
}

// runToolIn is runTool in a lane, which is any comparable value. A lane has one run at a time, so stuck ones do not pile up.
func (d *Driver) runToolIn(ctx context.Context, lane any, id npu.ChipID, args ...string) (string, error) {
	if _, runs := d.tools.LoadOrStore(lane, true); runs {
		return "", fmt.Errorf("chip %d: an earlier hccn_tool is still running", id)
	}
	ctx, cancel := context.WithTimeout(ctx, d.config.QueryLimit/toolShare)
	defer cancel()
	cmd := exec.CommandContext(ctx, d.config.HCCNTool, args...)
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(dcmi.SearchPath(), ":"))
	var output bytes.Buffer
	cmd.Stdout, cmd.WaitDelay, cmd.SysProcAttr = &output, deathLimit, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A process that is stuck in the driver outlives its kill, and must not keep the caller.
	ended := make(chan error, 1)
	go func() {
		err := cmd.Run()
		if cmd.Process != nil {
			reapGroup(cmd.Process.Pid)
		}
		d.tools.Delete(lane)
		ended <- err
	}()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", driver.ErrUnsupported, err)
	}
	if err != nil {
		return "", fmt.Errorf("chip %d: hccn_tool: %w", id, err)
	}
	return output.String(), nil
}
