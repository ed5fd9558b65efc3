package doctor_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/examples/config"
	"github.com/npuguard/npuguard/internal/cli/doctor"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/leaktest"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
)

func TestMain(m *testing.M) {
	worker.RunIfChild()
	// No test may reach a cluster that it did not start.
	_ = os.Unsetenv("KUBECONFIG")
	_ = os.Unsetenv("KUBERNETES_SERVICE_HOST")
	leaktest.Main(m)
}

// patient is a sound node with the simulated library, until a test breaks it.
type patient struct {
	doctor.Config
	t   *testing.T
	sim *simulator.Simulator
}

func newPatient(t *testing.T, hardware simulator.Hardware) *patient {
	t.Helper()
	p, root := &patient{t: t}, t.TempDir()
	socket := filepath.Join(root, "sim.sock")
	var err error
	p.sim, err = simulator.Start(simulator.Config{Socket: socket, Hardware: hardware, Sparse: true})
	p.must(err)
	t.Cleanup(p.sim.Close)
	p.Config = doctor.Config{
		Node: "node-1", Process: doctor.Process{Admin: true}, ConfigDir: filepath.Join(root, "config"), Resets: true,
		Driver: worker.Config{
			Kind: worker.DCMI, Library: simlib.Build(t, simlib.Current), LingquLibrary: simlib.BuildLingqu(t), SimSocket: socket,
			StateDir: statedir.Dir(filepath.Join(root, "state")), QueryLimit: time.Minute,
		},
	}
	p.must(os.CopyFS(p.ConfigDir, config.Files))
	p.NICMap, p.TopologyDir = filepath.Join(root, "nics.json"), root
	p.write(filepath.Join(root, "atlas_950_1.json"), "{}")
	p.write(filepath.Join(root, "atlas_350_3.json"), "{}")
	return p
}

