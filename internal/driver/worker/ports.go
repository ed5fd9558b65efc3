package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/npu"
)

// toolShare is the part of the query limit that hccn_tool is given, as it is run at each poll of a chip with a port down.
const toolShare = 4

// AllUBoEPortsDown reports whether an A5 chip has lost every UBoE port. DCMI does not say,
// so it asks the driver's hccn_tool, and gives [driver.ErrUnsupported] if there is none.
func (d *Driver) AllUBoEPortsDown(ctx context.Context, id npu.ChipID) (bool, error) {
	chip, found := d.known.Load().chip(id)
	switch {
	case d.config.Kind != DCMI:
		return false, driver.ErrUnsupported
	case !found:
		return false, fmt.Errorf("chip %d is not in the inventory", id)
	case d.toolRuns.Swap(true):
		return false, errors.New("an earlier hccn_tool is still running")
	}
	ctx, cancel := context.WithTimeout(ctx, d.config.QueryLimit/toolShare)
	defer cancel()
	cmd := exec.CommandContext(ctx, d.config.HCCNTool, "-g", "-dev_info", "-i", strconv.Itoa(int(chip.Logic)))
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(dcmi.SearchPath(), ":"))
	var table bytes.Buffer
	cmd.Stdout, cmd.WaitDelay = &table, deathLimit
	// A process that is stuck in the driver outlives its kill, and must not keep the caller.
	ended := make(chan error, 1)
	go func() {
		err := cmd.Run()
		d.toolRuns.Store(false)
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
		return false, fmt.Errorf("chip %d: hccn_tool: %w", id, err)
	}
	return allDown(table.String())
}

// allDown reads rows of die, port, speed, type, link state and medium. UBoE ports have the type ETH.
func allDown(table string) (bool, error) {
	const kind, state = 3, 4
	links := map[string]int{}
	for row := range strings.Lines(table) {
		if cells := strings.Split(strings.Trim(row, "| \t\r\n"), "|"); len(cells) > state && strings.TrimSpace(cells[kind]) == "ETH" {
			links[strings.TrimSpace(cells[state])]++
		}
	}
	if len(links) == 0 {
		return false, errors.New("hccn_tool lists no UBoE port")
	}
	return len(links) == 1 && links["DOWN"] > 0, nil
}
