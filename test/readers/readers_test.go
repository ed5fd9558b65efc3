// Package readers holds npuguard to what Huawei's other components need of a device plugin.
//
// One node of each product lives through the same story, on real processes and a real API server. All that it
// writes is recorded. Each demand is then a subtest, which reads the records with none of npuguard's code.
package readers

import (
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/test/rig"
)

var bench rig.Rig //nolint:gochecknoglobals // one binary and one API server serve all the tests

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

// product is a kind of node, as its readers know it.
type product struct {
	hardware simulator.Hardware
	kind     string // in the names of its chips and its resource
	chips    int
}

const (
	a310 = simulator.Ascend310
	a2   = simulator.A2
	a3   = simulator.A3
	a5   = simulator.A5
)

func (p product) resource() string { return "huawei.com/" + p.kind }

func (p product) is(some ...simulator.Hardware) bool { return slices.Contains(some, p.hardware) }

// demand is one thing that a reader needs.
type demand struct {
	name  string
	only  []simulator.Hardware // the products that it bears on; nil for all
	check func(*testing.T, *record)
}

func only(some ...simulator.Hardware) []simulator.Hardware { return some }

func TestReaders(t *testing.T) {
	products := []product{{a310, "Ascend310", 8}, {a2, "Ascend910", 8}, {a3, "Ascend910", 16}, {a5, "npu", 8}}
	records := make([]*record, len(products))
	// Not as subtests of their own, so that -run can pick a demand and still have its records.
	var running sync.WaitGroup
	for i, p := range products {
		running.Go(func() { records[i] = live(t, p) })
	}
	if running.Wait(); slices.Contains(records, nil) {
		t.FailNow()
	}
	for reader, demands := range map[string][]demand{
		"ClusterD": clusterD(), "Volcano": volcano(), "Ascend Operator": operator(), "TaskD": taskD(), "NodeD": nodeD(), "A site": site(),
	} {
		t.Run(reader, func(t *testing.T) {
			for _, d := range demands {
				t.Run(d.name, func(t *testing.T) {
					for _, r := range records {
						if d.only == nil || r.is(d.only...) {
							t.Run(string(r.hardware), func(t *testing.T) { d.check(t, r) })
						}
					}
				})
			}
		})
	}
}
