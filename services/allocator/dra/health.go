package dra

import (
	"context"
	"time"

	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const (
	// healthEvery is well within the 30 s after which kubelet calls a device's health unknown.
	healthEvery = 10 * time.Second
	// maxHealthMessage is in bytes. A pod's status takes 1024.
	maxHealthMessage = 512
)

func (f *front) WatchHealthStatus(ctx context.Context, reports chan<- kubeletplugin.DeviceHealthReport) error {
	for ctx.Err() == nil {
		o, changed := f.Books.ClaimOffer()
		due, cancel := f.Clock.WithTimeout(ctx, healthEvery)
		select {
		case reports <- f.healthOf(o):
		case <-ctx.Done():
		}
		select {
		case <-changed:
		case <-due.Done():
		}
		cancel()
	}
	return nil
}

// healthOf covers the chips that have left the slice too, as pods may still have them.
func (f *front) healthOf(o claims.Offer) kubeletplugin.DeviceHealthReport {
	now := f.Clock.Now().Wall
	return kubeletplugin.DeviceHealthReport{Devices: pick.Each(o.Chips, func(s core.Standing) kubeletplugin.DeviceHealth {
		d := kubeletplugin.DeviceHealth{
			PoolName: f.Node, DeviceName: claims.DeviceName(o.Inventory, s.Chip), LastUpdated: now, Message: words.Clip(s.Detail, maxHealthMessage),
		}
		switch s.Soundness {
		case core.Sound:
			d.Health = kubeletplugin.HealthStatusHealthy
		case core.Unsound:
			d.Health = kubeletplugin.HealthStatusUnhealthy
		case core.Unconfirmed:
			d.Health = kubeletplugin.HealthStatusUnknown
		}
		return d
	})}
}
