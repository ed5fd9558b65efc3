package worker

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/npu"
)

// PortUp reports whether the chip's RoCE port has a link. DCMI does not say, so it asks
// the driver's hccn_tool, and gives [driver.ErrUnsupported] if there is none.
func (d *Driver) PortUp(ctx context.Context, id npu.ChipID) (bool, error) {
	if d.config.Kind == Sim {
		up, err := d.value(ctx, call.Port, id)
		return up == 1, err
	}
	answer, err := d.runTool(ctx, id, "-i", strconv.Itoa(int(id)), "-link", "-g")
	if err != nil {
		return false, err
	}
	state := regexp.MustCompile(`(?m)^\s*link status:\s*(UP|DOWN)\s*$`).FindStringSubmatch(answer)
	if state == nil {
		return false, fmt.Errorf("chip %d: hccn_tool gives no link status, but %.80q", id, answer)
	}
	return state[1] == "UP", nil
}

// AllUBoEPortsDown reports whether an A5 chip has lost every UBoE port. It too asks hccn_tool.
func (d *Driver) AllUBoEPortsDown(ctx context.Context, id npu.ChipID) (bool, error) {
	chip, found := d.known.Load().chip(id)
	switch {
	case d.config.Kind != DCMI:
		return false, driver.ErrUnsupported
	case !found:
		return false, fmt.Errorf("chip %d is not in the inventory", id)
	}
	ports, err := d.runTool(ctx, id, "-g", "-dev_info", "-i", strconv.Itoa(int(chip.Logic)))
	if err != nil {
		return false, err
	}
	return allDown(ports)
}

// allDown reads rows of die, port, speed, type, link state and medium. UBoE ports have the type ETH.
func allDown(ports string) (bool, error) {
	const kind, state = 3, 4
	links := map[string]int{}
	for row := range strings.Lines(ports) {
		if cells := strings.Split(strings.Trim(row, "| \t\r\n"), "|"); len(cells) > state && strings.TrimSpace(cells[kind]) == "ETH" {
			links[strings.TrimSpace(cells[state])]++
		}
	}
	if len(links) == 0 {
		return false, errors.New("hccn_tool lists no UBoE port")
	}
	return len(links) == 1 && links["DOWN"] > 0, nil
}
