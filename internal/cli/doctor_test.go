package cli

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/cli/doctor"
)

func TestDoctorReportsAndFails(t *testing.T) {
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	dir := t.TempDir()
	var out strings.Builder
	cmd := doctorCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetArgs([]string{
		"--json", "--node-name", "node-1", "--state-dir", dir, "--config-dir", dir, "--kubelet-dir=",
		"--dcmi-library", filepath.Join(dir, "libdcmi.so"),
	})
	err := cmd.Execute()
	var report doctor.Report
	if bad := json.Unmarshal([]byte(out.String()), &report); bad != nil || !report.Failed() || !errors.Is(err, errUnwell) {
		t.Errorf("with no library the command gave %v, and printed:\n%s", err, &out)
	}
}
