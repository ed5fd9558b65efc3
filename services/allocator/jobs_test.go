package allocator_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/jobfiles"
)

const (
	volcanoJob = "volcano.sh/job-name"
	servedMark = "18446744073709551615"
	noFile     = "(no file)"
)

func (m *member) withJobFiles() *member {
	m.cfg.Volcano, m.cfg.JobFilesDir = true, m.t.TempDir()
	return m
}

func (m *member) resetFolder(job string) string {
	return filepath.Join(m.cfg.JobFilesDir, "restore/reset/default.reset-config-"+job)
}

func (m *member) traceFolder(job string) string {
	return filepath.Join(m.cfg.JobFilesDir, "cluster-info/datatrace-config/default.data-trace-"+job)
}

func labelled(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, key, value) }
}

// configure makes or replaces a ConfigMap, with the label as Volcano and ClusterD set it.
func (m *member) configure(namespace, name, reset string, data map[string]string) {
	m.t.Helper()
	api := m.server.Client.CoreV1().ConfigMaps(namespace)
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"reset": reset}}, Data: data}
	_, err := api.Update(m.t.Context(), object, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = api.Create(m.t.Context(), object, metav1.CreateOptions{})
	}
	bustest.Must(m.t, err)
}

func (m *member) signal(job, text string) {
	m.t.Helper()
	m.configure("default", "reset-config-"+job, "true", map[string]string{"reset.json": text})
}

// mount holds on to the directory itself, as a bind mount does: it shows nothing of another that takes its name.
func (m *member) mount(path string) *os.Root {
	m.t.Helper()
	var root *os.Root
	bustest.Eventually(m.t, path, func() bool { root, _ = os.OpenRoot(path); return root != nil })
	m.t.Cleanup(func() { _ = root.Close() })
	return root
}

func contents(mounted *os.Root, name string) string {
	text, err := mounted.ReadFile(name)
	if err != nil {
		return noFile
	}
	return string(text)
}

