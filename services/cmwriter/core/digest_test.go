package core_test

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// digestAlone reports whether a write changed nothing but the digest and its seal.
func digestAlone(before, after *corev1.ConfigMap) bool {
	same := func(a, b map[string]string, but string) bool {
		a, b = maps.Clone(a), maps.Clone(b)
		delete(a, but)
		delete(b, but)
		return maps.Equal(a, b)
	}
	return same(before.Data, after.Data, deviceinfo.KeyDigest) && same(before.Annotations, after.Annotations, deviceinfo.AnnotationDigest)
}

func (p *player) printDigest(written *corev1.ConfigMap) {
	p.print("write the digest alone%s", p.readDigest(written))
}

func (p *player) readDigest(c *corev1.ConfigMap) (text string) {
	n, err := status.FromConfigMap(words.Lang{}, "a", c.Data, c.Annotations, p.now.Wall, p.now.Wall)
	if err != nil {
		return ": " + err.Error()
	}
	for _, row := range n.Out() {
		text += fmt.Sprintf(", %d %s", row.ID, row.State)
	}
	for _, pause := range n.Resets.Pauses {
		text += ", " + pause.By(words.Lang{})
	}
	return text
}

func (p *player) playDigest(what string) {
	switch what {
	case "read":
		p.print("the digest%s", p.readDigest(p.object))
	case "edit":
		p.change(func(c *corev1.ConfigMap) { c.Data[deviceinfo.KeyDigest] = "1:Ascend910-2" })
	case "delete":
		p.change(func(c *corev1.ConfigMap) { delete(c.Data, deviceinfo.KeyDigest) })
	case "left-behind": // by the heartbeat of a writer that keeps what it does not know
		theirs := deviceinfo.RenderWithin(deviceinfo.MaxBytes, p.upgrader.Health(), nil, nil, p.now.Wall.Unix())
		p.change(func(c *corev1.ConfigMap) {
			maps.Copy(c.Data, theirs.Data)
			maps.Copy(c.Annotations, theirs.Annotations)
		})
	case "pause", "resume": // the fleet's, of which no other entry tells
		if p.resetter = (&pb.ResetterState{}); what == "pause" {
			p.resetter.Pauses = []*pb.ResetPause{{Who: "ana", SinceMs: p.now.Wall.UnixMilli(), Fleet: true}}
		}
	default:
		p.t.Fatalf("there is no digest %s", what)
	}
}