func (p *patient) must(errs ...error) {
	p.t.Helper()
	if err := errors.Join(errs...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *patient) write(path, text string) {
	p.must(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

// examine runs the doctor. Each finding is "status name: words", with words from its detail or its fix,
// and every warning and failure must be among them. It returns the report as JSON.
func (p *patient) examine(findings ...string) string {
	p.t.Helper()
	report := doctor.Run(p.t.Context(), p.Config)
	var text, asJSON strings.Builder
	p.must(report.WriteText(&text), report.WriteJSON(&asJSON))
	failures := slices.ContainsFunc(findings, func(f string) bool { return strings.HasPrefix(f, "failed") })
	for _, c := range report.Checks {
		i := slices.IndexFunc(findings, func(f string) bool {
			words, same := strings.CutPrefix(f, string(c.Status)+" "+c.Name+": ")
			return same && strings.Contains(c.Detail+" "+c.Fix, words)
		})
		bad := c.Status == doctor.Warning || c.Status == doctor.Failed
		if i >= 0 {
			findings = slices.Delete(findings, i, i+1)
		}
		if bad && (i < 0 || c.Fix == "" || !strings.Contains(text.String(), "fix: "+c.Fix)) {
			p.t.Errorf("not expected, or without its fix: %+v", c)
		}
	}
	if len(findings) > 0 || report.Failed() != failures {
		p.t.Errorf("failed: %v; missing %q from:\n%s", report.Failed(), findings, &text)
	}
	return asJSON.String()
}

func TestSoundNodesPassAndAreLeftAsTheyWere(t *testing.T) {
	for _, hardware := range simulator.AllHardware() {
		t.Run(string(hardware), func(t *testing.T) {
			p := newPatient(t, hardware)
			p.must(p.sim.Raise(0, 0x80E18005))
			first := p.sim.State().Chips[0]
			findings := []string{
				"ok codes: chips [0]: [80E18005]", "ok library: libdcmi.so", "skipped api-permissions: stands alone",
				"ok identity: chips [0]: die " + first.DieID + `, serial "` + first.Serial, "ok wear: 0 retired pages",
			}
			if hardware == simulator.Unknown {
				findings = append(findings, "warning inventory: does not know", "failed reset-groups: never reset")
			}
			if hardware == simulator.A5 {
				findings = append(findings, "ok topology: pod, with levels [0 1]; no level 3 (ROCE) of chips 0-7: there is no NIC map")
			}
			if hardware == simulator.Atlas350 {
				findings = append(findings, "warning topology: four-chip card, with levels [0]; no level 3")
			}
			var report doctor.Report
			p.must(json.Unmarshal([]byte(p.examine(findings...)), &report))
			if chips := report.Hardware.Chips; len(chips) != len(p.sim.State().Chips) || chips[0].Answers["boot-status"] != "booted" {
				t.Errorf("the report lists %+v", chips)
			}
			if slices.ContainsFunc(p.sim.Calls(), func(c simulator.Call) bool { return c.Func.Disrupts() }) {
				t.Error("a call disturbed a chip")
			}
			if _, err := os.Stat(string(p.Driver.StateDir)); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the state directory was made (%v)", err)
			}
		})
	}
}

func TestEachAilmentIsNamedWithItsCure(t *testing.T) {
	for name, c := range map[string]struct {
		hardware simulator.Hardware
		cause    func(*patient)
		findings []string
	}{
		"no library": {
			cause:    func(p *patient) { p.Driver.Library = filepath.Join(p.ConfigDir, "libdcmi.so") },
			findings: []string{"failed library: install the Ascend driver", "skipped inventory: no library"},
		},
		"no identity and no wear": {
			cause: func(p *patient) {
				p.must(p.sim.SetDriver(simulator.Driver{Identity: simulator.Blank}), p.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.ECC, Status: 87}))
			},
			findings: []string{"warning identity: neither a die id nor a serial number", "warning wear: DCMI error 87"},
		},
		"half an identity": {
			cause:    func(p *patient) { p.must(p.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Serial})) },
			findings: []string{"ok identity: no serial number (serial: DCMI error -8005"},
		},
		"not a library": {
			cause:    func(p *patient) { p.Driver.Library = filepath.Join(p.ConfigDir, configfile.TableName) },
			findings: []string{"failed inventory: ldd"},
		},
		"no driver": {
			cause:    func(p *patient) { p.must(p.sim.SetDriver(simulator.Driver{Absent: true})) },
			findings: []string{"failed inventory: npu-smi info"},
		},
		"no simulator": {
			cause: func(p *patient) {
				p.sim.Close()
				p.Driver.Kind, p.Driver.Library, p.Driver.LingquLibrary = worker.Sim, "", ""
			},
			findings: []string{"failed inventory: npuguard sim serve"},
		},
		"plain container": {
			cause: func(p *patient) {
				p.Process = doctor.Process{MissingPrograms: []string{"ps"}}
				p.must(p.sim.SetDriver(simulator.Driver{Privilege: simulator.PlainContainer}))
			},
			findings: []string{"failed privileges: could look idle", "warning programs: ps", "failed boot-status: privileged: true"},
		},
		"not root, with resets off": {
			cause: func(p *patient) {
				p.Process, p.Resets = doctor.Process{UID: 1000}, false
				p.must(p.sim.SetDriver(simulator.Driver{Privilege: simulator.NonRoot}))
			},
			findings: []string{"warning privileges: user 1000", "warning boot-status: run as root"},
		},
		"chip still booting": {
			cause:    func(p *patient) { p.must(p.sim.Unboot(2)) },
			findings: []string{"failed inventory: finish booting", "failed reset-groups: every chip"},
		},
		"chip off the bus": {
			cause: func(p *patient) {
				p.must(p.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Health, Status: call.NotReady, Chips: []npu.ChipID{2}}))
			},
			findings: []string{"failed health: chips [2]: the chip is off the bus"},
		},
		"query that crashes": {
			cause: func(p *patient) {
				p.must(p.sim.Break(simulator.Trouble{Effect: simulator.Crash, Func: call.Codes, Chips: []npu.ChipID{2}}))
			},
			findings: []string{"failed codes: chips [2]: ", "ok processes: 2"},
		},
		"too many subscribers": {
			cause: func(p *patient) {
				p.must(p.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Subscribe, Status: call.Occupied}))
			},
			findings: []string{"failed events: 64 subscribers"},
		},
		"no BMC": {
			hardware: simulator.A3,
			cause:    func(p *patient) { p.must(p.sim.SetDriver(simulator.Driver{BMCDown: true})) },
			findings: []string{"warning out-of-band: ipmi_si"},
		},
		"old driver": {
			hardware: simulator.A3,
			cause:    func(p *patient) { p.Driver.Library = simlib.Build(p.t, simlib.Old) },
			findings: []string{"failed reset-groups: brother", "warning out-of-band: upgrade", "warning identity: upgrade", "warning wear: upgrade"},
		},
		"no configuration": {
			cause:    func(p *patient) { p.must(os.RemoveAll(p.ConfigDir)) },
			findings: []string{"failed code-table: MindCluster release", "warning rules: faultCustomization.json"},
		},
		"bad configuration": {
			cause: func(p *patient) {
				for _, name := range configfile.Names() {
					p.write(filepath.Join(p.ConfigDir, name), "{\n\x1b[2J")
				}
			},
			findings: []string{"failed code-table: faultCode.json:2:", "failed rules: npuguard validate", "failed words: kg-config.json:2:1", "failed switch-table: SwitchFaultCode.json:2:1", "failed plugins: npuguard validate",
				"failed hang-detection: hangDetectionConfig.json:2:1", "failed device-names: deviceNameCustomization.json:2:1"},
		},
		"cards that have no resource of their own": {
			hardware: simulator.Duo,
			cause: func(p *patient) {
				p.MixedInsert = true
				p.write(filepath.Join(p.ConfigDir, configfile.NamesName), `[{"ResourceType":"Ascend310P","DevicePublicType":"acme.com/npu","DevicePublicNamePre":"acme"}]`)
			},
			findings: []string{"warning mixed-insert: offered as acme.com/npu: acme7 (Atlas 300I Duo)", "ok device-names: Ascend310P-0 is acme0", "ok inventory: as acme.com/npu"},
		},
		"state directory is a file": {
			cause:    func(p *patient) { p.write(string(p.Driver.StateDir), "") },
			findings: []string{"failed state-dir: not a directory"},
		},
		"a sentinel that cannot be kept": {
			cause:    func(p *patient) { p.Sentinel = "reboot-required" },
			findings: []string{"failed reboot-sentinel: not the full path"},
		},
		"state of a newer version": {
			cause:    func(p *patient) { p.write(filepath.Join(string(p.Driver.StateDir), "format"), "999\n") },
			findings: []string{"failed state-dir: the version of npuguard that wrote it"},
		},
		"no kubelet": {
			cause:    func(p *patient) { p.KubeletDir = p.kubeletDir() },
			findings: []string{"failed kubelet-device-plugins: --root-dir", "failed kubelet-pod-resources: --root-dir"},
		},
		"one dead socket": {
			cause: func(p *patient) {
				p.KubeletDir = p.kubeletDir()
				p.listen("device-plugins")
				p.must(p.listen("pod-resources").Close())
			},
			findings: []string{"ok kubelet-device-plugins: accepts", "failed kubelet-pod-resources: start kubelet"},
		},
		"no such kubeconfig": {
			cause:    func(p *patient) { p.Kubeconfig = filepath.Join(p.ConfigDir, "kubeconfig") },
			findings: []string{"failed api-permissions: correct --kubeconfig"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPatient(t, c.hardware)
			c.cause(p)
			p.examine(c.findings...)
		})
	}
}

