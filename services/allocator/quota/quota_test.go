package quota

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const die = "0123ABCD-00000000-00000000-00000000-0000002A"

type host struct {
	*Keeper
	t   *testing.T
	now stamp.Stamp
}

func newHost(t *testing.T) *host {
	return &host{Keeper: New(Config{Root: t.TempDir(), ShareDir: "/share"}), t: t}
}

func (h *host) must(errs ...error) {
	h.t.Helper()
	if err := errors.Join(errs...); err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) at(path string) string { return filepath.Join(h.cfg.Root, path) }

func sharer(uid string, device unit.ID) core.Sharer {
	return core.Sharer{UID: uid, Namespace: "ns", Holds: true, Device: device}
}

func (h *host) give(to core.Sharer, job string, chip uint32) ([]access.Mount, error) {
	q := &pb.AllocatorMemory_Quota{Cores: 50, MemoryMib: 2048, Policy: "fixed-share", Job: job}
	return h.Give(to, &pb.Chip{Id: chip, Part: &pb.Part{DieId: die}}, q)
}

func (h *host) serve(to core.Sharer, job string, chip uint32) {
	h.t.Helper()
	_, err := h.give(to, job, chip)
	h.must(err)
}

// settle has these be all the pods for longer than the grace.
func (h *host) settle(pods ...core.Sharer) {
	h.t.Helper()
	h.SetSharers(pods, true)
	h.pass(0)
	h.pass(Grace)
}

func (h *host) pass(d time.Duration) time.Duration {
	h.t.Helper()
	h.now = h.now.Add(d)
	wait, problems := h.sweep(h.now)
	if problems != nil {
		h.t.Fatal(problems)
	}
	return wait
}

// want compares the paths that match with a list.
func (h *host) want(pattern, paths string) {
	h.t.Helper()
	found, err := fs.Glob(os.DirFS(h.at(jobsDir)), pattern)
	if got := strings.Join(found, " "); err != nil || got != paths {
		h.t.Fatalf("there is %q (%v), want %q", got, err, paths)
	}
}

func (h *host) wantMode(path string, mode fs.FileMode) {
	h.t.Helper()
	if info, err := os.Lstat(h.at(path)); err != nil || info.Mode() != mode {
		h.t.Errorf("%s is %v, %v; want the mode %v", path, info, err, mode)
	}
}

// powerless runs work as the chart's allocator does, which has no capabilities.
func powerless(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that no other goroutine gets this thread
		var none [2]unix.CapUserData
		err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
		done <- errors.Join(err, work())
	}()
	return <-done
}

func TestTheFilesAndMountsAreAsTheLibraryExpects(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	h := newHost(t)
	mounts, err := h.give(sharer("a", 0), "job", 2)
	if want := []access.Mount{
		{HostPath: "/share/2/" + die, ContainerPath: "/dev/shm/" + die},
		{HostPath: "/etc/enpu/ns.job/2_0", ContainerPath: "/etc/enpu/vcann-rt/", ReadOnly: true},
	}; err != nil || !slices.Equal(mounts, want) {
		t.Fatalf("got %v, %v; want %v", mounts, err, want)
	}
	text, err := os.ReadFile(h.at("/etc/enpu/ns.job/2_0/npu_info.config"))
	if string(text) != "physical-npu-id=2\nvirtual-npu-id=0\naicore-quota=50\nmemory-quota=2048\nshm-id="+die+"\nscheduling-policy=1" {
		t.Errorf("the file is %q, %v", text, err)
	}
	h.wantMode("/etc/enpu/ns.job/2_0", fs.ModeDir|0o755)
	h.wantMode("/etc/enpu/ns.job/2_0/npu_info.config", 0o644)
	h.wantMode("/share/2", fs.ModeDir|0o700)
	h.wantMode("/share/2/"+die, 0o666)

	h.must(os.WriteFile(h.at("/share/2/"+die), []byte("turns"), 0))
	h.serve(sharer("b", 1), "job", 2)
	h.settle()
	h.want("*", "")
	if text, err = os.ReadFile(h.at("/share/2/" + die)); string(text) != "turns" {
		t.Errorf("the chip's file is %q, %v", text, err)
	}
}

