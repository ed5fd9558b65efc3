package readers

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// taskD runs in a training job's pods, and reads files from two of the host's folders.
func taskD() []demand {
	training := only(a2, a3, a5)
	return []demand{
		{"reset.json, kept current", training, needsFile("reset.json")},
		{"restartType beside it", training, needsFile("restartType")},
		{"profilingSwitch", training, needsFile("profilingSwitch")},
	}
}

// reading is what a job found in a file, after a change of the ConfigMap behind it.
type reading struct {
	file, when, want, got string
}

func needsFile(file string) func(*testing.T, *record) {
	return func(t *testing.T, r *record) {
		var readings int
		for _, read := range r.readings {
			if read.file != file {
				continue
			}
			if readings++; read.got != read.want {
				t.Errorf("%s it reads %q, and the ConfigMap has %q", read.when, read.got, read.want)
			}
		}
		if readings == 0 {
			t.Error("the job never read it")
		}
	}
}

// mount is one of a job's ConfigMaps, and the host's folder for it.
type mount struct {
	parent, prefix string
	files          []string
	folder         *os.Root // opened once, as a bind mount does not follow a folder that is made again
}

func (s *story) mounts() []*mount {
	if s.is(a310) {
		return nil
	}
	if s.mounted == nil {
		s.mounted = []*mount{
			{parent: "restore/reset", prefix: "reset-config-", files: []string{"reset.json", "restartType"}},
			{parent: "cluster-info/datatrace-config", prefix: "data-trace-", files: []string{"profilingSwitch"}},
		}
	}
	return s.mounted
}

func (m *mount) content(when string) map[string]string {
	data := map[string]string{}
	for _, file := range m.files {
		data[file] = fmt.Sprintf("{\"of\": %q,\n\"written\": %q}", file, when)
	}
	return data
}

// submit makes the job's ConfigMaps, as Volcano does before it places a pod.
func (s *story) submit(when string) {
	for _, m := range s.mounts() {
		_, err := s.api.ConfigMaps(metav1.NamespaceDefault).Create(s.t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: m.prefix + s.job, Labels: map[string]string{"reset": "true"}}, Data: m.content(when),
		}, metav1.CreateOptions{})
		s.must(err)
	}
}

// signal changes them, and has the job read its files.
func (s *story) signal(when string) {
	for _, m := range s.mounts() {
		patch, err := json.Marshal(map[string]any{"data": m.content(when)})
		s.must(err)
		_, err = s.api.ConfigMaps(metav1.NamespaceDefault).Patch(s.t.Context(), m.prefix+s.job, types.MergePatchType, patch, metav1.PatchOptions{})
		s.must(err)
	}
	s.read(when)
}

// read polls as TaskD does. It leaves it to the demands to judge a file that never comes.
func (s *story) read(when string) {
	deadline := time.Now().Add(bustest.Patience)
	for _, m := range s.mounts() {
		for file, want := range m.content(when) {
			got := s.readFile(m, file)
			for ; got != want && time.Now().Before(deadline); got = s.readFile(m, file) {
				time.Sleep(15 * time.Millisecond)
			}
			s.readings = append(s.readings, reading{file, when, want, got})
		}
	}
}

func (s *story) readFile(m *mount, file string) string {
	if m.folder == nil {
		folder, err := os.OpenRoot(filepath.Join(s.userDir, m.parent, metav1.NamespaceDefault+"."+m.prefix+s.job))
		if err != nil {
			return err.Error()
		}
		m.folder = folder
		s.t.Cleanup(func() { _ = folder.Close() })
	}
	text, err := fs.ReadFile(m.folder.FS(), file)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
