package configmap

import (
	"os"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func testDigest(c *cluster) {
	await := func(what string, holds func(*status.Node) bool) {
		c.t.Helper()
		c.pass(what, func() bool {
			object := c.object()
			n, err := status.FromConfigMap(words.Lang{}, c.Name, object.Data, object.Annotations, c.Clock.Now().Wall, c.Clock.Now().Wall)
			return err == nil && holds(n)
		})
	}
	c.start()
	c.isolateByRule(1)
	c.pass("the faults to have been shown", func() bool { return c.state().GetShownEpisode() == 3 })
	c.awaitIsolated(1)
	await("the isolation", func(n *status.Node) bool { return len(n.Out()) == 1 && n.Out()[0].Answer.Code == "80E18005" })

	paused := func(n *status.Node) bool { return len(n.Resets.Pauses) == 1 }
	c.resetter(&pb.ResetterState{Pauses: []*pb.ResetPause{{Who: "ana", SinceMs: 1, Fleet: true}}})
	await("the fleet's pause", paused)
	before := c.view().DeviceInfo.UpdateTime
	c.change(func(object *corev1.ConfigMap) { object.Data[deviceinfo.KeyDigest] = "Ascend910-2" })
	await("an edit to be put right", paused)
	equal(c.t, "the UpdateTime after a write for the digest alone", c.view().DeviceInfo.UpdateTime, before)
	c.wantCommands("")
}

// fileOut returns the chips that are out by the digest in the file.
func (r *rig) fileOut() []status.OutChip {
	var object corev1.ConfigMap
	text, err := os.ReadFile(r.file())
	r.must(err)
	r.must(yaml.Unmarshal(text, &object))
	n, err := status.FromConfigMap(words.Lang{}, r.Name, object.Data, object.Annotations, r.Clock.Now().Wall, r.Clock.Now().Wall)
	r.must(err)
	return n.Out()
}