func TestChipThatHangsIsAskedOnce(t *testing.T) {
	t.Parallel()
	p := newPatient(t, simulator.Ascend310B)
	p.Driver.QueryLimit = 5 * time.Second
	p.must(p.sim.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Health}))
	p.examine("failed health: did not answer", "skipped codes: no chip is left")
}

// kubeletDir makes a directory whose path is short enough for a socket, as a test's own may not be.
func (p *patient) kubeletDir() string {
	dir, err := os.MkdirTemp("", "kubelet")
	p.must(err)
	p.t.Cleanup(func() { p.must(os.RemoveAll(dir)) })
	return dir
}

// listen opens one of kubelet's sockets. Its file stays when it is closed, as after a crash.
func (p *patient) listen(service string) net.Listener {
	p.must(os.Mkdir(filepath.Join(p.KubeletDir, service), 0o755))
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(p.KubeletDir, service, "kubelet.sock")})
	p.must(err)
	l.SetUnlinkOnClose(false)
	p.t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestWhatTheDriverSaysCannotSteerATerminal(t *testing.T) {
	var out strings.Builder
	err := doctor.Report{Hardware: &doctor.Hardware{Model: "910\u009b2J"}}.WriteJSON(&out)
	if err != nil || !strings.Contains(out.String(), `"910\u009b2J"`) {
		t.Errorf("the report is %q (%v)", &out, err)
	}
}
