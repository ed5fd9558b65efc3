package dra

import (
	"context"
	"errors"
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/utils/ptr"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/core"
)

func (f *front) PrepareResourceClaims(ctx context.Context, all []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	results := map[types.UID]kubeletplugin.PrepareResult{}
	for _, object := range all {
		devices, err := f.prepare(ctx, object)
		if err != nil {
			f.Log.Warn("refused to prepare a claim", "claim", object.Namespace+"/"+object.Name, "cause", err)
			err = fmt.Errorf("npuguard: %w", err)
		}
		results[object.UID] = kubeletplugin.PrepareResult{Devices: devices, Err: err}
	}
	return results, nil
}

func (f *front) prepare(ctx context.Context, object *resourceapi.ResourceClaim) ([]kubeletplugin.Device, error) {
	asked, devices, err := f.read(object)
	if err != nil || len(devices) == 0 {
		return nil, err
	}
	f.filing.RLock()
	defer f.filing.RUnlock()
	booked, again, err := f.Books.Prepare(ctx, asked)
	if err != nil {
		return nil, err
	}
	if err := f.writeFile(ctx, booked); err != nil && again {
		return nil, err
	} else if err != nil {
		// No container has the chips, so the next try must be judged afresh.
		return nil, errors.Join(err, f.Books.Unprepare(context.WithoutCancel(ctx), asked.GetName(), asked.GetUid()))
	}
	f.Log.Info("prepared a claim", "claim", booked.GetName(), "chips", booked.GetChips(), "again", again)
	return devices, nil
}

// read returns this driver's part of a claim's allocation, for the books and for kubelet.
func (f *front) read(object *resourceapi.ResourceClaim) (c *core.ResourceClaim, devices []kubeletplugin.Device, err error) {
	c = &core.ResourceClaim{Name: object.Namespace + "/" + object.Name, Uid: string(object.UID)}
	o, _ := f.Books.ClaimOffer()
	results := ptr.Deref(object.Status.Allocation, resourceapi.AllocationResult{}).Devices.Results
	for _, r := range pick.All(results, func(r resourceapi.DeviceRequestAllocationResult) bool { return r.Driver == claims.Driver }) {
		chip, ok := claims.ChipOf(r.Device)
		switch {
		case !ok || r.Pool != f.Node || r.Device != claims.DeviceName(o.Inventory, chip):
			return nil, nil, fmt.Errorf("%q of the pool %q %w", r.Device, r.Pool, core.ErrNoSuchChip)
		case ptr.Deref(r.AdminAccess, false):
			c.Watched = append(c.Watched, chip)
		default:
			c.Chips = append(c.Chips, chip)
		}
		devices = append(devices, kubeletplugin.Device{
			Requests: []string{r.Request}, PoolName: r.Pool, DeviceName: r.Device, CDIDeviceIDs: []string{cdiKind + "=" + cdiDevice(c.GetUid(), chip)},
		})
	}
	c.Chips, c.Watched = pick.Ascending(c.Chips), pick.Ascending(c.Watched)
	return c, devices, nil
}

func (f *front) UnprepareResourceClaims(ctx context.Context, all []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	f.filing.RLock()
	defer f.filing.RUnlock()
	results := map[types.UID]error{}
	for _, c := range all {
		// The file goes first, so that no container can get a chip that the books call free.
		err := f.removeFiles(string(c.UID))
		if err == nil {
			err = f.Books.Unprepare(ctx, c.Namespace+"/"+c.Name, string(c.UID))
		}
		results[c.UID] = err
	}
	return results, nil
}
