// Package core decides what Kubernetes is told of a node's chips, and what an edit of the
// ConfigMap orders. It does no I/O and reads no clock.
//
// Inputs are handed to a [Machine], and [Machine.Decide] then says what follows. The caller
// must save the state before it publishes a fact, and should before it begins a request that is not early. If it
// does, a crash at any point loses no isolation, obeys no edit twice and repeats no UpdateTime.
package core

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/policyhash"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Config says where a machine runs, and what it writes to.
type Config struct {
	Node    string
	Pod     string // the pod that fault and release Events are about; if empty, they are about the Node
	Writer  deviceinfo.Writer
	DryRun  bool
	Apart   bool // the ConfigMap that is adopted is not the one that is written
	HasNode bool // there is a Node to patch
	// TakesOrders is set if the ConfigMap that is written is an API server's, by whose clock an order expires.
	TakesOrders bool
	// BlindLimit is how long the switches stay Healthy while nothing confirms that; 0 is for ever.
	BlindLimit time.Duration
}

// Machine is all that the cmwriter knows and decides for one node. It is not safe for concurrent use.
type Machine struct {
	cfg   Config
	state *pb.CmwriterState

	// What other services say. They say it again after a restart.
	peers     map[role.Role]*pb.Snapshot
	upgrader  *pb.UpgraderState // nil until its first snapshot, like the next two
	resetter  *pb.ResetterState
	allocator *pb.AllocatorState
	health    *pb.Health // nil while there is no verdict
	doubts    []*pb.Doubt
	troubled  bool // see [Machine.SetVerdict]

	target *mirror // the ConfigMap that is written
	source *mirror // the one that is adopted; the same unless they are apart
	// adoptedReport is the source's report that was last looked at for adoption.
	adoptedReport uint64
	awaitsNames   bool // some of that could not be read, and the node's names were not known

	writes pace
	synced bool // whether the ConfigMap has been up to date since the start
	gate   gate
	outbox outbox
	node   nodeCache
	untold map[uint32]untold // see answers.go

	switches switchWatch
	errands  errands

	digests    digestWrites
	policyHash string

	now stamp.Stamp // of the input or decision in hand
	out Output      // since the last decision
}

// New goes on from a saved state, which it keeps up to date in place.
func New(cfg Config, state *pb.CmwriterState, now stamp.Stamp) *Machine {
	if state.DryRun != cfg.DryRun {
		// What a dry run adopted and has since released must count again when it is for real.
		state.DryRun, state.Adopted = cfg.DryRun, nil
	}
	m := &Machine{
		cfg: cfg, state: state, peers: map[role.Role]*pb.Snapshot{}, target: &mirror{}, source: &mirror{},
		writes: pace{what: "write the ConfigMap", rest: spacing}, gate: gate{pace: pace{what: "confirm the health"}},
		digests: digestWrites{pace: pace{what: "write the ConfigMap's summary"}},
		outbox:  newOutbox(), errands: newErrands(), node: nodeCache{pace: pace{what: "patch the Node", rest: spacing}},
	}
	if !cfg.Apart {
		m.source = m.target
	}
	if m.afar() {
		// The last leader's clocks were another machine's. Its waits would all be over, and every heartbeat due at once.
		state.Attempted, state.Written = rebase(state.Attempted, now), rebase(state.Written, now)
		for _, showing := range state.Showings {
			showing.Since = rebase(showing.Since, now)
		}
	}
	return m
}

// rebase gives a stamp of the same age by our clocks.
func rebase(s *pb.Stamp, now stamp.Stamp) *pb.Stamp {
	if s == nil {
		return nil
	}
	return now.Add(-now.Sub(stamp.From(s))).Proto()
}

// afar reports whether this is the cluster's cmwriter, whose news of the node may be late.
func (m *Machine) afar() bool { return m.cfg.Writer == deviceinfo.WriterCluster }

// Fact takes the journal's next entry.
func (m *Machine) Fact(now stamp.Stamp, sequence uint64, f *pb.Fact) {
	m.now = now
	for _, o := range m.state.Orders {
		if o.Id == f.GetId() {
			o.Sequence = sequence
		}
	}
	m.noteEnding(f)
	m.announceFact(f)
}

