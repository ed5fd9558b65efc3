package status

import (
	"errors"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/digest"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// silentAfter leaves a heartbeat two minutes for a busy API server, and for clocks that differ.
const silentAfter = deviceinfo.Heartbeat + 2*time.Minute

// untold is the cause of a chip that is out, if the digest had no room for its own.
const untold answer.Cause = "untold"

const stoppedWriting words.Msg = "the node has stopped writing its ConfigMap"

// ErrStale means that a node has stopped writing its ConfigMap.
var ErrStale = errors.New(string(stoppedWriting))

// Digest says that a node was read from its ConfigMap. That does not tell which of its services run.
type Digest struct {
	Written time.Time `json:"written"`         // when the node last vouched for it
	Stale   bool      `json:"stale,omitzero"`  // that is too long ago
	Lacks   string    `json:"lacks,omitempty"` // what was left out for lack of room, in words
}

// FromConfigMap describes a node as of now by the digest in its ConfigMap, which it does not trust.
//
// Stored is when the node last wrote it, or any later time, by the clock that now is from.
// With [ErrStale] it also returns the node as it last was, marked. Any other error is one of package digest, and comes with no node.
// Each reads well after the node's name and a colon.
func FromConfigMap(l words.Lang, node string, data, annotations map[string]string, stored, now time.Time) (*Node, error) {
	d, updateTime, err := digest.Read(deviceinfo.Object{Data: data, Annotations: annotations})
	if err != nil {
		return nil, err
	}
	// UpdateTime never goes back, so it stays in the future once the node's clock has been there.
	from := &Digest{Written: stamp.Millis(min(updateTime, stored.Unix()) * 1000), Lacks: lacks(l, d.GetLoss())}
	in := digestInput(node, d, now)
	if from.Stale = now.Sub(from.Written) > silentAfter; from.Stale {
		in.stale, err = ErrStale.Error(), ErrStale
	}
	in.digest, in.Lang = from, l
	n := Build(in, now)
	n.Services, n.Policy.Hash, n.Policy.Plugins = []Service{}, d.GetPolicyHash(), append([]string{}, d.GetPlugins()...)
	n.Policy.Codes, n.Policy.FrequencyRules, n.Policy.DurationRules = int(d.GetCodes()), int(d.GetFrequencyRules()), int(d.GetDurationRules())
	for _, id := range d.GetBare() {
		if c := n.Chip(chipID(id)); c != nil {
			c.withoutCause(l)
		}
	}
	return &n, err
}

// digestInput has each service answer that has a word in the digest.
func digestInput(node string, d *pb.Digest, now time.Time) Input {
	for _, drain := range d.GetResetter().GetDrains() {
		if lapses := drain.GetHoldLapses(); lapses != nil && lapses.GetWallNanos() == 0 {
			drain.HoldLapses = stamp.Stamp{Boot: "the node's", Wall: now.Add(silentAfter)}.Proto()
		}
	}
	in := Input{Node: node, Answers: map[role.Role]*pb.StatusResponse{}, Snapshots: map[role.Role]*pb.Snapshot{
		role.Detector: {Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{Inventory: d.GetUpgrader().GetHealth().GetInventory()}}},
		role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: d.GetUpgrader()}},
		role.Resetter: {Body: &pb.Snapshot_Resetter{Resetter: d.GetResetter()}},
		role.Cmwriter: {Body: &pb.Snapshot_Cmwriter{Cmwriter: &pb.CmwriterState{DryRun: d.GetDryRun(), Doubts: d.GetDoubts()}}},
	}}
	if d.GetAllocator() != nil {
		in.Snapshots[role.Allocator] = &pb.Snapshot{Body: &pb.Snapshot_Allocator{Allocator: d.GetAllocator()}}
	}
	for r := range in.Snapshots {
		in.Answers[r] = &pb.StatusResponse{}
	}
	for _, doubt := range d.GetDoubts() {
		if slices.Contains([]pb.WithholdCause{
			pb.WithholdCause_WITHHOLD_CAUSE_DETECTOR, pb.WithholdCause_WITHHOLD_CAUSE_UPGRADER, pb.WithholdCause_WITHHOLD_CAUSE_BUS, pb.WithholdCause_WITHHOLD_CAUSE_DISK,
		}, doubt.GetCause()) {
			in.stale = doubt.GetDetail()
		}
	}
	return in
}

func lacks(l words.Lang, loss pb.Digest_Loss) string {
	switch loss {
	case pb.Digest_LOSS_UNSPECIFIED:
		return ""
	case pb.Digest_LOSS_HISTORY:
		return l.T("the chips' past, and the ends of long lists")
	case pb.Digest_LOSS_EVIDENCE:
		return l.T("all but one fault, one cause and one pod of each chip")
	case pb.Digest_LOSS_CAUSES:
	}
	return l.T("the causes and the pods of some chips")
}

// withoutCause takes back what was worked out from a state alone.
func (c *Chip) withoutCause(l words.Lang) {
	leftOut := l.T(digest.LeftOut)
	c.Next, c.Repair, c.Tokens, c.IsolationID = answer.Next{}, nil, nil, ""
	if c.Blind != "" {
		c.Blind = leftOut
	}
	switch c.State {
	case Healthy:
	case Blind:
		c.Answer.Text = leftOut
	case Degraded:
		c.Answer = answer.Answer{Cause: answer.Degraded, Text: leftOut}
	case Resetting, Checking, Isolated, Absent, Unhealthy, InMaintenance, Withheld, Held, Draining, Unknown:
		c.Answer = answer.Answer{Cause: untold, Out: true, Text: leftOut, Wait: l.T("ask the node itself")}
	}
}
