//go:build manual

package manual

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// prelude keeps a page from the machine that tests it. With no cluster, kubectl and helm would try localhost:8080.
const prelude = `set -o pipefail
sudo() { if [ "$1" = npuguard ]; then "$@"; else echo "this sudo needs a skip comment"; return 126; fi; }
clustered() { if [ -s "$KUBECONFIG" ]; then command "$@"; else echo "$1 needs the verb cluster, or node kube"; return 126; fi; }
kubectl() { clustered kubectl "$@"; }
helm() { clustered helm "$@"; }
`

// shell is one bash, which keeps its variables, folder and jobs from one command to the next.
type shell struct {
	t        *testing.T
	scratch  string
	keys     io.Writer
	pipe     *os.File
	statuses *bufio.Reader
	count    int
	jobs     []string // the files to which commands that end in & print
}

func newShell(t *testing.T, dir string, env []string) *shell {
	t.Helper()
	pipe, out, err := os.Pipe()
	bustest.Must(t, err)
	defer out.Close()
	cmd := exec.Command("bash", "--norc")
	cmd.Dir, cmd.Env, cmd.Stdout = dir, env, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	keys, err := cmd.StdinPipe()
	bustest.Must(t, err)
	bustest.Must(t, cmd.Start())
	sh := &shell{t: t, scratch: t.TempDir(), keys: keys, pipe: pipe, statuses: bufio.NewReader(pipe)}
	t.Cleanup(func() {
		// The shell outlives the signal, and waits for its jobs, which write to the story's folder until they end.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		force := time.AfterFunc(bustest.Patience, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
		defer force.Stop()
		_, _ = io.WriteString(keys, "wait; wait; exit\n")
		_, _ = cmd.Wait(), pipe.Close()
		for _, job := range sh.jobs {
			if text, _ := os.ReadFile(job); t.Failed() {
				t.Logf("a job printed:\n%s", text)
			}
		}
	})
	sh.run("trap : TERM\n"+prelude, "")
	return sh
}

// run returns what the command printed on both streams, and its exit status.
func (sh *shell) run(command, input string) (output string, status int) {
	sh.t.Helper()
	sh.count++
	base := filepath.Join(sh.scratch, strconv.Itoa(sh.count))
	bustest.Must(sh.t, os.WriteFile(base+".sh", []byte(command+"\n"), 0o600))
	if strings.HasSuffix(bare(command), "&") {
		sh.jobs = append(sh.jobs, base+".out")
	}
	bustest.Must(sh.t, os.WriteFile(base+".in", []byte(input), 0o600))
	_, err := fmt.Fprintf(sh.keys, ". %[1]s.sh <%[1]s.in >%[1]s.out 2>&1; echo $?\n", quote(base))
	bustest.Must(sh.t, err)
	bustest.Must(sh.t, sh.pipe.SetReadDeadline(time.Now().Add(2*bustest.Patience)))
	line, err := sh.statuses.ReadString('\n')
	text, _ := os.ReadFile(base + ".out")
	if err != nil {
		sh.t.Fatalf("%s did not end: %v\n%s", command, err, text)
	}
	status, err = strconv.Atoi(strings.TrimSpace(line))
	bustest.Must(sh.t, err)
	return string(text), status
}

// expand splits words as the shell does.
func (sh *shell) expand(words string) []string {
	sh.t.Helper()
	output, status := sh.run(`printf '%s\0' `+words, "")
	if status != 0 {
		sh.t.Fatalf("%s: %s", words, output)
	}
	return strings.Split(strings.TrimSuffix(output, "\x00"), "\x00")
}

// export takes entries such as NAME=value.
func (sh *shell) export(entries ...string) {
	sh.t.Helper()
	for _, entry := range entries {
		sh.run("export "+quote(entry), "")
	}
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
