package doctor

import (
	"cmp"
	"context"
	"strings"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/services/allocator/jobfiles"
	"github.com/npuguard/npuguard/services/allocator/quota"
	"github.com/npuguard/npuguard/services/allocator/slownode"
)

// checkJobs only warns of what leaves chips to be given out all the same.
func (e *exam) checkJobs(ctx context.Context, client *kube.Client) {
	if e.KubeletDir == "" || e.DryRun || !e.examines(role.Allocator) {
		return
	}
	if e.SoftShareDir != "" {
		e.checkQuotaFolders()
	}
	if e.JobFilesDir != "" {
		var unwritable []string
		for _, dir := range jobfiles.Parents(e.JobFilesDir) {
			if err := writable(dir); err != nil {
				unwritable = append(unwritable, err.Error())
			}
		}
		if unwritable != nil {
			e.add("job-folders", Warning, strings.Join(unwritable, "; "), "in a container, mount the host's folders for writing; or set --job-files-dir, empty for no such files")
		} else {
			e.pass("job-folders", "%s can be written", strings.Join(jobfiles.Parents(e.JobFilesDir), " and "))
		}
		e.checkRights(ctx, client, "job-configmaps", jobfiles.Access(), "grant these by a ClusterRole, as the chart's volcano.jobFiles does, or jobs miss their signal to restart")
	}
	if e.SlowNode {
		e.checkRights(ctx, client, "slow-node", slownode.Access(), "grant these for steptime-dtpgroup by a Role, as the chart's slowNode does")
	}
}

func (e *exam) checkQuotaFolders() {
	jobs, chips := quota.Config{ShareDir: e.SoftShareDir, Root: e.SoftShareRoot}.Dirs()
	if err := cmp.Or(writable(jobs), writable(chips)); err != nil {
		e.add("quota-folders", Failed, err.Error(), "in a container, mount the host's folders for writing under --soft-share-root, or every pod is refused")
		return
	}
	e.pass("quota-folders", "%s and %s can be written", jobs, chips)
}

func (e *exam) checkRights(ctx context.Context, client *kube.Client, name string, needs []kube.Access, fix string) {
	switch refused, err := refusals(ctx, client, needs); {
	case err != nil:
		e.add(name, Warning, err.Error(), "check that this node can reach the API server")
	case len(refused) > 0:
		e.add(name, Warning, "may not "+strings.Join(refused, ", "), fix)
	default:
		e.pass(name, "the allocator may read what it needs")
	}
}
