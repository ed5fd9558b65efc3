package answer_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/digest"
	"github.com/npuguard/npuguard/internal/model/policyhash"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// TestTheConfigMapTellsWhatTheNodeDoes holds a new digest to every word of `why`. One that is written
// again only when the cmwriter would must still have each chip's row, at any later time.
func TestTheConfigMapTellsWhatTheNodeDoes(t *testing.T) {
	ownCommands := regexp.MustCompile(`kubectl (npuguard \w+) n\b|  # on n`)
	scenario.Random(t, 30, func(t *rapid.T) {
		start := stamp.Stamp{Boot: "boot", Uptime: time.Hour, Wall: time.Unix(1_800_000_000, 0)}
		w := newWorld(start, rapid.Bool().Draw(t, "resets"), rapid.Bool().Draw(t, "cards fail together"))
		w.neverBoot = rapid.Bool().Draw(t, "chips never boot")
		kept := w.configMap(w.now.Wall.Unix())
		for range rapid.IntRange(3, 14).Draw(t, "events") {
			w.disturb(t)
			w.settle()
			for range 1 + one(t, "ticks", 0, 0, 1, 3, 7) {
				at := kept.UpdateTime()
				if !maps.Equal(w.lists(at).Data, without(kept.Data, deviceinfo.KeyDigest)) || !w.digest().ShownBy(kept, at) || w.now.Wall.Sub(time.Unix(at, 0)) >= deviceinfo.Heartbeat {
					kept = w.configMap(w.now.Wall.Unix())
				}
				if diff := cmp.Diff(rows(w.status()), rows(w.readBack(t, kept))); diff != "" {
					t.Fatalf("the table differs from the node's own:\n%s", diff)
				}
				w.pass(tick)
			}
			own, read := w.status(), w.readBack(t, w.configMap(w.now.Wall.Unix()))
			for _, c := range own.Chips {
				if diff := cmp.Diff(why(own, c.ID), ownCommands.ReplaceAllString(why(read, c.ID), "$1")); diff != "" {
					t.Fatalf("why differs from the node's own:\n%s", diff)
				}
			}
			if own.Policy.Hash != read.Policy.Hash || own.Policy.Codes != read.Policy.Codes || len(own.Resets.Pauses) != len(read.Resets.Pauses) {
				t.Fatalf("the node has %+v and %+v, and its digest %+v and %+v", own.Policy, own.Resets, read.Policy, read.Resets)
			}
		}
	})
}

func rows(n *status.Node) string {
	return printed(func(p *term.Printer) { explain.Out(p, n.Out(), n.Time, true) })
}

func without(data map[string]string, key string) map[string]string {
	data = maps.Clone(data)
	delete(data, key)
	return data
}

func (w *world) digest() digest.Source {
	u := w.snapshots()[role.Upgrader].GetUpgrader()
	return digest.Source{
		Health: u.GetHealth(), Upgrader: u, Resetter: w.resetter.State(), Allocator: w.allocator, Doubts: slices.Clone(w.allocator.GetDoubts()),
		PolicyHash: policyhash.Of(u.GetPolicy(), nil), Now: w.now,
	}
}

// lists stands for the other keys. They show each fault, however short it was.
func (w *world) lists(updateTime int64) deviceinfo.Object {
	health, newest := w.digest().Health, uint64(0)
	for _, h := range health.GetChips() {
		for _, f := range h.GetEnded() {
			newest = max(newest, f.GetEpisode())
		}
	}
	o := deviceinfo.RenderWithin(deviceinfo.MaxBytes, health, w.allocator, nil, updateTime)
	o.Data["short faults"] = fmt.Sprint(newest)
	return o
}

func (w *world) configMap(updateTime int64) deviceinfo.Object {
	o := w.lists(updateTime)
	w.digest().Put(o, updateTime, digest.MaxBytes)
	return o
}

func (w *world) readBack(t *rapid.T, o deviceinfo.Object) *status.Node {
	n, err := status.FromConfigMap(words.Lang{}, "n", o.Data, o.Annotations, w.now.Wall, w.now.Wall)
	if err != nil {
		t.Fatal(err)
	}
	return n
}
