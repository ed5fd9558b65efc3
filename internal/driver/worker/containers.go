package worker

import (
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/npuguard/npuguard/internal/driver"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Containers lists those in which the processes run, each once. It goes by the names of their cgroups, which every
// runtime makes from the container's id, and kubelet from the pod's. A process that is on the host, or has ended, is in none.
// It reports whether any cgroup could be read; if not, nothing is known.
func (d *Driver) Containers(pids []driver.PID) (containers []*pb.Claimant, known bool) {
	if len(pids) == 0 || d.config.Kind == Sim { // a simulated process has the id of some other
		return nil, false
	}
	proc, err := procfs.NewFS(d.files.Proc)
	if err != nil {
		return nil, false
	}
	// The last of each counts, as the node may itself be a container. systemd writes a UID's dashes as underscores.
	container, pod := regexp.MustCompile(`.*\b([0-9a-f]{64})\b`), regexp.MustCompile(`.*\bpod([0-9a-f_-]{32,36})\b`)
	for _, pid := range slices.Sorted(slices.Values(pids)) {
		var groups []procfs.Cgroup
		if process, err := proc.Proc(int(pid)); err == nil {
			groups, _ = process.Cgroups()
		}
		known = known || len(groups) > 0
		for _, group := range groups {
			id := container.FindStringSubmatch(group.Path)
			if id == nil {
				continue
			}
			found := &pb.Claimant{Container: id[1], Pid: int32(pid)}
			if uid := pod.FindStringSubmatch(group.Path); uid != nil {
				found.PodUid = strings.ReplaceAll(uid[1], "_", "-")
			}
			if !slices.ContainsFunc(containers, func(c *pb.Claimant) bool { return c.GetContainer() == found.Container }) {
				containers = append(containers, found)
			}
			break
		}
	}
	return containers, known
}
