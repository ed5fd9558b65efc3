// Package slownode follows the ConfigMap that has jobs record their step times, by which a slow node is found.
package slownode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/kube"
)

const (
	namespace = "kube-system"
	name      = "steptime-dtpgroup"
	// maxValue is in bytes, and is the longest path.
	maxValue = 4096
	// patience is how long, in real time, a container waits for the first answer after a start.
	patience = time.Second
)

// Access lists what [Source.Follow] needs.
func Access() []kube.Access {
	return []kube.Access{
		{Verb: "list", Resource: "configmaps", Namespace: namespace, Name: name},
		{Verb: "watch", Resource: "configmaps", Namespace: namespace, Name: name},
	}
}

// Source has the variables ready, so that no container waits for the API server.
type Source struct {
	variables atomic.Pointer[map[string]string]
	asked     chan struct{} // closed once the first read has succeeded or failed
}

// New returns a source that is yet to follow the ConfigMap.
func New() *Source {
	s := &Source{asked: make(chan struct{})}
	s.variables.Store(new(map[string]string))
	return s
}

// Variables returns what a container is to be given, which must not be changed. A nil source has none.
func (s *Source) Variables(ctx context.Context) map[string]string {
	if s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	wakeup.Wait(ctx, s.asked)
	return *s.variables.Load()
}

// Follow runs until the context ends, and reports what is wrong after each read.
// While the ConfigMap is bad or cannot be read, the last good variables stay.
func (s *Source) Follow(ctx context.Context, client *kube.Client, clk *clock.Clock, report func(problems []string)) {
	answered := sync.OnceFunc(func() { close(s.asked) })
	client.ConfigMaps(namespace).FollowOne(ctx, clk, name, func(object *corev1.ConfigMap, err error) {
		var variables map[string]string
		switch {
		case apierrors.IsForbidden(err):
			err = errors.New("the allocator needs the right to list and watch it")
		case err != nil:
			err = errors.New("it cannot be read from the API server") // whose own words change with each try
		case object != nil:
			variables, err = parse(object.Data)
		}
		var problems []string
		if err == nil {
			s.variables.Store(&variables)
		} else {
			problems = []string{fmt.Sprintf("cannot use the slow-node ConfigMap %s/%s: %v", namespace, name, err)}
		}
		answered()
		report(problems)
	})
}

// parse reads the key that is named like the ConfigMap, or else its only one.
func parse(data map[string]string) (map[string]string, error) {
	text, found := data[name]
	if !found && len(data) != 1 {
		return nil, fmt.Errorf("it has no key %s", name)
	}
	if !found {
		for _, only := range data {
			text = only
		}
	}
	var value struct {
		Data *struct{ PerfDumpPath, PerfDumpConfig string }
	}
	if json.Unmarshal([]byte(text), &value) != nil || value.Data == nil {
		return nil, errors.New(`its value is not of the form {"data":{"PerfDumpPath":"...","PerfDumpConfig":"..."}}`)
	}
	variables := map[string]string{"PERF_DUMP_PATH": value.Data.PerfDumpPath, "PERF_DUMP_CONFIG": value.Data.PerfDumpConfig}
	for _, v := range variables {
		if len(v) > maxValue || strings.ContainsRune(v, 0) { // with a NUL, no container would start
			return nil, fmt.Errorf("a value in it has more than %d bytes, or a NUL", maxValue)
		}
	}
	return variables, nil
}
