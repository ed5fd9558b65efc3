//go:build bench

package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// mostFaults is how many chips a simulated node can lose: one in each row that has faults.
const mostFaults = 3

// lesson is what a real node was seen to have and to say. The simulated ones repeat it, and must not change it.
type lesson struct {
	presence *pb.Presence
	steps    []step       // by the number of chips that have failed
	noise    []*pb.Fact   // of a harmless fault and its recovery
	object   *corev1.Node // as the cmwriter leaves it
}

type step struct {
	facts     []*pb.Fact // that led to it
	snapshots []*pb.Snapshot
}

func (w *world) learn(n *rig.Node) {
	const settle = 300 * time.Millisecond // for the other services to answer a verdict
	read := 0
	news := func() []*pb.Fact {
		time.Sleep(settle)
		facts := n.Facts("")[read:]
		read += len(facts)
		return facts
	}
	w.await("the first Node to be labelled", func() bool {
		var err error
		w.lesson.object, err = w.kube.CoreV1().Nodes().Get(w.t.Context(), n.Name, metav1.GetOptions{})
		bustest.Must(w.t, err)
		plain := realNode(n.Name)
		return len(w.lesson.object.Labels) > len(plain.Labels) && len(w.lesson.object.Status.Conditions) > len(plain.Status.Conditions)
	})
	w.hub.Retry("a real presence", func(ctx context.Context) (err error) {
		w.lesson.presence, err = w.observer.Probe(ctx, n.Name)
		return err
	})
	news()
	n.Flap(7, needsNone)
	w.lesson.noise = slices.DeleteFunc(news(), func(f *pb.Fact) bool { return len(f.GetFaults().GetEvents()) == 0 })
	for failed := range npu.ChipID(mostFaults + 1) {
		if failed > 0 {
			bustest.Must(w.t, n.Chips.Raise(failed-1, needsReset))
			w.await("a verdict", func() bool { return n.Verdict(failed - 1).GetUnhealthy() })
		}
		s := step{facts: news()}
		for _, r := range role.Services() {
			if snapshot := n.Snapshot(r); snapshot != nil {
				s.snapshots = append(s.snapshots, snapshot)
			}
		}
		w.lesson.steps = append(w.lesson.steps, s)
	}
	w.heal(n)
	bytes := 0
	for _, s := range w.lesson.steps[0].snapshots {
		bytes += proto.Size(s)
	}
	fmt.Printf("    [a node has %d snapshots of %d bytes in all, and a presence of %d; a severe fault makes %d facts]\n",
		len(w.lesson.steps[0].snapshots), bytes, proto.Size(w.lesson.presence), len(w.lesson.steps[1].facts))
}

// nodeObject has the labels, annotations and conditions that a fleet in service has already.
func (l *lesson) nodeObject(name string) *corev1.Node {
	node := l.object.DeepCopy()
	node.ObjectMeta = metav1.ObjectMeta{Name: name, Labels: node.Labels, Annotations: node.Annotations}
	node.Labels[corev1.LabelHostname] = name
	return node
}

// shallow copies a message but not its parts, as a code table for each node would fill the memory.
func shallow[M proto.Message](m M) M {
	copied := m.ProtoReflect().New()
	m.ProtoReflect().Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		copied.Set(f, v)
		return true
	})
	return copied.Interface().(M) //nolint:forcetypeassert // it is of m's type
}