func TestANumberIsFreeOnceItsPodHasBeenGoneForAWhile(t *testing.T) {
	h := newHost(t)
	a, b, c, d := sharer("a", 0), sharer("b", 1), sharer("c", 2), sharer("d", 3)
	h.serve(a, "one", 1)
	h.serve(b, "one", 1)
	h.serve(c, "two", 1)
	h.serve(d, "two", 11)
	all := "ns.one/1_0 ns.one/1_1 ns.two/11_0 ns.two/1_2"
	h.pass(0)
	h.pass(time.Hour)
	h.want("*/*", all) // the pods are not known

	h.SetSharers([]core.Sharer{b, c, d}, true)
	if wait := h.pass(0); wait != Grace {
		t.Errorf("it would look again in %v", wait)
	}
	h.pass(Grace - time.Second)
	h.want("*/*", all)
	if wait := h.pass(time.Second); wait != 0 {
		t.Errorf("it would look again in %v", wait)
	}
	h.serve(sharer("e", 0), "two", 1)
	h.want("*/*", "ns.one/1_1 ns.two/11_0 ns.two/1_0 ns.two/1_2")
}

func TestADirectoryStaysWithThePodThatGotIt(t *testing.T) {
	h := newHost(t)
	h.serve(sharer("a", 0), "one", 0)
	h.serve(sharer("b", 1), "two", 0)
	// kubelet asked for b first.
	h.settle(sharer("b", 0))
	h.want("*/*", "ns.one/0_0 ns.two/0_1")
	// It has just started, and lists nothing.
	h.settle(core.Sharer{UID: "a", Namespace: "ns"})
	h.want("*/*", "ns.one/0_0")
	h.serve(sharer("c", 0), "one", 0)
	h.settle(sharer("c", 0))
	h.want("*/*", "ns.one/0_1")
}

func TestAChipHasNoMoreNumbersThanTheLibrary(t *testing.T) {
	h := newHost(t)
	var pods []core.Sharer
	for n := range maxNumbers {
		pods = append(pods, sharer(fmt.Sprint("pod", n), unit.ID(n)))
		dir := h.at(fmt.Sprint("/etc/enpu/ns.old/0_", n))
		h.must(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, ownerFile), fmt.Appendf(nil, "pod%d %d\n", n, n), 0o644))
	}
	h.SetSharers(pods, true)
	if _, err := h.give(sharer("late", 200), "new", 0); err == nil || !strings.Contains(err.Error(), "all 100 numbers") {
		t.Fatal(err)
	}
	h.want("*", "ns.old")
	h.SetSharers(slices.Delete(slices.Clone(pods), 42, 43), true)
	h.serve(sharer("late", 200), "new", 0)
	h.want("*/0_42", "ns.new/0_42")
}

func TestTheDirectoriesOfHuaweisPluginAreTakenOver(t *testing.T) {
	h := newHost(t)
	for _, dir := range []string{"ns.live/0_0", "ns.live/0_1", "ns.ended/0_2", "other.live/0_3", "vcann-rt/0_4", "ns.notes/0_04", "empty.d"} {
		h.must(os.MkdirAll(h.at("/etc/enpu/"+dir), 0o755))
	}
	h.must(os.MkdirAll(h.at("/share/0/"+die), 0o755), os.Chmod(h.at("/share/0"), 0o666), os.Chmod(h.at("/share"), 0o666), os.Chmod(h.at("/etc/enpu/ns.ended"), 0o666))
	ours := sharer("ours", 9)
	h.must(powerless(func() error { _, err := h.give(ours, "live", 0); return err }))
	h.wantMode("/share/0/"+die, 0o666)

	old := core.Sharer{UID: "old", Namespace: "ns", Job: "relabelled", Inherited: true}
	h.settle(ours, old)
	h.want("*.*/0_?", "ns.ended/0_2 ns.live/0_0 ns.live/0_1 ns.live/0_4")
	old.Job = "live"
	h.settle(ours, old)
	h.want("*.*/0_?", "ns.live/0_0 ns.live/0_1 ns.live/0_4")
	ours.Job, ours.Inherited = "live", true // our state was wiped
	h.settle(ours)
	h.want("*/*", "ns.live/0_4 ns.notes/0_04 vcann-rt/0_4")
	h.want("e*", "empty.d")
}

