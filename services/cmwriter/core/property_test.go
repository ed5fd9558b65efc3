package core_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/digest"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// audit keeps what people have asked for, apart from anything that the machine remembers.
type audit struct {
	*world
	unobeyed map[handEdit]int // edits, less the orders that came of them
	edited   map[uint32]bool  // since the list was last written
	mustStay map[uint32]bool  // chips that were isolated, and that nobody has let go since
	mustEnd  map[string]bool  // isolations whose chips were deleted from the list

	lastWrite time.Duration
}

type handEdit struct {
	chip   uint32
	listed bool
}

// TestNoIsolationIsLostAndNoEditObeyedTwice races people against kills, conflicts and outages. It then mends everything.
func TestNoIsolationIsLostAndNoEditObeyedTwice(t *testing.T) {
	scenario.Random(t, 200, func(t *rapid.T) {
		a := &audit{world: newWorld(t), unobeyed: map[handEdit]int{}, edited: map[uint32]bool{}, mustStay: map[uint32]bool{}, mustEnd: map[string]bool{}}
		a.say = func(format string, args ...any) { t.Logf("%v "+format, append([]any{a.at}, args...)...) }
		a.ordered, a.wrote, a.sent, a.lastWrite = a.checkOrder, a.checkWrite, func(*corev1.Event) {}, -time.Second
		a.cfg.Writer = pick(t, "writer", deviceinfo.WriterNode, deviceinfo.WriterCluster)
		a.latency = pick(t, "latency", 0, 50*time.Millisecond, 300*time.Millisecond)
		a.start()
		a.runUntil(5 * time.Second)
		for range rapid.IntRange(10, 60).Draw(t, "events") {
			a.disturb(t)
			a.react()
			a.runUntil(a.at + pick(t, "then", 0, 30*time.Millisecond, 200*time.Millisecond, time.Second, 4*time.Second))
		}
		a.mend()
		a.react()
		a.runUntil(a.at + time.Minute)
		a.checkRest()
	})
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func (a *audit) disturb(t *rapid.T) {
	chip := pick[uint32](t, "chip", 0, 1, 2)
	switch pick(t, "event", "edit", "edit", "edit", "isolate", "release", "blip", "touch", "kill", "start", "trap", "unsaved", "api", "upgrader", "mend", "wipe") {
	case "edit":
		a.toggle(chip)
	case "isolate":
		// A deletion that is under way ends the isolation which this one joins.
		a.command(chip, true)
		a.mustStay[chip] = a.mustStay[chip] || !a.edited[chip]
	case "release":
		a.command(chip, false)
		a.mustStay[chip] = false
	case "blip":
		a.fault(chip, severe, pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_RECOVER)
	case "touch":
		a.touch()
		a.change(func(c *corev1.ConfigMap) { c.Data[deviceinfo.KeyDigest] += "x" })
	case "kill":
		a.kill()
	case "start":
		a.start()
	case "trap":
		a.trap = trap(pick(t, "before", "order", "write"))
	case "unsaved":
		a.losesSave = true
		a.fault(chip, severe, pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_RECOVER)
		if a.react(); a.machine == nil {
			a.runUntil(a.at + pick(t, "down", 0, 100*time.Millisecond))
			a.start()
		}
	case "api":
		a.setAPI(pick(t, "api", "up", "down", "read-only", "loses-answers", "stuck-watch"))
	case "upgrader":
		a.upgraderDown = !a.upgraderDown
	case "mend":
		a.mend()
	case "wipe":
		a.kill()
		a.runUntil(a.at + time.Second)
		a.wipe()
		a.forgetAllButTheList()
	}
}

func (a *audit) mend() {
	a.setAPI("up")
	if a.trap, a.losesSave, a.upgraderDown = nil, false, false; a.machine == nil {
		a.start()
	}
	if a.stuck {
		a.watch()
	}
}

func (a *audit) toggle(chip uint32) {
	add := !slices.Contains(a.list(), name(chip))
	written, _ := content(a.object).Isolations()
	if id := written[name(chip)]; id != "" {
		a.mustEnd[id] = !add
	}
	// Two edits that nobody saw apart are none.
	a.mustStay[chip] = add && !a.edited[chip]
	a.unobeyed[handEdit{chip, add}]++
	a.edited[chip] = true
	a.edit(name(chip), add)
}

// forgetAllButTheList expects no more than the ConfigMap tells. An edit that it still shows is news to an empty disk.
func (a *audit) forgetAllButTheList() {
	written, _ := content(a.object).Isolations()
	clear(a.unobeyed)
	for id := range a.mustEnd {
		a.mustEnd[id] = false
	}
	for chip := range uint32(chipCount) {
		listed, id := slices.Contains(a.list(), name(chip)), written[name(chip)]
		if a.mustStay[chip] = listed; listed != (id != "") {
			a.unobeyed[handEdit{chip, listed}], a.mustEnd[id] = 1, id != ""
		}
	}
}

func (a *audit) checkOrder(f *pb.Fact) {
	a.say("order %v", f.GetBody())
	if c := f.GetCommand(); c != nil {
		e := handEdit{max(c.GetIsolate().GetChip(), c.GetRelease().GetChip()), c.GetIsolate() != nil}
		if a.unobeyed[e]--; a.unobeyed[e] < 0 {
			a.t.Fatalf("no edit is left that asks for %v", c)
		}
		if !e.listed && c.GetRelease().GetIsolationId() == "" {
			a.t.Fatalf("%v would end any isolation", c)
		}
	}
}

func (a *audit) checkWrite(before, after *corev1.ConfigMap) {
	a.say("write %v", after.Annotations)
	if _, _, err := digest.Read(content(after)); err != nil {
		a.t.Fatalf("a write has no digest: %v", err)
	}
	if digestAlone(before, after) {
		return
	}
	if content(after).UpdateTime() <= content(before).UpdateTime() || after.Data["Other"] != before.Data["Other"] {
		a.t.Fatalf("%v was followed by %v", before, after)
	}
	if a.at-a.lastWrite < time.Second {
		a.t.Fatalf("writes at %v and at %v", a.lastWrite, a.at)
	}
	if a.lastWrite = a.at; content(after).Written() != content(before).Written() {
		clear(a.edited)
	}
}

func (a *audit) checkRest() {
	var isolated []string
	for chip := range uint32(chipCount) {
		id := a.isolation(chip)
		if id != "" {
			isolated = append(isolated, name(chip))
		}
		if a.mustStay[chip] && id == "" {
			a.t.Fatalf("chip %d has lost its isolation", chip)
		}
		if a.mustEnd[id] {
			a.t.Fatalf("the deletion of chip %d was lost", chip)
		}
	}
	var shown []string
	for _, c := range must(status.FromConfigMap(words.Lang{}, "a", a.object.Data, a.object.Annotations, a.now.Wall, a.now.Wall)).Out() {
		shown = append(shown, c.Name)
	}
	if !slices.Equal(shown, isolated) {
		a.t.Fatalf("%v are isolated, but the digest has %v", isolated, shown)
	}
	if v := view(a.object); len(a.waits) > 0 || !slices.Equal(v.Isolated, isolated) || !slices.Equal(v.Unhealthy, isolated) {
		a.t.Fatalf("%v are isolated, but it lists %v, calls %v unhealthy, and waits for %q", isolated, v.Isolated, v.Unhealthy, a.waits)
	}
}
