package core_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// rewatchAfter stands for the back-off of a watch that has failed.
const rewatchAfter = 8 * time.Second

var errDown = errors.New("connection refused")

// server is as much of an API server as the machine can tell from another. test/configmap has a real one.
type server struct {
	object  *corev1.ConfigMap
	file    *corev1.ConfigMap // what a dry run writes
	node    *corev1.Node
	version int
	events  map[string]bool
	watches int // counts those that have begun; only the last reports

	latency time.Duration // of each request, answer and report
	// What is wrong.
	down, readOnly, stuck, losesAnswers bool
	oldBus                              bool // it takes only release and isolate

	wrote func(before, after *corev1.ConfigMap)
	sent  func(*corev1.Event)
}

func (w *world) newVersion() string {
	w.version++
	return strconv.Itoa(w.version)
}

// watch begins a watch, which lists first.
func (w *world) watch() {
	w.watches++
	w.stuck = false
	w.report()
	w.reportNode()
	if w.cfg.Apart {
		w.reportFile()
	}
}

func (w *world) report() {
	object, watch, err := w.object, w.watches, error(nil)
	if w.down {
		object, err = nil, errDown
		w.watches++
		w.tell(rewatchAfter, func() {
			if w.watches == watch+1 {
				w.watch()
			}
		})
	}
	if w.stuck {
		return
	}
	w.stuck = w.down
	w.tell(w.latency, func() {
		if w.cfg.Apart {
			w.machine.ReadSource(w.now, object, err)
		} else {
			w.machine.ReadTarget(w.now, object, err)
		}
	})
}

func (w *world) reportFile() {
	file := w.file
	w.tell(0, func() { w.machine.ReadTarget(w.now, file, nil) })
}

func (w *world) reportNode() {
	if node := w.node; w.cfg.HasNode {
		w.tell(w.latency, func() { w.machine.ReadNode(w.now, node, nil) })
	}
}

// change is a write by someone else.
func (w *world) change(edit func(*corev1.ConfigMap)) {
	next := cmp.Or(w.object, &corev1.ConfigMap{Data: map[string]string{}, ObjectMeta: metav1.ObjectMeta{ManagedFields: setBy("")}}).DeepCopy()
	next.ResourceVersion = w.newVersion()
	edit(next)
	w.object = next
	w.report()
}

// setBy is the server's record that a program has set the list.
func setBy(program string) []metav1.ManagedFieldsEntry {
	return []metav1.ManagedFieldsEntry{
		{Manager: "another", FieldsV1: metav1.NewFieldsV1(`{"f:data":{"f:Other":{}}}`)},
		{Manager: program, FieldsV1: metav1.NewFieldsV1(`{"f:data":{"f:ManuallySeparateNPU":{}}}`)},
	}
}

func (w *world) list() []string {
	return strings.FieldsFunc(w.object.Data[deviceinfo.KeyIsolated], func(r rune) bool { return r == ',' })
}

func (w *world) setList(editor string, items []string) {
	w.change(func(c *corev1.ConfigMap) {
		c.Data[deviceinfo.KeyIsolated], c.ManagedFields = strings.Join(items, ","), setBy(editor)
	})
}

func (w *world) edit(item string, listed bool) {
	items := slices.DeleteFunc(w.list(), func(other string) bool { return other == item })
	if listed {
		items = append(items, item)
	}
	w.setList("kubectl-patch", items)
}

// serve carries a request out even if the machine dies meanwhile.
func (w *world) serve(r core.Request) {
	m := w.machine
	w.after(cmp.Or(r.Pause, w.latency), func() {
		var a core.Answer
		switch r.Kind {
		case core.WriteConfigMap:
			a.Err = w.write(r)
		case core.AskNode:
			a.Presence, a.Err = w.confirm()
		case core.SendEvent:
			a.Err = w.create(r.Event)
		case core.PatchNode:
			a.Node, a.Err = w.patch(r.Patch)
		case core.AskClocks:
			a.Presence, a.ServerTime, a.Err = w.clocks()
		case core.SendCommand:
			a.Err = w.send(r.Command)
		case core.Pause, core.AwaitTurn:
		}
		if m == w.machine {
			m.Answer(w.now, r, a)
		}
	})
}

func (w *world) write(r core.Request) error {
	at := &w.object
	if w.cfg.Apart {
		at = &w.file
	}
	before := cmp.Or(*at, &corev1.ConfigMap{})
	var err error
	switch {
	case r.Lapses != nil && w.now.Until(*r.Lapses) == 0:
		err = core.ErrLapsed
	case !w.cfg.Apart && (w.down || w.readOnly):
		err = errDown
	case before.ResourceVersion != r.ConfigMap.ResourceVersion:
		err = core.ErrChanged
	}
	if err != nil {
		w.say("write refused: %v", err)
		return err
	}
	next := r.ConfigMap.DeepCopy()
	next.ResourceVersion, next.ManagedFields = w.newVersion(), before.ManagedFields
	if !w.cfg.Apart && (*at == nil || next.Data[deviceinfo.KeyIsolated] != before.Data[deviceinfo.KeyIsolated]) {
		next.ManagedFields = setBy("npuguard")
	}
	if *at = next; w.cfg.Apart {
		w.reportFile()
	} else {
		w.report()
	}
	if w.wrote(before, next); w.losesAnswers {
		return errors.New("timeout")
	}
	return nil
}

func (w *world) confirm() (*pb.Presence, error) {
	if w.cutOff || w.upgraderDown {
		w.say("ask the node: no answer")
		return nil, errors.New("no answer")
	}
	w.say("ask the node")
	return &pb.Presence{Services: []*pb.Presence_Service{{Source: string(role.Upgrader), Epoch: w.latest.Epoch, Revision: w.latest.Revision}}}, nil
}

func (w *world) create(e *corev1.Event) error {
	if w.down {
		return errDown
	}
	if !w.events[e.Name] {
		w.events[e.Name] = true
		w.sent(e)
	}
	return nil
}

func (w *world) patch(body []byte) (*corev1.Node, error) {
	var patch corev1.Node
	if err := json.Unmarshal(body, &patch); err != nil || w.down {
		return nil, cmp.Or(err, errDown)
	}
	next := w.node.DeepCopy()
	next.ResourceVersion = w.newVersion()
	maps.Copy(next.Labels, patch.Labels)
	maps.Copy(next.Annotations, patch.Annotations)
	text := fmt.Sprintf("patch the Node: %d labels, %d annotations", len(patch.Labels), len(patch.Annotations))
	for _, c := range patch.Status.Conditions {
		next.Status.Conditions = append(slices.DeleteFunc(next.Status.Conditions, func(old corev1.NodeCondition) bool { return old.Type == c.Type }), c)
		text += fmt.Sprintf(", %s=%s since %ds (%s)", c.Type, c.Status, c.LastTransitionTime.Unix()-startTime, c.Message)
	}
	w.say("%s", text)
	w.node = next
	w.reportNode()
	return w.node, nil
}

func content(c *corev1.ConfigMap) deviceinfo.Object {
	return deviceinfo.Object{Data: c.Data, Annotations: c.Annotations}
}

func view(c *corev1.ConfigMap) deviceinfotest.View { return must(deviceinfotest.Parse(c.Data)) }
