package kubectl

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/digest"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("NPUGUARD_LANG", "en") // whatever the developer's locale
	m.Run()
}

// shown runs a command on a node "a" with one chip, whose ConfigMap says that it was written at one time, and was stored at another.
func shown(t *testing.T, line string, chip *pb.ChipHealth, written, stored time.Time) (status int, text string) {
	t.Helper()
	chip.Chip = &pb.Chip{Name: "Ascend910-0"}
	health := &pb.Health{Chips: []*pb.ChipHealth{chip}, Inventory: &pb.Inventory{
		Product: pb.Product_PRODUCT_A3, NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910", Chips: []*pb.Chip{chip.GetChip()},
	}}
	o := deviceinfo.RenderWithin(deviceinfo.MaxBytes, health, nil, nil, written.Unix())
	digest.Source{Health: health}.Put(o, written.Unix(), digest.MaxBytes)
	fields := func(key string, at time.Time) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Time: &metav1.Time{Time: at}, FieldsV1: metav1.NewFieldsV1(`{"f:data":{"f:` + key + `":{}}}`)}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{Kind: "ConfigMap", APIVersion: "v1"}, Data: o.Data,
			ObjectMeta: metav1.ObjectMeta{Annotations: o.Annotations, ManagedFields: []metav1.ManagedFieldsEntry{
				fields(deviceinfo.KeyDeviceInfo, stored), fields("an-order", time.Now()),
			}},
		})
	}))
	defer server.Close()
	empty := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	streams, _, out, notes := genericiooptions.NewTestIOStreams()
	status = Run(t.Context(), append(strings.Fields(line), "--kubeconfig", empty, "--server", server.URL), streams)
	return status, out.String() + notes.String()
}

func TestADeadNodeIsStaleThoughItsClockRanAhead(t *testing.T) {
	now := time.Now()
	if status, text := shown(t, "status a", &pb.ChipHealth{}, now.AddDate(1, 0, 0), now); status != 0 || !strings.Contains(text, "No chip is out") {
		t.Errorf("while it lives: %d, %s", status, text)
	}
	status, text := shown(t, "status a", &pb.ChipHealth{}, now.AddDate(1, 0, 0), now.Add(-time.Hour))
	if status != exitPartial || !strings.Contains(text, "1 unknown") || strings.Contains(text, "No chip is out") {
		t.Errorf("an hour after its last write: %d, %s", status, text)
	}
}

func TestABadChipThatIsInServiceIsNamed(t *testing.T) {
	for want, chip := range map[string]*pb.ChipHealth{"a: chip 0 degraded": {NetworkUnhealthy: true}, "a: chip 0 unreadable": {Blind: "the driver does not answer"}} {
		if _, text := shown(t, "status a", chip, time.Now(), time.Now()); !strings.Contains(text, want) {
			t.Errorf("want %q in %s", want, text)
		}
	}
}

func TestOnlyTheTextFollowsTheLocale(t *testing.T) {
	t.Setenv("NPUGUARD_LANG", "")
	t.Setenv("LC_ALL", "zh_CN.UTF-8")
	for line, chinese := range map[string]bool{
		"status a": true, "status a -o wide": true, "why a 0": true,
		"status a --lang en": false, "status a -o json": false, "why a 0 -o yaml --lang zh": false, "release a 0": false,
	} {
		chip := &pb.ChipHealth{}
		npu.AddFault(chip, &pb.Fault{Code: 0x80E18005, Spelling: "80E18005", Level: pb.Level_LEVEL_RESTART_NPU, Unhealthy: true})
		_, text := shown(t, line, chip, time.Now(), time.Now().Add(-time.Hour))
		if regexp.MustCompile(`\p{Han}`).MatchString(text) != chinese {
			t.Errorf("%s:\n%s", line, text)
		}
	}
}

func TestTextStaysTextInYAML(t *testing.T) {
	chip := &pb.ChipHealth{Blind: "a\u202eb\x1b[2J\u2028", Faults: []*pb.Fault{{Code: 0x80E18005, Spelling: "80E18005"}}}
	_, text := shown(t, "why a 0 -o yaml", chip, time.Now(), time.Now())
	if strings.ContainsAny(text, "\u202e\x1b\u2028") || !strings.Contains(text, `a\u202eb`) || !strings.Contains(text, ` code: "80E18005"`) {
		t.Errorf("got %q", text)
	}
}
