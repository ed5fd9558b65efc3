//go:build manual

package manual

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

// story is a run of steps that share a shell, and what they have set up.
type story struct {
	t       *testing.T
	sh      *shell
	dir     string
	at      string   // the step under way
	section string   // and its heading
	targets []string // what Prometheus would scrape
	calm    scrape   // of those, before the trouble
	network string   // loopback addresses of its own, as in "127.8.9.", on which the documented port is free
	kube    *kubetest.Server
	hub     *hubtest.Hub
	nodes   map[string]*node
	node    *node    // the one that the shell is on
	changes []string // pairs of what a page says and what stands for it, the newest first
	status  int      // expected of the page's next command
	input   string   // and typed at it
	awaited string   // if set, those two wait for a command that has this text
}

func newStory(t *testing.T) *story {
	t.Helper()
	dir, err := os.MkdirTemp("", "manual") //nolint:usetesting // a test's name would make the sockets' paths too long
	bustest.Must(t, err)
	t.Cleanup(func() { bustest.Must(t, os.RemoveAll(dir)) })
	s := &story{t: t, dir: dir, nodes: map[string]*node{}, network: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))}
	for _, folder := range []string{"home", "tmp", "config"} {
		bustest.Must(t, os.Mkdir(s.path(folder), 0o755))
	}
	root, err := filepath.Abs("../..")
	bustest.Must(t, err)
	bustest.Must(t, os.Symlink(filepath.Dir(bench.Binary), s.path("home/bin")))
	for _, folder := range []string{"deploy", "examples"} {
		bustest.Must(t, os.Symlink(filepath.Join(root, folder), s.path("home/"+folder)))
	}
	// The first two pairs keep a path that the shell has expanded from being changed again.
	s.changes = []string{os.TempDir() + "/manual", os.TempDir() + "/manual", os.TempDir() + "/Test", os.TempDir() + "/Test", "/tmp/", s.path("tmp") + "/", "/etc/npuguard", s.path("config"), pagePort, s.address(1)}
	s.sh = newShell(t, s.path("home"), []string{
		"PATH=" + filepath.Dir(bench.Binary) + ":" + os.Getenv("PATH"), "HOME=" + s.path("home"), "TMPDIR=" + s.path("tmp"),
		"TZ=UTC", "SUDO_USER=alice", "CONFIG=" + s.path("config"),
		"NPUGUARD_TIMEOUT=" + bustest.Patience.String(), // a loaded machine must not look frozen
		// For a node that the page itself starts.
		"NPUGUARD_STATE_DIR=" + s.path("state"), "NPUGUARD_NODE_NAME=" + firstNode, "NPUGUARD_KUBELET_DIR=",
		"NPUGUARD_BUS_LISTEN=127.0.0.1:0", "NPUGUARD_HTTP_LISTEN=" + s.address(1),
	})
	return s
}

const pagePort = "127.0.0.1:11251"

func (s *story) path(name string) string { return filepath.Join(s.dir, name) }

func (s *story) address(host int) string { return fmt.Sprint(s.network, host, ":11251") }

func (s *story) fail(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s: %s", s.at, fmt.Sprintf(format, args...))
}

func (s *story) check(err error) {
	s.t.Helper()
	if err != nil {
		s.fail("%v", err)
	}
}

// local puts the story's own paths and addresses into a page's text.
func (s *story) local(text string) string { return strings.NewReplacer(s.changes...).Replace(text) }

func (s *story) take(st step) {
	s.at = st.at
	switch {
	case st.unknown:
		s.fail("this block is neither sh nor console, and has no file or skip comment")
	case st.kind == heading:
		s.section = st.text
	case st.skipped:
		s.parseOnly(st.text)
	case st.kind == file:
		path := s.local(st.path)
		s.must(fmt.Sprintf(`mkdir -p "$(dirname "%[1]s")" && printf %%s %[2]s >"%[1]s.new" && mv "%[1]s.new" "%[1]s"`, path, quote(s.local(st.text))))
	case st.kind == hidden:
		s.setUp(st.text)
	case st.kind == typed:
		s.enter(st)
	}
}

