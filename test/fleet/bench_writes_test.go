//go:build bench

package fleet

import (
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

// writeGap is just over the second that lies between two writes of one ConfigMap.
const writeGap = 1200 * time.Millisecond

// writeLog has, for each ConfigMap, how many chips it calls unhealthy, and when a watch first reported that.
type writeLog struct {
	mu   sync.Mutex
	seen map[string]sighting
}

type sighting struct {
	unhealthy int
	at        time.Time
}

func watchWrites(t *testing.T, server *kubetest.Server) *writeLog {
	log := &writeLog{seen: map[string]sighting{}}
	client, err := kube.Connect(server.Kubeconfig)
	bustest.Must(t, err)
	clk, err := clock.Open()
	bustest.Must(t, err)
	note := func(object *corev1.ConfigMap, _ bool) {
		now := time.Now()
		v, err := deviceinfotest.Parse(object.Data)
		log.mu.Lock()
		defer log.mu.Unlock()
		if last, known := log.seen[object.Name]; err == nil && (!known || last.unhealthy != len(v.Unhealthy)) {
			log.seen[object.Name] = sighting{len(v.Unhealthy), now}
		}
	}
	// The server ends a watch that falls behind, so this one must be able to go on.
	go client.ConfigMaps(deviceinfo.Namespace).Follow(t.Context(), clk, "", kube.Follower[*corev1.ConfigMap]{
		Listed: func(all []*corev1.ConfigMap) {
			for _, object := range all {
				note(object, false)
			}
		},
		Changed: note, Failed: func(error) {}, // a list follows
	})
	return log
}

// since gives the time from which the node's ConfigMap has had so many unhealthy chips, if it has.
func (l *writeLog) since(node string, unhealthy int) (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, known := l.seen[deviceinfo.Name(node)]
	return s.at, known && s.unhealthy == unhealthy
}

func (w *world) awaitWrite(node string, unhealthy int) (at time.Time) {
	w.await(fmt.Sprintf("%d unhealthy chips in the ConfigMap of %s", unhealthy, node), func() (written bool) {
		at, written = w.written.since(node, unhealthy)
		return written
	})
	return at
}
