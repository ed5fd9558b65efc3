package readers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
)

// Volcano goes by the list of free chips and the memory label, and adds each pod's quotas to the chip in its AscendReal.
func TestReadersOfSoftShares(t *testing.T) {
	root := t.TempDir()
	s, v := divided(t, product{a2, "Ascend910", 8}, nil, "1",
		"-volcanoType=true", "-shareDevCount=100", "-softShareDevConfigDir=/share", "--soft-share-root", root)
	s.wantList(v, "", "0", "2", "3", "4", "5", "6", "7")
	s.wantList(v, "-Unhealthy", "1")
	s.wantList(v, "-Fault", "1")
	var gigabytes int
	_, err := fmt.Sscanf(s.node().Labels["mind-cluster/npu-chip-memory"], "%dG", &gigabytes)
	s.must(err)

	defer s.watch()()
	s.kubelet.Await("the isolation", func(v kubelettest.View) bool { return len(v.Healthy()) == 700 })
	s.share(root, "soft-half", 0, 50, gigabytes*1024/2)
	s.share(root, "soft-whole", 2, 100, 1)
	s.awaitVersion("room on a chip that is in use", func(v version) bool {
		free := s.list(t, v, "")
		return len(free) == 6 && slices.Contains(free, s.name(0)) && !slices.Contains(free, s.name(2))
	})
	s.share(root, "soft-rest", 0, 10, gigabytes*1024/2)
	s.awaitVersion("a chip whose memory is spent", func(v version) bool { return !slices.Contains(s.list(t, v, ""), s.name(0)) })
}

// share places a pod as Volcano does, has it admitted, and checks what it gets.
func (s *story) share(root, name string, chip, cores, memory int) {
	s.t.Helper()
	const prefix = "huawei.com/scheduler.softShareDev."
	_, err := s.api.Pods(metav1.NamespaceDefault).Create(s.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"volcano.sh/job-name": name}, Annotations: map[string]string{
			s.resource(): s.name(chip), queueKey: "1",
			prefix + "aicoreQuota": fmt.Sprint(cores), prefix + "hbmQuota": fmt.Sprint(memory), prefix + "policy": "elastic",
		}},
		Spec: corev1.PodSpec{NodeName: s.n.Name, SchedulerName: "volcano", Containers: []corev1.Container{{
			Name: "main", Image: "job",
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceName(s.resource()): resource.MustParse(fmt.Sprint(cores))}},
		}}},
	}, metav1.CreateOptions{})
	s.must(err)
	given, err := s.kubelet.Admit(s.t.Context(), kubelettest.Pod{Namespace: metav1.NamespaceDefault, Name: name}, cores)
	s.must(err)
	mounts := given.GetMounts()
	config, err := os.ReadFile(filepath.Join(root, mounts[len(mounts)-1].GetHostPath(), "npu_info.config"))
	s.must(err)
	if !strings.Contains(string(config), fmt.Sprintf("\naicore-quota=%d\nmemory-quota=%d\n", cores, memory)) {
		s.t.Errorf("%s has the file\n%s", name, config)
	}
	s.report(name, corev1.PodRunning)
	s.await("the pod's chip", func() bool { return s.pod(name).Annotations[realKey] == s.name(chip) })
}
