package readers

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/examples/config"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// site is whoever moves from Huawei's plugin, and changes neither its command line nor its files.
func site() []demand {
	return []demand{
		{"its files load", nil, needsFilesLoaded},
		{"-useSingleDieMode", only(a3), needsSingleDie},
		{"-enableSlowNode", nil, needsSlowNode},
		{"a warning of duplicate mounts", only(a2), needsDuplicateWarning},
	}
}

// shippedFlags are those of Huawei's manifest for Volcano, and of the features that a site may add to it.
func (s *story) shippedFlags() []string {
	flags := []string{"-volcanoType=true", "-presetVirtualDevice=true", "-logFile=" + filepath.Join(s.t.TempDir(), "devicePlugin.log"), "-logLevel=0"}
	switch {
	case s.is(a2):
		return append(flags, "-enableSlowNode=true")
	case s.is(a3):
		return append(flags, "-useSingleDieMode=true")
	}
	return flags
}

// shipFiles gives the node Huawei's own files if NPUGUARD_REFERENCE_DIR has them, and else ours of the same form.
func (s *story) shipFiles() {
	table, err := fs.ReadFile(config.Files, "SwitchFaultCode.json")
	s.must(err)
	for name, text := range map[string][]byte{
		"SwitchFaultCode.json":     table,
		"hangDetectionConfig.json": []byte(`{"HangDetection": {"Enabled": true, "Threshold": {"AICoreUtilization": 3, "HbmMemoryDelta": 0, "TrafficDelta": 50, "CPUTimeDelta": 2, "DetectDuration": 4}}}`),
		"npu-nic-mapping.json":     []byte(`{"npuNics": [{"npuId": 0, "nicNames": ["none0", "none1"]}]}`),
	} {
		if reference := os.Getenv("NPUGUARD_REFERENCE_DIR"); reference != "" {
			text, err = os.ReadFile(filepath.Join(reference, "data", "master", name))
			s.must(err)
		}
		s.n.WriteConfig(name, string(text))
	}
	s.n.Args = append(s.n.Args, "--nic-map", filepath.Join(s.n.ConfigDir, "npu-nic-mapping.json"))

	_, err = s.api.ConfigMaps(metav1.NamespaceSystem).Create(s.t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "steptime-dtpgroup"},
		Data:       map[string]string{"steptime-dtpgroup": `{"data":{"PerfDumpPath":"/perf","PerfDumpConfig":"enable:true"}}`},
	}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) { // the nodes share it
		s.must(err)
	}
}

// mountTwice has a further pod hold a job's chip for a while, as Huawei's plugin may have let it.
func (s *story) mountTwice() {
	if !s.is(a2) {
		return
	}
	pods := s.api.Pods(metav1.NamespaceDefault)
	_, err := pods.Create(s.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "rival", Annotations: map[string]string{realKey: s.name(2)}},
		Spec:       corev1.PodSpec{NodeName: s.n.Name, Containers: []corev1.Container{{Name: "main", Image: "job"}}},
	}, metav1.CreateOptions{})
	s.must(err)
	s.await("a sample", func() bool {
		s.must(s.n.Clock.Advance(10 * time.Second))
		return len(s.n.Snapshot(role.Detector).GetDetector().GetContests()) > 0
	})
	s.warnings = map[string]string{"the log": s.n.Log()}
	for _, args := range [][]string{{"why", "2"}, {"status"}} {
		out, _ := s.n.Command(append(args, "--timeout", bustest.Patience.String())...).Output() // its words are what is judged
		s.warnings[args[0]] = string(out)
	}
	s.must(pods.Delete(s.t.Context(), "rival", metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

func needsDuplicateWarning(t *testing.T, r *record) {
	for _, place := range []string{"the log", "why", "status"} {
		if text := strings.Join(strings.Fields(r.warnings[place]), " "); !regexp.MustCompile(`several containers.{0,80}default/job-a2-older and default/rival`).MatchString(text) {
			t.Errorf("%s does not name the two:\n%s", place, r.warnings[place])
		}
	}
}

func needsFilesLoaded(t *testing.T, r *record) {
	status := decode[struct {
		Policy struct {
			Loaded   bool
			Problems []struct {
				File, Message string
				Warning       bool
			}
		}
	}](t, r.status)
	if !status.Policy.Loaded {
		t.Errorf("no policy is loaded: %s", r.status)
	}
	for _, p := range status.Policy.Problems {
		if !p.Warning {
			t.Errorf("%s: %s", p.File, p.Message)
		}
	}
}

func needsSingleDie(t *testing.T, r *record) {
	if !r.singleDie {
		t.Error("the driver still keeps a card's chips together")
	}
}

func needsSlowNode(t *testing.T, r *record) {
	want := ""
	if r.is(a2) {
		want = "/perf enable:true"
	}
	for _, j := range r.jobs {
		got := j.env["PERF_DUMP_PATH"]
		if config, present := j.env["PERF_DUMP_CONFIG"]; present {
			got += " " + config
		}
		if got != want {
			t.Errorf("%s was given %v", j.pod.Name, j.env)
		}
	}
}