// Peer takes another service's newest snapshot.
func (m *Machine) Peer(now stamp.Stamp, peer *pb.Snapshot) {
	m.now, m.peers[role.Role(peer.GetSource())], m.node.settled = now, peer, false
	switch body := peer.GetBody().(type) {
	case *pb.Snapshot_Upgrader:
		m.upgrader, m.health = body.Upgrader, body.Upgrader.GetHealth()
		m.policyHash = policyhash.Of(body.Upgrader.GetPolicy(), body.Upgrader.GetSwitchMemory().GetTable())
		m.announceProblems(&m.state.AnnouncedWordsProblems, body.Upgrader.GetGlossary().GetProblems(), peer.GetStamp())
		m.announceProblems(&m.state.AnnouncedSwitchProblems, body.Upgrader.GetSwitches().GetProblems(), peer.GetStamp())
		if known := m.state.UpgraderEpoch; known != peer.GetEpoch() {
			// An upgrader that rebuilt its state from the journal lacks whatever has expired from it.
			m.state.MustAdopt = known != ""
			m.state.UpgraderEpoch, m.state.ShownEpisode, m.state.Showings = peer.GetEpoch(), nil, nil
			m.out.Changed = true
		}
	case *pb.Snapshot_Resetter:
		m.resetter = body.Resetter
	case *pb.Snapshot_Allocator:
		m.allocator, m.doubts = body.Allocator, body.Allocator.GetDoubts()
	case *pb.Snapshot_Hookrunner:
		m.announceProblems(&m.state.AnnouncedPluginProblems, body.Hookrunner.GetProblems(), peer.GetStamp())
	}
}

// SetVerdict comes before each decision on the node, where more is known than the snapshots say.
// With troubled, the upgrader could not be reached of late, and so cannot be expected to apply an order.
func (m *Machine) SetVerdict(health *pb.Health, doubts []*pb.Doubt, troubled bool) {
	m.health, m.doubts, m.troubled = health, doubts, troubled
}

// Decide acts on the inputs so far, and on the time. The store id names the journal that the facts now come from.
func (m *Machine) Decide(now stamp.Stamp, storeID string) (out Output) {
	m.now, m.out.Wake = now, nil
	m.settleOrders(storeID)
	m.noteDoubts()
	m.timeSwitches()
	m.hurry()
	waits := []string{words.Save("the node to confirm that it has no cmwriter")}
	if m.inCharge() {
		waits = m.tendConfigMap()
		// From afar, only the ConfigMap tells whether a node that is cut off has started a cmwriter of its own.
		if m.health != nil && (!m.afar() || m.target.current()) {
			m.reviewNeeds()
			m.announceRepairs()
			if m.source.content().Understood(m.health) == nil { // or it is over in a moment
				m.announceWithheld()
			}
			m.announceAnswers()
			m.announceMissing()
			m.announceSwitches()
			m.announceToPods()
			m.patchNode()
		}
	}
	m.sendEvent()
	out, m.out = m.out, Output{}
	out.WaitingFor = append(waits, m.nodeWaitsFor()...)
	return out
}

func (m *Machine) tendConfigMap() (waits []string) {
	if m.mayBeMisnamed() {
		return nil // the Node says what is waited for
	}
	if !m.adopt() {
		return []string{"the node to answer, for an adoption"}
	}
	if waits := m.unknown(); len(waits) > 0 {
		if Adopting(m.state) && m.health != nil && m.wroteLast() {
			m.write() // only bad news, and only while the upgrader cannot answer
		}
		return waits
	}
	if !m.adoptUnderstood() {
		return []string{"the upgrader to adopt the ConfigMap"}
	}
	if !m.readEdits() {
		return []string{"the node to answer, for an edit"}
	}
	m.runErrands()
	m.write()
	return m.writingWaitsFor()
}

// wroteLast reports whether the ConfigMap is our own last write but for hand edits, so that the verdict lacks nothing that it shows.
func (m *Machine) wroteLast() bool {
	content := m.target.content()
	_, ours := content.Isolations()
	return m.target.current() && ours && m.state.Written != nil && content.Written() <= m.state.UpdateTime
}

// mayBeMisnamed keeps a wrong --node-name from passing for a node with no ConfigMap, whose isolated chips would all be offered.
func (m *Machine) mayBeMisnamed() bool {
	return !m.afar() && m.cfg.HasNode && m.node.mayNotExist() && m.source.object == nil && !m.upgrader.GetAdopted()
}

// unknown lists what must be known before the ConfigMap may be touched.
func (m *Machine) unknown() []string {
	switch {
	case !m.source.current():
		return waitFor("a read of the ConfigMap", m.source.failure)
	case !m.target.current():
		return waitFor("a read of the ConfigMap", m.target.failure)
	case Adopting(m.state):
		return []string{"the upgrader to adopt the ConfigMap"}
	case m.health == nil:
		return []string{words.Save("the upgrader to report the chips' health")}
	}
	return nil
}

// waitFor names what is waited for, and why it last failed if it did.
func waitFor(thing words.Msg, failure error) []string {
	what := words.Save(thing)
	if failure != nil {
		what += ": " + words.Clip(failure.Error(), maxMessage)
	}
	return []string{what}
}
