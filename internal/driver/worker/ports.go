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
	rows, err := portRows(id, answer)
	if err != nil {
		return ports, err
	}
	uboeUp := false
	for _, row := range rows {
		switch {
		case row.uboe:
			ports.UBoEDown, uboeUp = ports.UBoEDown || row.down, uboeUp || !row.down
		case row.down && !ports.UBDown:
			// A port that cannot be asked counts, as that begins no fault, and leaving it out would end one.
			info, err := d.runTool(ctx, id, "-g", "-port_info", "-i", logic, "-u", row.die, "-p", row.number)
			ports.UBDown = err != nil || regexp.MustCompile(`port_enable\W+on\b`).MatchString(info)
		}
	}
	ports.AllUBoEDown = ports.UBoEDown && !uboeUp
	return ports, nil
}

// portRow is one port of an A5 chip.
type portRow struct {
	die, number string
	uboe, down  bool
}

// portRows reads the table of "hccn_tool -g -dev_info".
func portRows(id npu.ChipID, table string) (ports []portRow, _ error) {
	// A row has die, port, speed, type, link state and medium. UBoE ports have the type ETH.
	for _, row := range regexp.MustCompile(`(?m)^\s*\| *(\d+) *\| *(\d+) *\|[^|\n]*\| *(ETH|UB) *\| *(\w+)`).FindAllStringSubmatch(table, -1) {
		ports = append(ports, portRow{die: row[1], number: row[2], uboe: row[3] == "ETH", down: row[4] == "DOWN"})
	}
	if len(ports) == 0 {
		return nil, fmt.Errorf("chip %d: hccn_tool lists no port", id)
	}
	return ports, nil
}
