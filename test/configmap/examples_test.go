package configmap

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// recording is what a plugin left in a cluster.
type recording struct {
	ConfigMap corev1.ConfigMap
	Events    []corev1.Event
	Node      struct{ Labels, Annotations map[string]string }
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func manual(t *testing.T) string {
	page, err := os.ReadFile("../../docs/reference/configmap.md")
	bustest.Must(t, err)
	return string(page)
}

// addExamples adds cases for the manual's ConfigMaps and, if NPUGUARD_REFERENCE_DIR is set, for those of Huawei's plugin.
func addExamples(t *testing.T, cases map[string]func(*cluster)) {
	blocks := yamlBlock.FindAllStringSubmatch(manual(t), -1)
	if len(blocks) != 2 {
		t.Fatalf("the manual has %d ConfigMaps, and the test knows of two", len(blocks))
	}
	for i, block := range blocks {
		var r recording
		bustest.Must(t, yaml.UnmarshalStrict([]byte(block[1]), &r.ConfigMap))
		cases[fmt.Sprint("adopt manual ", i)] = adopts(r.ConfigMap.Data)
		if i == 0 {
			cases["write manual"] = writes("frequency-isolation", r)
		}
	}

	dir := os.Getenv("NPUGUARD_REFERENCE_DIR")
	if dir == "" {
		return
	}
	each := func(pattern string, use func(name string, text []byte)) {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		if len(paths) == 0 {
			t.Fatalf("%s has no %s", dir, pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			bustest.Must(t, err)
			use(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), text)
		}
	}
	each("golden/*.json", func(name string, text []byte) {
		var r recording
		bustest.Must(t, yaml.Unmarshal(text, &r))
		cases["adopt "+name], cases["write "+name] = adopts(r.ConfigMap.Data), writes(name, r)
	})
	each("data/samples/*.yaml", func(name string, text []byte) {
		var object corev1.ConfigMap
		bustest.Must(t, yaml.Unmarshal(text, &object))
		cases["adopt "+name] = adopts(object.Data)
	})
	each("data/samples/upgrade-fault-reason.json", func(name string, text []byte) {
		cases["adopt "+name] = adopts(map[string]string{deviceinfo.KeyIsolated: list(1), deviceinfo.KeyReasons: string(text)})
	})
}

func adopts(data map[string]string) func(*cluster) {
	return func(c *cluster) {
		var reasons map[string][]deviceinfo.Reason
		c.must(yaml.Unmarshal([]byte(data[deviceinfo.KeyReasons]), &reasons))
		c.overwrite(data)
		c.start()
		v := c.view()
		equal(c.t, "the list", strings.Join(v.Isolated, ","), data[deviceinfo.KeyIsolated])
		for _, chip := range v.Isolated {
			if !slices.Contains(v.Unhealthy, chip) || len(v.Reasons[chip]) == 0 {
				c.t.Errorf("%s is listed, with the reasons %v, and the unhealthy chips are %v", chip, v.Reasons[chip], v.Unhealthy)
			}
		}
		for chip, want := range reasons {
			equal(c.t, "the reasons of "+chip, fmt.Sprint(v.Reasons[chip]), fmt.Sprint(want))
		}
	}
}

// enact brings about the situation of a recording, and says which chips the resetter would then mark.
func (c *cluster) enact(situation string) (marked []*pb.RepairMark) {
	switch situation {
	case "healthy", "autofill":
	case "active-fault", "reset-during":
		c.report(1, severe, on)
	case "reset-budget-exhausted":
		c.report(1, severe, on)
		marked = []*pb.RepairMark{{Chip: 1}}
	case "reset-after":
		c.comeAndGo(1)
	case "a3-outband-reset-after":
		c.comeAndGo(5)
	case "frequency-isolation":
		c.isolateByRule(1)
		marked = []*pb.RepairMark{{Chip: 1}}
	case "auto-released":
		c.isolateByRule(0, 1, 2, 3, 4, 5, 6, 7)
		c.awaitView("the isolations", func(v deviceinfotest.View) bool { return len(v.Isolated) == 8 })
		c.advance(601 * time.Second)
		c.AwaitFacts("upgrade.released", 8)
	default:
		c.t.Fatalf("the test does not know the situation %q", situation)
	}
	return marked
}

func (c *cluster) comeAndGo(chip uint32) {
	c.report(chip, severe, on)
	c.awaitView("the fault", func(v deviceinfotest.View) bool { return len(v.Faults) == 1 })
	c.report(chip, severe, off)
}

var (
	times       = regexp.MustCompile(`(_time\\?"|UpdateTime"):\d+|"CheckCode":"[0-9a-f]{64}"|nodeName:[^,]+|Time:.*`)
	releaseOnly = regexp.MustCompile(`,"release_time":\d+,"release_type":"Auto"`)
)

func timeless(text string) string { return times.ReplaceAllString(text, "$1*") }

// writes compares all that we write with a recording of the same situation, byte for byte but for times.
func writes(situation string, want recording) func(*cluster) {
	return func(c *cluster) {
		// With our own code right for our own text, this shows that both plugins hash alike.
		_, err := deviceinfotest.Parse(want.ConfigMap.Data)
		c.must(err)
		keys := []string{deviceinfo.KeyDeviceInfo, deviceinfo.KeyIsolated, deviceinfo.KeyReasons, deviceinfo.KeySwitchInfo}
		switch situation {
		case "a3-outband-reset-after":
			c.inventory = a3()
		case "autofill":
			c.overwrite(map[string]string{deviceinfo.KeyIsolated: list(1)})
			keys = keys[1:] // the incumbent leaves this chip healthy
		case "auto-released":
			c.releaseAfterTenMinutes()
		}
		c.config.Pod = "plugin-pod"
		c.start()
		c.resetter(&pb.ResetterState{Repairs: c.enact(situation)})
		for _, event := range want.Events {
			if !strings.HasPrefix(event.Reason, "HotReset") { // those are worded by a plugin
				c.awaitLike(event)
			}
		}
		same := func(what string, get func() map[string]string, want map[string]string, keys []string) {
			defer func() {
				for _, key := range keys {
					equal(c.t, what+" "+key, timeless(get()[key]), timeless(want[key]))
				}
			}()
			c.pass(what, func() bool {
				got := get()
				return !slices.ContainsFunc(keys, func(key string) bool { return timeless(got[key]) != timeless(want[key]) })
			})
		}
		same("the ConfigMap's", func() map[string]string { return c.object().Data }, want.ConfigMap.Data, keys)
		c.view()
		delete(want.Node.Labels, corev1.LabelHostname)
		if situation == "auto-released" {
			delete(want.Node.Annotations, deviceinfo.AnnotationResetInfo) // left by a resetter, and this test has none
		}
		same("the Node's label", func() map[string]string { return c.node().Labels }, want.Node.Labels, slices.Collect(maps.Keys(want.Node.Labels)))
		same("the Node's annotation", func() map[string]string { return c.node().Annotations }, want.Node.Annotations, slices.Collect(maps.Keys(want.Node.Annotations)))
	}
}

func (c *cluster) awaitLike(want corev1.Event) {
	form := func(e corev1.Event) string {
		e.Message, _, _ = strings.Cut(e.Message, ", faultWords:") // which we add to the incumbent's text
		return fmt.Sprint(e.Type, e.Action, e.InvolvedObject.Kind, e.InvolvedObject.Namespace, e.Source.Component, e.ReportingController,
			e.ReportingInstance == e.InvolvedObject.Name, timeless(releaseOnly.ReplaceAllString(e.Message, "")))
	}
	c.pass("an Event like "+form(want), func() bool {
		return slices.ContainsFunc(c.events(want.Reason), func(e corev1.Event) bool { return form(e) == form(want) })
	})
}
