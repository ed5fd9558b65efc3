package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestRunServesTheMetricsOfTheServicesThatItStarted(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{SimDriver: true})
	n.Start()
	bustest.Must(t, n.Chips.Burst(5, flaky, 3))
	bustest.Eventually(t, "the isolation in the metrics", func() bool {
		text := rig.Get(t, n.URL()+"/metrics")
		return strings.Contains(text, `npuguard_isolations_total{chip="Ascend910-5",node="`+n.Name+`"} 1`) &&
			len(regexp.MustCompile(`(?m)^npuguard_service_ready.* 1$`).FindAllString(text, -1)) == len(rig.Services())
	})
}

func TestBusAloneServesTheMetricsAndThePage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	bustest.Must(t, err)
	defer log.Close()
	cmd := bench.Command("bus", "--node-name=alone", "--state-dir", dir, "--bus-listen=127.0.0.1:0", "--http-listen=127.0.0.1:0")
	cmd.Stderr = log
	bustest.Must(t, cmd.Start())
	defer func() {
		bustest.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		bustest.Must(t, cmd.Wait())
	}()
	var address [][]byte
	bustest.Eventually(t, "the address in the log", func() bool {
		text, _ := os.ReadFile(log.Name())
		address = regexp.MustCompile(`page=(\S+)/ui/`).FindSubmatch(text)
		return address != nil
	})
	for path, want := range map[string]string{
		"/": "ok", "/ui/data/node": `"node":"alone"`, "/metrics": `npuguard_service_up{component="detector",node="alone"} 0`,
	} {
		bustest.Eventually(t, want+" at "+path, func() bool { return strings.Contains(rig.Get(t, string(address[1])+path), want) })
	}
}
