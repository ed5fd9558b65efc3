//go:build cluster

package cluster

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSoftSharing(t *testing.T) {
	const quotaFile = "/etc/enpu/vcann-rt/npu_info.config"
	b := newBench(t)
	b.install("--set=volcano.enabled=true,shareCount=100,softShareDir=" + filepath.Join(benchDir, "soft"))
	b.awaitAllocatable(100 * chipCount)
	// ask annotates a pod as Volcano does.
	ask := func(name, policy string) {
		const prefix = "huawei.com/scheduler.softShareDev."
		b.create(metav1.ObjectMeta{Name: name, Labels: map[string]string{"volcano.sh/job-name": name}, Annotations: map[string]string{
			resource: chipName(2), "predicate-time": strconv.FormatInt(time.Now().UnixNano(), 10),
			prefix + "aicoreQuota": "30", prefix + "hbmQuota": "2048", prefix + "policy": policy,
		}}, workload(30, `echo $(cat `+quotaFile+`)`+stay))
	}

	ask("bad", "greedy")
	b.await("the pod's Event to give the reason", func() bool {
		events := b.run("kubectl", "get", "events", "--field-selector=involvedObject.name=bad,reason=UnexpectedAdmissionError", "--output=jsonpath={..message}")
		return strings.Contains(events, "greedy") && strings.Contains(events, "policy")
	})
	if left, err := filepath.Glob("/etc/enpu/default.*"); err != nil || len(left) > 0 {
		t.Errorf("the refused pod has left %v: %v", left, err)
	}

	ask("good", "elastic")
	said := b.awaitOutput("good")
	if !strings.HasPrefix(said, "physical-npu-id=2 virtual-npu-id=0 aicore-quota=30 memory-quota=2048 ") {
		t.Fatalf("the pod's quota file says %q", said)
	}
	b.replaceAllocator()
	if now := b.run("kubectl", "exec", "good", "--", "sh", "-c", "echo $(cat "+quotaFile+")"); strings.TrimSpace(now) != said {
		t.Errorf("after a restart of the allocator the file says %q", now)
	}
}
