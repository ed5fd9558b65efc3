package worker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxTemplate is the longest name that the library can give back.
const maxTemplate = 15

var _ driver.Splitter = (*Driver)(nil)

// CreateVNPU implements [driver.Splitter]. It waits for any reset call on the node, and is bounded by its context alone.
func (d *Driver) CreateVNPU(ctx context.Context, id npu.ChipID, template string) (*pb.Vnpu, error) {
	if template == "" || len(template) > maxTemplate || strings.Trim(template, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return nil, fmt.Errorf("%.40q is no template: one has 1 to %d small letters, digits and underscores", template, maxTemplate)
	}
	made, err := d.split(ctx, id, call.Request{Func: call.CreateVNPU, Text: template}, func() error { return nil })
	if err != nil {
		return nil, err
	}
	return &pb.Vnpu{Id: uint32(made.Values[0]), Template: template, Group: uint32(made.Values[1])}, nil
}

// DestroyVNPU implements [driver.Splitter], and waits as [Driver.CreateVNPU] does. It refuses a vNPU that is in use.
func (d *Driver) DestroyVNPU(ctx context.Context, id npu.ChipID, vnpu uint32) error {
	if vnpu >= call.EveryVNPU {
		return fmt.Errorf("%d is not the id of one vNPU", vnpu)
	}
	_, err := d.split(ctx, id, call.Request{Func: call.DestroyVNPU, Arg: int32(vnpu)}, func() error {
		list, err := d.VNPUs(ctx, id)
		if slices.ContainsFunc(list, func(v driver.VNPU) bool { return v.GetId() == vnpu && v.Used }) {
			return fmt.Errorf("chip %d: its vNPU %d is in use", id, vnpu)
		}
		return err
	})
	return err
}

// split makes the call once no reset call runs and allowed agrees. The child's share of the lock then keeps any from beginning.
func (d *Driver) split(ctx context.Context, id npu.ChipID, r call.Request, allowed func() error) (none call.Result, _ error) {
	if d.config.ReadOnly {
		return none, errReadOnly
	}
	if err := WaitResetLockFree(ctx, d.config.StateDir); err != nil {
		return none, err
	}
	if err := allowed(); err != nil {
		return none, err
	}
	return d.onChip(ctx, r.Func, id, func(v *visit, chip product.Chip) (call.Result, error) {
		now := d.probeBy(v.about.at, func(f call.Func, arg int32) (call.Result, error) { return v.send(ctx, f, arg, d.config.QueryLimit) })
		if now.locate(v.c.table.Load().v2); now.err != nil {
			return none, now.err
		} else if now.ID != chip.ID {
			d.known.Store(nil)
			return none, fmt.Errorf("its address now belongs to chip %d: the driver has renumbered the chips", now.ID)
		}
		addressed := v.c.table.Load().request(r.Func, v.about.at, r.Arg)
		addressed.Text = r.Text
		result, err := v.sendRequest(ctx, addressed, 0)
		if err != nil && !refused(err) {
			err = fmt.Errorf("%w: %w", driver.ErrUnanswered, err)
		}
		return result, err
	})
}