// must runs a command that has to succeed.
func (s *story) must(command string) string {
	output, status := s.sh.run(command, "")
	if status != 0 {
		s.fail("%s\nended with %d:\n%s", command, status, output)
	}
	return output
}

// eventually repeats try until it has no complaint.
func (s *story) eventually(try func() (complaint string)) {
	for began, pause := time.Now(), 50*time.Millisecond; ; pause = min(2*pause, time.Second) {
		complaint := try()
		if complaint == "" {
			return
		}
		if time.Since(began) > *patience {
			s.fail("%s", complaint)
		}
		time.Sleep(pause)
	}
}

// enter runs one of the page's commands, and compares the outcome with what the page says.
func (s *story) enter(st step) {
	var output, input string
	var want int
	if strings.Contains(st.text, s.awaited) {
		want, input, s.status, s.input, s.awaited = s.status, s.input, 0, "", ""
	}
	try := func() string {
		var status int
		output, status = s.sh.run(s.local(st.text), input)
		output = strings.Replace(output, "[y/N] ", "[y/N] "+input, 1) // as a terminal echoes it
		if status != want {
			return fmt.Sprintf("%s\nended with %d, not %d:\n%s", st.text, status, want, output)
		}
		if complaint := s.compare(st, output); complaint != "" || st.chinese == nil {
			return complaint
		}
		translated := output
		if strings.Contains(st.chinese.text, "--lang zh") && !strings.Contains(st.text, "--lang zh") { // only commands that read have it
			translated, _ = s.sh.run(s.local(st.chinese.text), "")
		}
		return s.compare(*st.chinese, translated)
	}
	const reads = `^(sudo )?(curl |(kubectl )?npuguard (status|why|history|report|explain|sim list)\b|kubectl (-n \S+ )?(get|describe) )`
	if regexp.MustCompile(reads).MatchString(st.text) {
		s.eventually(try)
	} else if complaint := try(); complaint != "" {
		s.fail("%s", complaint)
	}
	s.t.Logf("%s: $ %s\n%s", st.at, st.text, output)

	// A person takes longer to type the next command than these take to start.
	if command := bare(st.text); strings.HasSuffix(command, " &") {
		if strings.Contains(command, "npuguard sim serve") {
			s.await("", "npuguard sim list")
		} else if strings.Contains(command, "npuguard run") {
			s.await("", "curl -fsS "+s.local(pagePort)+"/readyz")
		}
	}
}

// compare complains if the page shows other output.
func (s *story) compare(st step, output string) string {
	if shown := strings.Join(st.shown, "\n"); st.console && !shows([]string{s.local(shown)}, output) {
		return fmt.Sprintf("%s\nprinted:\n%s\nand %s shows:\n%s", st.text, output, st.at, shown)
	}
	return ""
}

// await repeats the command until its output has the text, or with none until it succeeds.
func (s *story) await(text, command string) {
	s.eventually(func() string {
		if output, status := s.sh.run(command, ""); !strings.Contains(output, text) || (text == "" && status != 0) {
			return fmt.Sprintf("gave up waiting for %q from %s:\n%s", text, command, output)
		}
		return ""
	})
}

// parseOnly has the real programs read the npuguard commands within one that cannot run here. With --help they do no more.
func (s *story) parseOnly(command string) {
	const within = `(?:^|-- |sudo |&& |[|;] |\$\(|ssh \S+ )(kubectl |bin/)?(npuguard(?: +(?:"[^"$]*"|'[^']*'|[^\s|;&<>()"'$]+)+)+)`
	for _, m := range regexp.MustCompile(within).FindAllStringSubmatch(bare(command), -1) {
		call := strings.Replace(m[1], "kubectl ", "kubectl-", 1) + m[2]
		if help := s.must(call + " --help"); strings.Contains(help, "[command]") {
			s.fail("%s names no command", call)
		}
	}
}
