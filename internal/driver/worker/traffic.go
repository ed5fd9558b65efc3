package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// counting is the lane of hccn_tool's runs for one chip's counters, so that none keeps a poll from asking about a link.
type counting npu.ChipID

// Traffic gives what the chip has sent and received so far, in packets, or on A5 in flits.
// It gives [driver.ErrUnsupported] only for a chip that has no network: without hccn_tool, traffic is just not known.
func (d *Driver) Traffic(ctx context.Context, id npu.ChipID) (int64, error) {
	if d.config.Kind == Sim {
		return d.sampleValue(ctx, id, call.Traffic)
	}
	chip, found := d.known.Load().chip(id)
	spec := product.Detect(chip.Model, chip.Board, false)
	var total int64
	var err error
	switch {
	case !found:
		return 0, fmt.Errorf("chip %d is not in the inventory", id)
	case !spec.Network:
		return 0, fmt.Errorf("chip %d: %w", id, driver.ErrUnsupported)
	case spec.Product == pb.Product_PRODUCT_A5:
		total, err = d.flits(ctx, id, strconv.Itoa(int(chip.Logic)))
	default:
		if total, err = d.packets(ctx, id); err != nil {
			// The inference cards of these products have no RoCE port, which only the probe tells.
			if _, probe := d.sample(ctx, id, sampledNetwork, call.Network); errors.Is(probe, driver.ErrUnsupported) {
				return 0, probe
			}
		}
	}
	if errors.Is(err, driver.ErrUnsupported) {
		return 0, fmt.Errorf("chip %d: %s: %w", id, d.config.HCCNTool, fs.ErrNotExist)
	}
	return total, err
}

func (d *Driver) packets(ctx context.Context, id npu.ChipID) (int64, error) {
	answer, err := d.runToolIn(ctx, counting(id), id, "-i", strconv.Itoa(int(id)), "-stat", "-g")
	if err != nil {
		return 0, err
	}
	total, found := sumOf(answer, "roce_tx_all_pkt_num", "roce_rx_all_pkt_num")
	if !found {
		return 0, fmt.Errorf("chip %d: hccn_tool gives no count of RoCE packets", id)
	}
	return total, nil
}

func (d *Driver) flits(ctx context.Context, id npu.ChipID, logic string) (total int64, _ error) {
	answer, err := d.runToolIn(ctx, counting(id), id, "-g", "-dev_info", "-i", logic)
	if err != nil {
		return 0, err
	}
	ports, err := portRows(id, answer)
	for _, port := range ports {
		if port.down { // it carries nothing, and may refuse the question
			continue
		}
		answer, err := d.runToolIn(ctx, counting(id), id, "-g", "-stat", "-i", logic, "-u", port.die, "-p", port.number)
		if err != nil {
			return 0, err
		}
		flits, found := sumOf(answer, "tx_busi_flit_num", "rx_busi_flit_num")
		if !found && !port.uboe { // only UB is known to count in flits
			return 0, fmt.Errorf("chip %d: hccn_tool gives no count of flits for die %s, port %s", id, port.die, port.number)
		}
		total += flits
	}
	return total, err
}

// sumOf adds up counters that are given as "name:number", with or without spaces. It finds all of them or none.
// A sum may wrap, which leaves the difference of two sums right.
func sumOf(answer string, names ...string) (total int64, found bool) {
	for line := range strings.Lines(answer) {
		name, text, _ := strings.Cut(line, ":")
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if i := slices.Index(names, strings.TrimSpace(name)); i >= 0 && err == nil {
			total, names = total+int64(n), slices.Delete(names, i, i+1)
		}
	}
	if len(names) > 0 {
		return 0, false
	}
	return total, true
}
