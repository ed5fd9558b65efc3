package detector_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/scripttest"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
)

// bind has the node use the real binding, with a shell script for hccn_tool.
func (n *node) bind(script string) {
	n.worker.Kind, n.worker.Library, n.worker.HCCNTool = worker.DCMI, simlib.Build(n.t, simlib.Current), filepath.Join(n.t.TempDir(), "hccn_tool")
	scripttest.Write(n.t, n.worker.HCCNTool, script)
}

// setting returns the path of a file for a script to read, and a way to change it in one step.
func (n *node) setting(first string) (path string, set func(string)) {
	path = filepath.Join(n.t.TempDir(), "setting")
	set = func(text string) {
		n.must(os.WriteFile(path+".new", []byte(text+"\n"), 0o644), os.Rename(path+".new", path))
	}
	set(first)
	return path, set
}

func TestTheToolFindsALinkThatFellBeforeTheStart(t *testing.T) {
	n := newNode(t, simulator.A2)
	link, set := n.setting("DOWN")
	n.bind(`state=UP; [ "$*" = "-i 1 -link -g" ] && read state < ` + link + `; echo "link status: $state"`)
	n.start()
	n.expect("1 81078603 OCCUR CATCH_UP")
	set("UP")
	n.AwaitReady(role.Detector)
	n.expectActive(1)
}

func TestTheToolsCountKeepsAUBFault(t *testing.T) {
	const ubDown, ubSeparate npu.Code = 0x81B18603, 0x20001002
	n := newNode(t, simulator.A5)
	port, set := n.setting("DOWN on")
	n.bind(`read state enabled < ` + port + `
case "$*" in
"-g -dev_info -i 6") echo "| 0 | 3 | 400 | UB | $state | Optical |" ;;
"-g -port_info -i 6 -u 0 -p 3") echo "port_enable : $enabled" ;;
*) exit 1 ;;
esac`)
	n.start()
	n.AwaitReady(role.Detector)
	n.expectActive(1)

	// One port's recovery comes at once, maybe before any count.
	n.must(n.sim.Raise(1, ubDown), n.sim.Clear(1, ubDown), n.sim.Burst(1, codeA, 1))
	bustest.Eventually(t, "the event after the recovery", n.heard(3))
	n.expectActive(1, ubSeparate, ubDown)

	n.stop()
	n.start()
	n.AwaitReady(role.Detector)
	n.expectActive(1, ubSeparate, ubDown)

	n.must(n.sim.Lose(1, simulator.NotReady))
	n.expectActive(1, ubSeparate, npu.CodeDropped, ubDown)
	n.must(n.sim.Restore(1))
	n.expectActive(1, ubSeparate, ubDown)

	set("DOWN off")
	n.expectActive(1)
}
