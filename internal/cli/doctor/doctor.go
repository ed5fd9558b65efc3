// Package doctor checks whether npuguard can work on this node, and says how to fix what stands in its way.
//
// It changes nothing: it writes no file, makes no driver call that touches a chip, and
// creates no object. Its report holds no credential and no chip's address.
package doctor

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/sentinel"
	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
)

// ioTimeout is how long kubelet and the API server have for each answer.
const ioTimeout = 10 * time.Second

// Config is how npuguard is going to be run.
type Config struct {
	Node string
	// Driver is used read-only, whatever it says.
	Driver     worker.Config
	Process    Process
	ConfigDir  string
	HooksDir   string
	KubeletDir string // empty if there is to be no allocator
	Kubeconfig string
	Sentinel   sentinel.File // empty if none is kept
	// NICMap and TopologyDir are read on A5 only.
	NICMap, TopologyDir string
	// Resets makes a failure of what only resets need. Otherwise that is a warning.
	Resets bool
	// Evicts adds the rights that --reset-drain=evict needs.
	Evicts bool
	// JobFilesDir is where jobs' files are kept; empty if they are not.
	JobFilesDir string
	// SoftShareDir is empty without soft sharing. It is seen under SoftShareRoot.
	SoftShareDir, SoftShareRoot string
	// SlowNode adds the right that --slow-node needs.
	SlowNode bool
	// SingleDie is the multi-die policy that an A3 is to have.
	SingleDie bool
	// MixedInsert gives each kind of 310P card a resource.
	MixedInsert bool
	// Asked is how the chips are to be divided.
	Asked unit.Asked
	// DRA offers them by Dynamic Resource Allocation, with CDI files in CDIDir.
	DRA    bool
	CDIDir string
	// DryRun leaves out what only writing to Kubernetes and kubelet needs.
	DryRun bool
	// Service keeps to what one service needs, for where each has its own container and account. Empty for all.
	Service role.Role
}

// Status is how a check came out.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning" // npuguard works, with less
	Failed  Status = "failed"
	Skipped Status = "skipped" // it does not apply, or an earlier failure prevents it
)

// Check is the outcome of one check.
type Check struct {
	// Name is stable, for scripts.
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix is what to do about a warning or a failure.
	Fix string `json:"fix,omitempty"`
}

// Report is all that was found.
type Report struct {
	Version  string    `json:"version"`
	Platform string    `json:"platform"`
	Kernel   string    `json:"kernel"`
	Driver   string    `json:"driver"`
	Hardware *Hardware `json:"hardware,omitempty"` // nil if the driver listed none
	Checks   []Check   `json:"checks"`
}

// Failed reports whether any check did.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == Failed })
}

// Run makes every check that earlier ones allow.
func Run(ctx context.Context, config Config) Report {
	var host unix.Utsname
	_ = unix.Uname(&host) // fails only on a bad pointer
	config.Driver.ReadOnly = true
	e := &exam{Config: config, report: Report{
		Version: version.String(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Kernel: unix.ByteSliceToString(host.Release[:]), Driver: string(config.Driver.Kind),
	}}
	if e.makesVNPUs() || e.covers("driver", role.Detector, role.Resetter, role.Hookrunner) {
		e.checkPrivileges()
		e.checkMakingVNPUs()
		e.checkDriver(ctx)
	}
	if e.covers("policy", role.Upgrader) {
		e.checkPolicy()
		e.checkSwitchTable()
	}
	if e.covers("plugins", role.Hookrunner) {
		e.checkPlugins()
	}
	e.checkHangFile()
	e.checkNamesFile()
	e.checkStateDir()
	if e.Sentinel != "" && e.covers("reboot-sentinel", role.Resetter) {
		e.checkSentinel()
	}
	if e.covers("kubelet", role.Allocator) {
		e.checkKubelet(ctx)
	}
	if e.offersByDRA() {
		e.checkDRAFolders()
	}
	if e.covers("api-permissions", role.Cmwriter, role.Allocator) {
		e.checkAPI(ctx)
	}
	return e.report
}

// covers reports whether any of the services is being examined. If none is, it says where the checks can be made.
func (e *exam) covers(name string, users ...role.Role) bool {
	if slices.ContainsFunc(users, e.examines) {
		return true
	}
	e.skip(name, fmt.Sprintf("the %s does not need it: run the doctor where the %s runs", e.Service, users[0]))
	return false
}

func (e *exam) examines(service role.Role) bool { return e.Service == "" || e.Service == service }

// exam is a run of checks.
type exam struct {
	Config
	report Report
}

// add makes the text safe for a terminal, as much of it comes from the driver, from files or from a server.
func (e *exam) add(name string, status Status, detail, fix string) {
	e.report.Checks = append(e.report.Checks, Check{Name: name, Status: status, Detail: words.Safe(detail), Fix: words.Safe(fix)})
}

func (e *exam) pass(name, format string, args ...any) {
	e.add(name, OK, fmt.Sprintf(format, args...), "")
}

func (e *exam) skip(name, why string) { e.add(name, Skipped, why, "") }

// forResets is the status of lacking something that only resets need.
func (e *exam) forResets() Status {
	if e.Resets {
		return Failed
	}
	return Warning
}
