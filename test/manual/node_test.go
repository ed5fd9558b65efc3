//go:build manual

package manual

import (
	"os"
	"strings"

	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
	"github.com/npuguard/npuguard/test/rig"
)

const firstNode = "worker-3"

type node struct {
	*rig.Node
	address string
	kubelet *kubelettest.Kubelet // nil if it has none
}

func (s *story) here() *node {
	if s.node == nil {
		s.fail("no node has been set up")
	}
	return s.node
}

func (s *story) addNode(args []string) {
	n, name, has := &node{address: s.address(1 + len(s.nodes))}, firstNode, map[string]bool{}
	var opts rig.Options
	var flags []string
	for i, arg := range args {
		switch hardware, isHardware := strings.CutPrefix(arg, "hardware="); {
		case isHardware:
			opts.Chips.Hardware = simulator.Hardware(hardware)
		case strings.HasPrefix(arg, "state="):
			opts.StateDir = strings.TrimPrefix(arg, "state=")
		case strings.HasPrefix(arg, "-"):
			flags = append(flags, arg)
		case strings.Contains(" resets kube hub kubelet dra sim stopped ", " "+arg+" "):
			has[arg] = true
		case i == 0:
			name = arg
		default:
			s.fail("a node cannot be %q", arg)
		}
	}
	if s.nodes[name] != nil {
		s.fail("the story has a %s already: name another, or say fresh", name)
	}
	opts.Resets, opts.Args = has["resets"], append(opts.Args, "--node-name", name, "--http-listen", n.address)
	opts.SimDriver = has["sim"]
	if has["kube"] {
		s.cluster().AddNode(s.t, name)
		opts.Args = append(opts.Args, "--kubeconfig", s.kube.Kubeconfig)
	}
	if has["hub"] {
		opts.Args = append(opts.Args, hubtest.Flags(s.fleet().NodeAccess(name))...)
	}
	if has["kubelet"] {
		n.kubelet = kubelettest.New(s.t)
		opts.Args = append(opts.Args, "--kubelet-dir", n.kubelet.Dir, "--chip-access", "env", "--job-files-dir", s.path(name))
		if has["dra"] {
			n.kubelet.ServeDRA()
			opts.Args = append(opts.Args, "--allocation", "dra", "--cdi-dir", s.t.TempDir())
		}
	}
	opts.Args, s.targets = append(opts.Args, flags...), append(s.targets, "http://"+n.address)
	n.Node = bench.NewNode(s.t, opts)
	n.Name, s.nodes[name] = name, n
	s.moveTo(n.Name)
	if !has["stopped"] {
		s.start(nil)
	}
}

func (s *story) start(flags []string) {
	n := s.here()
	n.Args = append(n.Args, flags...)
	n.Start()
	if n.kubelet != nil {
		n.AwaitReady(role.Allocator)
	}
	s.calm = s.scrape()
}

// refit gives a stopped node other hardware.
func (s *story) refit(args []string) {
	n := s.here()
	n.Chips.Close()
	n.Chips = simtest.Start(s.t, n.Dir, simulator.Config{Hardware: simulator.Hardware(args[0]), Clock: n.Clock.Clock})
}

// job has kubelet list the pod with the chips, or with "ends" no longer.
func (s *story) job(args []string) {
	kubelet, pod := s.here().kubelet, kubelettest.Pod{Namespace: "default", Name: args[0]}
	switch {
	case kubelet == nil:
		s.fail("the node has no kubelet")
	case args[1] == "ends":
		kubelet.Release(pod)
	default:
		kubelet.Hold(pod, "huawei.com/Ascend910", pick.Each(args[1:], func(chip string) string { return "Ascend910-" + chip })...)
	}
}

func (s *story) atHub(args []string) {
	switch h := s.fleet(); args[0] {
	case "stop":
		h.Kill(0)
	case "start":
		h.Restart(0)
	case "web":
		s.targets = append(s.targets, bench.ServeFleet(s.t, hubtest.Flags(h.Access(role.Observer, "web"))))
	case "issue":
		s.check(os.Symlink(h.Issue(role.Role(args[len(args)-1]), "alice"), s.path("home/"+args[len(args)-1]+".creds")))
	default:
		s.fail("a hub cannot %s", args[0])
	}
}

// moveTo gives the shell what one on that node would find.
func (s *story) moveTo(name string) {
	if s.node = s.nodes[name]; s.node == nil {
		s.fail("the story has no node %s", name)
	}
	n := s.node
	s.sh.export(n.Env...)
	s.sh.export("CONFIG="+n.ConfigDir, "HOOKS="+n.HooksDir)
	for i, arg := range n.Args {
		switch arg {
		case "--node-name", "--state-dir", "--config-dir", "--hooks-dir", "--driver", "--dcmi-library", "--kubelet-dir", "--chip-access", "--allocation", "--cdi-dir", "--kubeconfig":
			s.sh.export(option.Variable(arg[2:]) + "=" + n.Args[i+1])
		}
	}
	s.replace("/etc/npuguard", n.ConfigDir)
	s.replace("/etc/npuguard/hooks", n.HooksDir)
	s.replace(pagePort, n.address)
}

// cluster starts the story's API server on first use. The shell's user is alice, an administrator.
func (s *story) cluster() *kubetest.Server {
	if s.kube == nil {
		s.kube = kubetest.Start(s.t)
		s.sh.export("KUBECONFIG=" + s.kube.AddUser(s.t, "alice", kubetest.Admins).Kubeconfig)
	}
	return s.kube
}

// fleet starts the story's hub on first use.
func (s *story) fleet() *hubtest.Hub {
	if s.hub == nil {
		s.hub = hubtest.Start(s.t, hubtest.Options{Binary: bench.Binary})
		access := s.hub.Access(role.Operator, "alice")
		s.sh.export("NPUGUARD_HUB_URL="+access.URL, "NPUGUARD_HUB_CREDENTIAL="+access.Credential, "NPUGUARD_HUB_CA="+access.CA)
	}
	return s.hub
}
