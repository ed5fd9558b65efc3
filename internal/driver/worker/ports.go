package worker

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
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

// Ports reports which ports of an A5 chip are down. It too asks hccn_tool.
func (d *Driver) Ports(ctx context.Context, id npu.ChipID) (ports driver.Ports, _ error) {
	chip, found := d.known.Load().chip(id)
	switch {
	case d.config.Kind != DCMI:
		return ports, driver.ErrUnsupported
	case !found:
		return ports, fmt.Errorf("chip %d is not in the inventory", id)
	}
	logic := strconv.Itoa(int(chip.Logic))
	answer, err := d.runTool(ctx, id, "-g", "-dev_info", "-i", logic)
	if err != nil {
		return ports, err
	}
	rows, uboeUp := portRows(answer), false
	if len(rows) == 0 {
		return ports, fmt.Errorf("chip %d: hccn_tool lists no port", id)
	}
	for _, row := range rows {
		switch {
		case row.uboe:
			ports.UBoEDown, uboeUp = ports.UBoEDown || row.down, uboeUp || !row.down
		case row.down && !ports.UBDown:
			// A port that cannot be shown to be in use does not count, and does not spoil the rest.
			info, _ := d.runTool(ctx, id, "-g", "-port_info", "-i", logic, "-u", row.die, "-p", row.port)
			ports.UBDown = regexp.MustCompile(`port_enable\W+on\b`).MatchString(info)
		}
	}
	ports.AllUBoEDown = ports.UBoEDown && !uboeUp
	return ports, nil
}

type portRow struct {
	die, port  string
	uboe, down bool
}

// portRows reads rows of die, port, speed, type, link state and medium. UBoE ports have the type ETH.
func portRows(answer string) (rows []portRow) {
	for _, cells := range regexp.MustCompile(`(?m)^\s*\| *(\d+) *\| *(\d+) *\|[^|\n]*\| *(ETH|UB) *\| *(\w+)`).FindAllStringSubmatch(answer, -1) {
		rows = append(rows, portRow{cells[1], cells[2], cells[3] == "ETH", cells[4] == "DOWN"})
	}
	return rows
}
