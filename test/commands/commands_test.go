// Package commands tests the operator's commands against running services. Each file in testdata is one story.
package commands

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

var bench rig.Rig //nolint:gochecknoglobals // one binary and one API server serve all the tests

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

// story is what one script has set up.
type story struct {
	t    testing.TB
	node *rig.Node
	user *kubetest.User // as whom the node reaches the API server
}

type verb func(s *story, ts *testscript.TestScript, args []string)

func TestScripts(t *testing.T) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, do := range map[string]verb{
		"node": (*story).newNode, "flap": (*story).flap, "advance": (*story).advance, "service": (*story).service,
		"eventually": (*story).eventually, "terminal": (*story).terminal, "stranger": (*story).stranger, "nowrites": (*story).noWrites,
		"exits": (*story).exitStatus, "awaitfile": (*story).awaitFile, "expire": (*story).expire,
		"startnode": func(s *story, _ *testscript.TestScript, _ []string) { s.node.Start() },
		"stopnode":  func(s *story, _ *testscript.TestScript, _ []string) { s.node.Stop() },
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			do(ts.Value(story{}).(*story), ts, args)
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: commands, Setup: func(env *testscript.Env) error {
		env.Values[story{}] = &story{t: env.T().(testing.TB)}
		env.Setenv("PATH", filepath.Dir(bench.Binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
		env.Setenv("NPUGUARD_STATE_DIR", filepath.Join(env.WorkDir, "nowhere"))
		env.Setenv("NPUGUARD_TIMEOUT", bustest.Patience.String()) // a loaded machine must not look frozen
		env.Setenv("TZ", "UTC")
		env.Setenv("SUDO_USER", "on-call")
		env.Setenv("ESC", "\x1b")
		env.Setenv("CSI", "\u009b")
		env.Setenv("GBK", "\xb9\xca\xd5\xcf")
		env.Setenv("NL", "\n")
		env.Setenv("LONG", strings.Repeat("x", 1025))
		return nil
	}})
}

// node [resets] [kube] [--flag...] prepares a node, with the script's config/* and hooks/* files.
func (s *story) newNode(ts *testscript.TestScript, args []string) {
	flags := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	n := bench.NewNode(s.t, rig.Options{Resets: slices.Contains(args, "resets"), Args: flags})
	if slices.Contains(args, "kube") {
		server := bench.Kube(s.t)
		server.AddNode(s.t, n.Name)
		s.user = server.AddUser(s.t, n.Name, kubetest.Admins)
		n.Args = append(n.Args, "--kubeconfig", s.user.Kubeconfig)
	}
	for folder, write := range map[string]func(name, text string){"config": n.WriteConfig, "hooks": n.WriteHook} {
		files, _ := os.ReadDir(ts.MkAbs(folder)) // most scripts have none
		for _, f := range files {
			write(f.Name(), ts.ReadFile(filepath.Join(folder, f.Name())))
		}
	}
	for _, entry := range append(slices.Clone(n.Env), "NPUGUARD_STATE_DIR="+string(n.Dir), "CONFIG="+n.ConfigDir, "NODE="+n.Name) {
		name, value, _ := strings.Cut(entry, "=")
		ts.Setenv(name, value)
	}
	s.node = n
}

// flap CHIP CODE raises a fault and clears it.
func (s *story) flap(ts *testscript.TestScript, args []string) {
	_, chip, _ := npu.ParseChipName("chip-" + args[0])
	code, err := npu.ParseCode(args[1])
	ts.Check(err)
	s.node.Flap(chip, code)
}

// expire empties the journal, as age or a flood does. The record has read it by then.
func (s *story) expire(ts *testscript.TestScript, _ []string) {
	page, err := s.node.Conn(role.Observer).Record(s.t.Context(), &pb.RecordRequest{Limit: 1})
	ts.Check(err)
	s.node.Expire(page.GetSequence() + 1)
}

// advance DURATION lets time pass.
func (s *story) advance(ts *testscript.TestScript, args []string) {
	d, err := time.ParseDuration(args[0])
	ts.Check(err)
	ts.Check(s.node.Clock.Advance(d))
}

// service freeze|thaw|down|up ROLE. A service stays down only while its supervisor is frozen.
func (s *story) service(ts *testscript.TestScript, args []string) {
	r, supervisor := role.Role(args[1]), s.node.Processes()[0]
	switch args[0] {
	case "freeze":
		s.node.Signal(r, syscall.SIGSTOP)
	case "thaw":
		s.node.Signal(r, syscall.SIGCONT)
	case "down":
		ts.Check(syscall.Kill(supervisor, syscall.SIGSTOP))
		ts.Defer(func() { _ = syscall.Kill(supervisor, syscall.SIGCONT) })
		s.node.Kill(r)
	case "up":
		ts.Check(syscall.Kill(supervisor, syscall.SIGCONT))
		s.node.AwaitReady(rig.Services()...)
	default:
		ts.Fatalf("no such thing can be done to a service")
	}
}

// eventually PATTERN ARG... runs npuguard until its output matches.
func (s *story) eventually(ts *testscript.TestScript, args []string) {
	await(ts, args[0], func() string {
		_ = ts.Exec("npuguard", args[1:]...) // the pattern may be that of an error
		return ts.ReadFile("stdout") + ts.ReadFile("stderr")
	})
}

// awaitfile PATTERN FILE waits until the file matches.
func (s *story) awaitFile(ts *testscript.TestScript, args []string) {
	await(ts, args[0], func() string {
		text, _ := os.ReadFile(ts.MkAbs(args[1]))
		return string(text)
	})
}

func await(ts *testscript.TestScript, pattern string, read func() string) {
	want := regexp.MustCompile("(?m)" + pattern)
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		text := read()
		if want.MatchString(text) {
			return
		}
		if time.Since(began) > bustest.Patience {
			ts.Fatalf("gave up waiting for %q in:\n%s", pattern, text)
		}
	}
}

// exits N ARG... runs npuguard, which must fail with that exit status.
func (s *story) exitStatus(ts *testscript.TestScript, args []string) {
	if err := ts.Exec("npuguard", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("it ended with %v", err)
	}
}

// nowrites checks that the node has read from the API server, and asked for nothing else.
func (s *story) noWrites(ts *testscript.TestScript, _ []string) {
	requests := s.user.Requests(s.t)
	if len(requests) == 0 {
		ts.Fatalf("the API server has not seen the node")
	}
	for _, r := range requests {
		if !slices.Contains([]string{"get", "list", "watch"}, r.Verb) {
			ts.Fatalf("the node asked for %+v", r)
		}
	}
}
