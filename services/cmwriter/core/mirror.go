package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

const (
	// echoTimeout is how long, in real time, a watch may take to report a change that we know of.
	echoTimeout = 10 * time.Second
	// HurriedPause is the pause between reads that fail while bad news waits.
	HurriedPause = 500 * time.Millisecond
)

// mirror is our copy of a ConfigMap. Only the watch's reports change it, and never the
// answer to a write, so it cannot go back in time, and an edit cannot be seen twice.
type mirror struct {
	object  *corev1.ConfigMap // nil if there is none; never changed in place
	failure error
	retry   *stamp.Stamp // after a failure, when a hurried read may begin; nil once it has
	reports uint64       // counts the successful ones
	stale   bool         // a write has shown the object to be out of date, and the next version has not been reported
}

// ReadTarget takes the next version of the ConfigMap that is written, nil for none, or why it cannot be read.
func (m *Machine) ReadTarget(now stamp.Stamp, object *corev1.ConfigMap, err error) {
	m.read(m.target, now, object, err)
}

// ReadSource is [Machine.ReadTarget] for the ConfigMap that is adopted, if that is apart.
func (m *Machine) ReadSource(now stamp.Stamp, object *corev1.ConfigMap, err error) {
	m.read(m.source, now, object, err)
}

func (m *Machine) read(c *mirror, now stamp.Stamp, object *corev1.ConfigMap, err error) {
	switch {
	case m.afar(): // all nodes share the watch, which speaks for them
	case err != nil && c.failure == nil:
		m.warn("cannot read the ConfigMap, so it is left alone; every chip stays as it is", "cause", err)
	case err == nil && c.failure != nil:
		m.info("can read the ConfigMap again")
	}
	if err != nil {
		c.failure, c.retry = err, new(now.Add(HurriedPause))
		return
	}
	*c = mirror{object: object, reports: c.reports + 1}
}

// outdated says that the ConfigMap has moved on from a report. A watch that does not say so too is replaced.
func (m *Machine) outdated(report uint64) {
	if m.target.stale = report == m.target.reports; m.target.stale {
		m.ask(Request{Kind: Pause, Pause: echoTimeout}, func(Answer) { m.out.Reread = m.out.Reread || report == m.target.reports })
	}
}

func (c *mirror) current() bool { return c.reports > 0 && c.failure == nil }

// content is empty if there is no object.
func (c *mirror) content() deviceinfo.Object {
	if c.object == nil {
		return deviceinfo.Object{}
	}
	return deviceinfo.Object{Data: c.object.Data, Annotations: c.object.Annotations}
}