// awaitFile lets time pass, for the sake of retries.
func (m *member) awaitFile(mounted *os.Root, name, text string) {
	m.t.Helper()
	bustest.Eventually(m.t, name+" to be "+text, func() bool { m.advance(time.Second); return contents(mounted, name) == text })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (m *member) awaitRemoval(path string) {
	m.t.Helper()
	bustest.Eventually(m.t, path+" to go", func() bool { m.advance(jobfiles.Grace); return !exists(path) })
}

// awaitJobProblem waits for a problem with the words, or without words for none.
func (m *member) awaitJobProblem(words string) {
	m.t.Helper()
	bustest.Eventually(m.t, "the jobs' problem to be: "+words, func() bool {
		m.advance(time.Second)
		told := strings.Join(m.Snapshot(role.Allocator).GetAllocator().GetJobProblems(), "\n")
		return strings.Contains(told, words) && (told == "") == (words == "")
	})
}

func (m *member) requests(verb, resource string) (count int) {
	for _, r := range m.user.Requests(m.t) {
		if r.Verb == verb && r.Resource == resource {
			count++
		}
	}
	return count
}

// TaskD needs reset.json kept current, restartType beside it, and profilingSwitch likewise.
func testTaskDReadsItsFiles(t *testing.T, m *member) {
	m.withJobFiles()
	const calm, restart = `{"RankList":[],"UpdateTime":0}`, `{"RankList":[{"RankId":3,"Status":"fault"}],"RetryTime":1}` + "\n"
	m.configure("default", "reset-config-taskd", "true", map[string]string{"reset.json": calm, "checkCode": "abc"})
	m.signal("elsewhere", calm)
	m.bind("no-job", 1, m.placed(0, "Ascend910-1"))
	m.bind("no-chips", 0, labelled(volcanoJob, "elsewhere"))
	m.ready().awaitUsage("1:no-job")
	if made, _ := os.ReadDir(m.cfg.JobFilesDir); len(made)+m.requests("list", "configmaps") > 0 {
		t.Fatalf("with no job it made %v, or read ConfigMaps", made)
	}

	m.bind("taskd-0", 1, m.placed(1, "Ascend910-0"), labelled(volcanoJob, "taskd"), labelled("deploy-name", "elsewhere"))
	reset, trace := m.mount(m.resetFolder("taskd")), m.mount(m.traceFolder("taskd"))
	m.awaitFile(reset, "reset.json", calm)
	want(t, contents(reset, "restartType")+contents(reset, "checkCode")+contents(trace, "profilingSwitch"), noFile+noFile+noFile)

	reader, err := reset.Open("reset.json")
	bustest.Must(t, err)
	defer reader.Close()
	m.configure("default", "reset-config-taskd", "true", map[string]string{"reset.json": restart, "restartType": "podReschedule"})
	m.awaitFile(reset, "reset.json", restart)
	want(t, contents(reset, "restartType"), "podReschedule")
	half := make([]byte, len(restart))
	n, _ := reader.Read(half)
	want(t, string(half[:n]), calm) // whoever had begun to read has the old file whole

	for _, text := range []string{`{"Step":"on"}`, `{"Step":"off"}`} {
		m.configure("default", "data-trace-taskd", "true", map[string]string{"profilingSwitch": text})
		m.awaitFile(trace, "profilingSwitch", text)
	}
	m.configure("default", "data-trace-taskd", "false", map[string]string{"profilingSwitch": "not meant for us"})
	m.awaitFile(trace, "profilingSwitch", noFile)
	bustest.Must(t, m.server.Client.CoreV1().ConfigMaps("default").Delete(t.Context(), "reset-config-taskd", metav1.DeleteOptions{}))
	m.awaitFile(reset, "reset.json", noFile)
	want(t, contents(reset, "restartType"), noFile)
	m.signal("taskd", calm)
	m.awaitFile(reset, "reset.json", calm)
	if exists(m.resetFolder("elsewhere")) {
		t.Error("a job with no chips here has a folder")
	}
}

func testAFolderLastsAsLongAsItsJob(t *testing.T, m *member) {
	m.withJobFiles().product = pb.Product_PRODUCT_A5
	job := labelled("training.kubeflow.org/job-name", "lasting")
	bustest.Must(t, os.MkdirAll(m.resetFolder("lasting"), 0o755)) // as kubelet does
	mounted := m.mount(m.resetFolder("lasting"))
	m.signal("lasting", "1")
	m.bind("lasting-0", 1, m.placed(1, "npu-0"), job)
	m.bind("lasting-1", 1, m.placed(2, "npu-1"), job)
	m.bind("lasting-master", 0, job)
	m.bind("odd", 1, m.placed(3, "npu-2"), labelled("deploy-name", "No_Such..ConfigMap"))
	m.ready()
	m.awaitFile(mounted, "reset.json", "1")
	m.mount(m.resetFolder("No_Such..ConfigMap"))

	m.forceDelete("lasting-0")
	m.forceDelete("odd")
	m.awaitRemoval(m.resetFolder("No_Such..ConfigMap"))
	m.signal("lasting", "2")
	m.awaitFile(mounted, "reset.json", "2")

	// The job is restarted, and kubelet hears of its next pod long before we do.
	m.forceDelete("lasting-1")
	m.forceDelete("lasting-master")
	m.bind("witness", 1, m.placed(4, "npu-3"), labelled(volcanoJob, "witness"))
	m.mount(m.resetFolder("witness"))
	m.forceDelete("witness")
	bustest.Eventually(t, "the watch to catch up", func() bool { return len(m.Snapshot(role.Allocator).GetAllocator().GetMemory().GetPods()) == 0 })
	m.link.Set(kubetest.Weather{WatchDelay: time.Hour})
	m.bind("lasting-2", 1, m.placed(5, "npu-0"), job)
	m.awaitRemoval(m.resetFolder("witness"))
	want(t, contents(mounted, "reset.json"), "2")

	m.link.Set(kubetest.Weather{Down: true})
	m.link.Set(kubetest.Weather{})
	m.signal("lasting", "3")
	m.awaitFile(mounted, "reset.json", "3")
	m.forceDelete("lasting-2")
	m.awaitRemoval(m.resetFolder("lasting"))
	m.awaitRemoval(m.traceFolder("lasting"))
	m.awaitJobProblem("")
}

func testJobFilesAcrossARestartAndAnOutage(t *testing.T, m *member) {
	m.withJobFiles()
	for i, job := range []string{"going", "ending"} {
		m.signal(job, "1")
		m.bind(job, 1, m.placed(int64(i), names(0, 1)[i]), labelled(volcanoJob, job))
	}
	m.ready()
	mounted := m.mount(m.resetFolder("going"))
	m.awaitFile(mounted, "reset.json", "1")
	m.awaitFile(m.mount(m.resetFolder("ending")), "reset.json", "1")
	written, err := mounted.Stat("reset.json")
	bustest.Must(t, err)

	m.stop()
	m.forceDelete("ending")
	foreign := filepath.Join(m.cfg.JobFilesDir, "restore/reset/config")
	bustest.Must(t, os.Mkdir(foreign, 0o755))
	m.link.Set(kubetest.Weather{Down: true})
	m.start()
	for spoiled := m.link.Spoiled(); m.link.Spoiled() < spoiled+3; time.Sleep(10 * time.Millisecond) {
		m.advance(jobfiles.Grace)
	}
	m.awaitJobProblem("cannot list this node's pods")
	if !exists(m.resetFolder("ending")) {
		t.Error("a folder was removed on no evidence")
	}
	m.link.Set(kubetest.Weather{})
	m.awaitRemoval(m.resetFolder("ending"))
	if now, err := mounted.Stat("reset.json"); err != nil || !os.SameFile(now, written) || !exists(foreign) {
		t.Errorf("a file was written again or removed, or somebody else's folder: %v", err)
	}

	m.link.Set(kubetest.Weather{Down: true})
	m.awaitJobProblem("default/reset-config-going: the API server does not answer")
	want(t, contents(mounted, "reset.json"), "1")
	m.signal("going", "2")
	m.link.Set(kubetest.Weather{})
	m.awaitFile(mounted, "reset.json", "2")
	m.awaitJobProblem("")

	m.StopBus()
	m.signal("going", "3")
	m.awaitFile(mounted, "reset.json", "3")
	for i, job := range []string{"busless-0", "busless-1"} { // the first would get through before a watch blocked
		m.signal(job, "1")
		m.bind(job, 1, m.placed(int64(2+i), names(2, 3)[i]), labelled(volcanoJob, job))
		m.awaitFile(m.mount(m.resetFolder(job)), "reset.json", "1")
	}
	m.stop()
	m.signal("going", "4")
	m.start()
	m.awaitFile(mounted, "reset.json", "4")

	// The books catch up, even with more changes than are kept for them.
	m.forceDelete("busless-0")
	for i := range 70 {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{"round":"%d"}}}`, i)
		_, err := m.server.Client.CoreV1().Pods("default").Patch(t.Context(), "busless-1", types.MergePatchType, patch, metav1.PatchOptions{})
		bustest.Must(t, err)
	}
	m.StartBus()
	bustest.Eventually(t, "the books to have the pods", func() bool {
		pods := pick.Each(m.Snapshot(role.Allocator).GetAllocator().GetMemory().GetPods(), (*core.Pod).GetName)
		return slices.Equal(slices.Sorted(slices.Values(pods)), []string{"default/busless-1", "default/going"})
	})
}

func testARenamed310GetsOnlyWhatItMounts(t *testing.T, m *member) {
	m.withJobFiles().product = pb.Product_PRODUCT_310P
	m.naming = product.Naming{Custom: []product.Custom{{Replaces: "Ascend310P", Resource: acme, Prefix: "acme"}}}
	m.ready()
	m.bind("serving", 0, labelled(volcanoJob, "serving"), func(p *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, acme, "acme0")
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{acme: quantity.MustParse("1")}
	})
	m.signal("mounting", "1")
	m.bind("mounting", 0, func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "reset", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: m.resetFolder("mounting")}}}}
	})
	m.awaitFile(m.mount(m.resetFolder("mounting")), "reset.json", "1")
	if exists(m.resetFolder("serving")) {
		t.Error("a job on a 310P has a folder")
	}
}

func testWhatJobsLackStopsNoAllocation(t *testing.T, m *member) {
	m.withJobFiles().cfg.SlowNode = true
	m.server.Grant(t, "jobs-pods", []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "watch", "patch"}}})
	var err error
	m.cfg.Kube, err = kube.Connect(m.server.AddUser(t, "jobs-restricted", "jobs-pods", "jobs-configmaps").Kubeconfig)
	bustest.Must(t, err)
	obstacle := filepath.Join(m.cfg.JobFilesDir, "restore")
	bustest.Must(t, os.WriteFile(obstacle, nil, 0o644))
	m.signal("lacking", "1")
	m.bind("lacking", 1, m.placed(1, "Ascend910-2"), labelled(volcanoJob, "lacking"))
	m.ready()
	m.awaitJobProblem("cannot write " + m.resetFolder("lacking"))
	m.awaitJobProblem("default/data-trace-lacking: the allocator needs the right")
	m.awaitJobProblem("steptime-dtpgroup: the allocator needs the right")
	m.AwaitReady(role.Allocator)
	want(t, m.admit("lacking", 1), "2")

	m.server.Grant(t, "jobs-configmaps", []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"}}})
	bustest.Must(t, os.Remove(obstacle))
	bustest.Eventually(t, "the file", func() bool {
		m.advance(time.Second)
		return exists(filepath.Join(m.resetFolder("lacking"), "reset.json"))
	})
}

func testADryRunServesNoJob(t *testing.T, m *member) {
	m.withJobFiles().cfg.DryRun, m.cfg.SlowNode = true, true
	m.bind("dry", 1, m.placed(1, "Ascend910-2"), labelled(volcanoJob, "dry"))
	m.ready().awaitUsage("2:dry")
	m.stop()
	if made, _ := os.ReadDir(m.cfg.JobFilesDir); len(made)+m.requests("list", "configmaps") > 0 {
		t.Errorf("it made %v, or read ConfigMaps", made)
	}
}

func testSlowNode(t *testing.T, m *member) {
	const name, good = "steptime-dtpgroup", `{"data":{"PerfDumpPath":"/job/perf","PerfDumpConfig":"enable:true"}}`
	m.cfg.SlowNode, m.cfg.DevDir = true, t.TempDir() // with device nodes, there are no other variables
	bustest.Must(t, os.WriteFile(filepath.Join(m.cfg.DevDir, "davinci_manager"), nil, 0o644))
	given := func() string {
		resp, err := m.kubelet.Allocate(t.Context(), "Ascend910-0")
		bustest.Must(t, err)
		var variables []string
		for key, value := range resp.GetEnvs() {
			variables = append(variables, key+"="+value)
		}
		return strings.Join(slices.Sorted(slices.Values(variables)), " ")
	}
	await := func(variables string) {
		t.Helper()
		bustest.Eventually(t, "the variables to be "+variables, func() bool { m.advance(time.Second); return given() == variables })
	}
	m.ready()
	want(t, given(), "")
	m.configure("kube-system", name, "", map[string]string{name: good, "note": "any"})
	await("PERF_DUMP_CONFIG=enable:true PERF_DUMP_PATH=/job/perf")
	for _, bad := range []struct{ cause, text string }{
		{"not of the form", "{"}, {"or a NUL", strings.Replace(good, "perf", `\u0000`, 1)},
		{"not of the form", "null"}, {"more than 4096 bytes", strings.Replace(good, "perf", strings.Repeat("p", 4096), 1)},
	} {
		m.configure("kube-system", name, "", map[string]string{name: bad.text})
		m.awaitJobProblem(bad.cause)
		want(t, given(), "PERF_DUMP_CONFIG=enable:true PERF_DUMP_PATH=/job/perf")
	}
	m.configure("kube-system", name, "", map[string]string{"only": strings.Replace(good, "true", "false", 1)})
	await("PERF_DUMP_CONFIG=enable:false PERF_DUMP_PATH=/job/perf")
	m.link.Set(kubetest.Weather{Down: true})
	m.awaitJobProblem("cannot be read")
	want(t, given(), "PERF_DUMP_CONFIG=enable:false PERF_DUMP_PATH=/job/perf")
	m.link.Set(kubetest.Weather{})
	bustest.Must(t, m.server.Client.CoreV1().ConfigMaps("kube-system").Delete(t.Context(), name, metav1.DeleteOptions{}))
	await("")
	m.awaitJobProblem("")
}

func testAnOverwrittenMarkIsRestored(t *testing.T, m *member) {
	m.cfg.Volcano = true
	overwrite := func(jsonValue string) {
		patch := `{"metadata":{"annotations":{"predicate-time":` + jsonValue + `}}}`
		_, err := m.server.Client.CoreV1().Pods("default").Patch(t.Context(), "marked", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		bustest.Must(t, err)
	}
	awaitMark := func() {
		t.Helper()
		bustest.Eventually(t, "the mark", func() bool { m.advance(time.Second); return m.annotations("marked")["predicate-time"] == servedMark })
	}
	m.bind("marked", 1, m.placed(1, "Ascend910-3"))
	m.ready()
	want(t, m.admit("marked", 1), "3")
	m.report("marked", corev1.PodRunning)
	m.awaitAnnotations("marked")
	for _, value := range []string{`"1"`, `"1"`, "null"} {
		overwrite(value)
		awaitMark()
	}

	m.stop()
	overwrite(`"1"`)
	waiting := m.bind("unmarked", 1, m.placed(2, "Ascend910-1")).Annotations["predicate-time"]
	m.link.Set(kubetest.Weather{RefuseWrites: true})
	m.start()
	bustest.Eventually(t, "a patch to fail", func() bool { return m.link.Spoiled() > 0 })
	m.link.Set(kubetest.Weather{})
	awaitMark()
	want(t, m.annotations("unmarked")["predicate-time"], waiting)
}
