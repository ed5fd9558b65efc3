package dra

import (
	"context"
	"errors"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/services/allocator/claims"
)

var errDropped = errors.New("the API server dropped the taints")

func tainted(spec resourceapi.ResourceSliceSpec) bool {
	return slices.ContainsFunc(spec.Devices, func(d resourceapi.Device) bool { return len(d.Taints) > 0 })
}

// stamp gives each chip that is out its taint. One keeps its time for as long as its cause stays, across restarts too.
func (p *publisher) stamp(o claims.Offer) {
	taints := map[uint32]resourceapi.DeviceTaint{}
	for _, s := range o.Chips {
		if s.Out == "" {
			continue
		}
		since := metav1.NewTime(p.Clock.Now().Wall.Truncate(time.Second)) // as the server stores it
		taint := resourceapi.DeviceTaint{Key: taintKey, Value: s.Out, Effect: resourceapi.DeviceTaintEffectNoSchedule, TimeAdded: &since}
		for _, old := range append(p.storedTaints(claims.DeviceName(o.Inventory, s.Chip)), p.taints[s.Chip]) {
			if old.Key == taint.Key && old.Value == taint.Value && old.TimeAdded != nil {
				taint.TimeAdded = old.TimeAdded
			}
		}
		taints[s.Chip] = taint
	}
	p.taints = taints
}

func (p *publisher) storedTaints(device string) (taints []resourceapi.DeviceTaint) {
	for _, slice := range p.have {
		for _, d := range slice.Spec.Devices {
			if d.Name == device {
				taints = append(taints, d.Taints...)
			}
		}
	}
	return taints
}

// probe asks, by a dry run, whether the cluster keeps taints. It must be of a new slice: with the gate
// off, the server still keeps taints in one that has some, and the scheduler pays them no heed.
// With no answer, to leave the chips out is the safe way.
func (p *publisher) probe(ctx context.Context) {
	stored, err := p.api.Create(ctx, &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "npuguard-probe-"},
		Spec: resourceapi.ResourceSliceSpec{
			Driver: claims.Driver, NodeName: &p.Node, Pool: resourceapi.ResourcePool{Name: p.Node, ResourceSliceCount: 1},
			Devices: []resourceapi.Device{{Name: "probe", Taints: []resourceapi.DeviceTaint{{Key: taintKey, Effect: resourceapi.DeviceTaintEffectNoSchedule}}}},
		},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if p.dropped, p.probed = err != nil || !tainted(stored.Spec), err == nil; err != nil {
		p.Log.Debug("cannot tell whether the cluster keeps taints", "cause", err)
	}
}
