package readers

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
)

// record is all that others could see of one node's story.
type record struct {
	product
	versions    []version // of the ConfigMap, as a watch saw them
	moments     []moment
	jobs        []job // in the order in which Volcano placed them
	readings    []reading
	switchSteps []int // the versions with no switch fault, with each further one, and with none again
	storm       span
	quiet       span // from one write to the next, with nothing to tell

	status    string            // in JSON, at the end
	singleDie bool              // the driver's policy then
	warnings  map[string]string // what was said while a chip was held twice, by where
}

// version is one state of the ConfigMap.
type version struct {
	*corev1.ConfigMap
	spoiled bool // written by the story, with a wrong CheckCode
}

// span is a run of versions, and a time on the node's clock within which all were written.
type span struct {
	from, to int
	took     time.Duration
}

func (r *record) during(s span) []version { return r.versions[s.from:s.to] }

// ours returns the versions that npuguard wrote.
func (r *record) ours() []version {
	return slices.DeleteFunc(slices.Clone(r.versions), func(v version) bool { return v.spoiled })
}

// moment is the node at rest.
type moment struct {
	name    string
	version int // the newest of the ConfigMap
	node    *corev1.Node
	kubelet kubelettest.View
	pods    []*corev1.Pod // those that run
}

func (r *record) moment(t *testing.T, name string) moment {
	t.Helper()
	i := slices.IndexFunc(r.moments, func(m moment) bool { return m.name == name })
	if i < 0 {
		t.Fatalf("the story has no moment %q", name)
	}
	return r.moments[i]
}

// job is a pod that Volcano placed.
type job struct {
	pod   *corev1.Pod       // once it runs
	chips []string          // the ones meant, by their own names
	env   map[string]string // what its container was given
}

// deviceInfo is the key DeviceInfoCfg.
type deviceInfo struct {
	DeviceInfo struct {
		DeviceList map[string]string
		UpdateTime int64
	}
	SuperPodID, ServerIndex int32
	CheckCode               string
}

func (v version) info(t *testing.T) deviceInfo {
	t.Helper()
	return decode[deviceInfo](t, v.Data["DeviceInfoCfg"])
}

// list returns the names under the key that ends so.
func (r *record) list(t *testing.T, v version, suffix string) []string {
	t.Helper()
	return split(v.info(t).DeviceInfo.DeviceList[r.resource()+suffix])
}

// fault is an entry of the fault list.
type fault struct {
	Type   string               `json:"fault_type"`
	Chip   string               `json:"npu_name"`
	Level  string               `json:"fault_level"`
	Codes  string               `json:"fault_code"`
	ByCode map[string]timeLevel `json:"fault_time_and_level_map"`
}

type timeLevel struct {
	Time  int64  `json:"fault_time"`
	Level string `json:"fault_level"`
}

func (r *record) faults(t *testing.T, v version) []fault {
	t.Helper()
	return decode[[]fault](t, v.info(t).DeviceInfo.DeviceList[r.resource()+"-Fault"])
}

// baseDevice is an entry of the Node's annotation baseDeviceInfos.
type baseDevice struct {
	DeviceID      *int32
	IP            string
	SuperDeviceID *uint32
	Levels        json.RawMessage `json:"levelList"`
}

func baseDevices(t *testing.T, node *corev1.Node) map[string]baseDevice {
	t.Helper()
	return decode[map[string]baseDevice](t, node.Annotations["baseDeviceInfos"])
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%q is no %T: %v", text, value, err)
	}
	return value
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
