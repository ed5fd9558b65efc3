package jobfiles

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// writeRetry is the wait after a folder could not be written.
const writeRetry = 5 * time.Second

// mirror keeps one folder like its ConfigMap. Each has its own goroutines, so that no job's folder delays another's.
type mirror struct {
	folder
	stop func() // returns once nothing is written any more

	mu                sync.Mutex
	data              map[string]string // nil until the API server has answered
	unread, unwritten string            // why, if so
}

func (k *Keeper) startMirror(ctx context.Context, f folder) *mirror {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	m, changed := &mirror{folder: f, stop: func() { cancel(); running.Wait() }}, wakeup.New()
	running.Go(func() { k.keepFilling(ctx, m, changed) })
	if f.mayHaveConfigMap() {
		running.Go(func() {
			k.cfg.Kube.ConfigMaps(f.namespace).FollowOne(ctx, k.cfg.Clock, f.configMap(), func(object *corev1.ConfigMap, err error) {
				m.take(object, err)
				changed.Raise()
			})
		})
	}
	return m
}

// take keeps the last data if a read fails. The API server holds a ConfigMap to 1 MiB.
func (m *mirror) take(object *corev1.ConfigMap, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		// The cause is not quoted, as its text changes with each try.
		cause := "the API server does not answer"
		if apierrors.IsForbidden(err) {
			cause = "the allocator needs the right to list and watch ConfigMaps in every namespace"
		} else if apierrors.IsUnauthorized(err) {
			cause = "the API server does not accept the allocator's credentials"
		}
		m.unread = fmt.Sprintf("cannot read the ConfigMap %s/%s: %s", m.namespace, m.configMap(), cause)
		return
	}
	m.data, m.unread = map[string]string{}, ""
	if object == nil || object.Labels["reset"] != "true" {
		return
	}
	for _, key := range m.keys() {
		if text, present := object.Data[key]; present {
			m.data[key] = text
		}
	}
}

func (k *Keeper) keepFilling(ctx context.Context, m *mirror, changed wakeup.Signal) {
	var told string
	for ctx.Err() == nil {
		m.mu.Lock()
		data := m.data
		m.mu.Unlock()

		wait, cancel, unwritten := ctx, func() {}, ""
		if err := m.fill(k.cfg.Dir, data); err != nil {
			unwritten = fmt.Sprintf("cannot write %s: %v", filepath.Join(k.cfg.Dir, m.parent, m.name()), err)
			wait, cancel = k.cfg.Clock.WithTimeout(ctx, writeRetry)
		}
		m.mu.Lock()
		m.unwritten = unwritten
		m.mu.Unlock()
		if problem := m.problem(); problem != told {
			told = problem
			k.changed.Raise()
		}
		wakeup.Wait(wait, changed)
		cancel()
	}
}

// problem says why the files may be out of date, or nothing.
func (m *mirror) problem() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unwritten != "" {
		return m.unwritten
	}
	return m.unread
}
