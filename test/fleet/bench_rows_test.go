//go:build bench

package fleet

import (
	"fmt"
	"os/exec"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/test/rig"
)

// writeRate is the default of --write-rate.
const writeRate = 200

func (w *world) quiet() {
	before := readProcessorTimes()
	time.Sleep(slowBeat)
	spent := before.spent()
	w.add(figure{what: "the cmwriter's CPU while quiet", unit: "% of a core", value: 100 * spent[clusterWrites].Seconds() / slowBeat.Seconds()})
	w.add(figure{what: "the CPU of the hub's servers while quiet", unit: "% of a core", value: 100 * spent[hubServers].Seconds() / slowBeat.Seconds()})
}

// heal clears all of a real node's faults.
func (w *world) heal(n *rig.Node) {
	for chip := range npu.ChipID(chipsOfANode) {
		if n.Verdict(chip).GetUnhealthy() {
			bustest.Must(w.t, n.Chips.Clear(chip, needsReset))
			w.await("a recovery", func() bool { return !n.Verdict(chip).GetUnhealthy() })
		}
	}
	w.awaitWrite(n.Name, 0)
}

// faults gives each its time alone. Those of simulated nodes are in the half of the fleet that the burst leaves out.
func (w *world) faults() {
	var driven, simulated []time.Duration
	for chip := range npu.ChipID(chipsOfANode) {
		for _, n := range w.real {
			began := time.Now()
			bustest.Must(w.t, n.Chips.Raise(chip, needsReset))
			driven = append(driven, w.awaitWrite(n.Name, int(chip)+1).Sub(began))
			time.Sleep(writeGap / realNodes / 2)

			m := w.mimics[len(w.mimics)-len(driven)]
			began = time.Now()
			simulated = append(simulated, w.awaitWrite(m.name, m.fail()).Sub(began))
			time.Sleep(writeGap / realNodes / 2)
		}
	}
	w.add(figure{what: "one fault, driver's event to ConfigMap, median", unit: "ms", value: ms(percentile(driven, 50)), most: 30})
	w.add(figure{what: "the same, 90th percentile", unit: "ms", value: ms(percentile(driven, 90))})
	w.add(figure{what: "one fault of a simulated node, from its forwarder, median", unit: "ms", value: ms(percentile(simulated, 50)), most: 30})
	for _, n := range w.real {
		w.heal(n)
	}
}

func (w *world) burst() {
	quarter := w.mimics[:w.size/4]
	time.Sleep(time.Until(w.filledAt.Add(time.Duration(len(quarter)) * time.Second / writeRate))) // for the cmwriter to earn the turns
	bare := w.bareRate(len(quarter))                                                              // first, as the Events of the burst go on long after it
	began := time.Now()
	for _, m := range quarter {
		m.fail()
	}
	var delays []time.Duration
	for _, m := range quarter {
		delays = append(delays, w.awaitWrite(m.name, m.failed).Sub(began))
	}
	took := percentile(delays, 100)
	rate := float64(len(quarter)) / took.Seconds()
	w.add(figure{what: "a quarter fail at once, until all are written", unit: "s", value: took.Seconds(), linear: true})
	w.add(figure{what: "the same, until half are", unit: "s", value: percentile(delays, 50).Seconds()})
	w.add(figure{what: "the same, until 90% are", unit: "s", value: percentile(delays, 90).Seconds()})
	w.add(figure{what: "their rate", unit: "a second", value: rate})
	w.add(figure{what: "the rate of bare ConfigMap updates", unit: "a second", value: bare})
	w.add(figure{what: "the first over the second", unit: "%", value: 100 * rate / bare, least: 80})
	w.tellTroubles()
}

// bareRate makes so many updates of copies of a node's ConfigMap. They lie beside the nodes', so the same watches report them.
func (w *world) bareRate(updates int) float64 {
	objects := w.kube.CoreV1().ConfigMaps(deviceinfo.Namespace)
	model, err := objects.Get(w.t.Context(), deviceinfo.Name(w.real[0].Name), metav1.GetOptions{})
	bustest.Must(w.t, err)
	copies := make([]*corev1.ConfigMap, inFlight)
	w.inParallel(inFlight, inFlight, func(i int) (err error) {
		copies[i], err = objects.Create(w.t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("bare-", i), Labels: model.Labels, Annotations: model.Annotations}, Data: model.Data,
		}, metav1.CreateOptions{})
		return err
	})
	each := (updates + inFlight - 1) / inFlight
	var took time.Duration
	w.phase("of which bare updates", func() {
		began := time.Now()
		w.inParallel(inFlight, inFlight, func(i int) (err error) {
			for turn := 0; turn < each && err == nil; turn++ {
				copies[i].Data["turn"] = strconv.Itoa(turn) // an update that changes nothing is not stored
				copies[i], err = objects.Update(w.t.Context(), copies[i], metav1.UpdateOptions{})
			}
			return err
		})
		took = time.Since(began)
	})
	return float64(each*inFlight) / took.Seconds()
}

func (w *world) status() {
	args := append([]string{"status", "--all"}, hubtest.Flags(w.hub.Access(role.Observer, "bench"))...)
	used := timeCommand(w.t, func() *exec.Cmd { return bench.Command(args...) }, w.size)
	w.add(figure{what: "status --all", unit: "ms", value: ms(used.Wall), most: 3000, linear: true})
	w.add(figure{what: "its CPU", unit: "ms", value: ms(used.CPU)})
	w.add(figure{what: "its peak memory", unit: "MiB", value: used.PeakMiB, linear: true})
}