func TestARefusalLeavesNothing(t *testing.T) {
	for why, c := range map[string]struct{ job, die, link string }{
		"is no job's name":          {job: "a/../../../out", die: die},
		"has not told the die id":   {job: "job"},
		"the die id of":             {job: "job", die: "../../out"},
		"ns.job is not a directory": {"job", die, "/etc/enpu/ns.job"},
		"0 is not a directory":      {"job", die, "/share/0"},
		"is not a regular file":     {"job", die, "/share/0/" + die},
		"file exists":               {"job", die, "/etc/enpu/.npuguard.tmp/stuck"},
	} {
		h := newHost(t)
		h.must(os.MkdirAll(h.at("/etc/enpu"), 0o755), os.Mkdir(h.at("/share"), 0o755), os.Mkdir(h.at("/out"), 0o755))
		if c.link != "" {
			h.must(os.MkdirAll(filepath.Dir(h.at(c.link)), 0o755), os.Symlink(h.at("/out"), h.at(c.link)))
		}
		tree := func() (paths []string) {
			h.must(filepath.WalkDir(h.cfg.Root, func(path string, _ fs.DirEntry, err error) error { paths = append(paths, path); return err }))
			return paths
		}
		before := tree()
		_, err := h.Give(sharer("a", 0), &pb.Chip{Part: &pb.Part{DieId: c.die}}, &pb.AllocatorMemory_Quota{Job: c.job})
		if after := tree(); err == nil || !strings.Contains(err.Error(), why) || !slices.Equal(before, after) {
			t.Errorf("got %v, want %q; there is %v", err, why, after)
		}
	}
}

func TestAnnotationsAreReadStrictly(t *testing.T) {
	for _, c := range []struct{ key, value, flaw string }{
		{annotationCores, "1", ""}, {annotationCores, "100", ""}, {annotationPolicy, "best-effort", ""},
		{annotationCores, "0", `aicoreQuota is "0"`}, {annotationCores, "101", "1 to 100"}, {annotationCores, "-5", "1 to 100"},
		{annotationCores, "", "aicoreQuota is missing"}, {annotationMemory, "", "hbmQuota is missing"}, {annotationPolicy, "", "policy is missing"},
		{annotationMemory, "0", "hbmQuota"}, {annotationMemory, "2Gi", "hbmQuota"}, {annotationMemory, "1\naicore-quota=100", "hbmQuota"},
		{annotationPolicy, "1", "one of fixed-share, elastic, best-effort"}, {annotationMemory, strings.Repeat("9", 9999), "hbmQuota"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Labels: map[string]string{"deploy-name": "job"},
			Annotations: map[string]string{annotationCores: "50", annotationMemory: "2048", annotationPolicy: "elastic"},
		}}
		if pod.Annotations[c.key] = c.value; c.value == "" {
			delete(pod.Annotations, c.key)
		}
		if flaw := Of(pod).GetFlaw(); !strings.Contains(flaw, c.flaw) || (flaw == "") != (c.flaw == "") || len(flaw) > 200 {
			t.Errorf("%s=%.20q has the flaw %q, want %q", c.key, c.value, flaw, c.flaw)
		}
	}
}
