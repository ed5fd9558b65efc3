// Package hub is a fleet's meeting place: a stock NATS cluster that every node's bus joins.
// It holds the hub's subjects, streams and permissions, the [Client] of those who look at
// the whole fleet, and the [Uplink] through which one node speaks.
//
// A node is known by the subject that its credential allows, never by what its messages
// say of themselves. Each node's facts keep their order. No order holds between two nodes,
// or between snapshots and facts.
package hub

// Subject prefixes that a node follows, beside those of package bus.
const (
	callPrefix   = "npuguard.call"   // what is asked of a node
	replyPrefix  = "npuguard.reply"  // its answers: the one place outside its streams where it may publish
	writerIngest = "npuguard.writer" // the cluster cmwriter's saved state
	slotIngest   = "npuguard.slot"
)

// Subjects of the fleet's pause and its limit on resets.
const (
	pauseIngest = "npuguard.control.pause"
	pausePublic = "npuguard.fleet.pause"
	limitIngest = slotIngest + "." + fleetToken + ".limit"

	// Each query is imported as its direct get, since the JetStream API does not cross a leaf link.
	pauseQuery = "npuguard.ask.pause"
	pauseGet   = streamsAPI + "DIRECT.GET." + controlStream + "." + pauseIngest
	limitQuery = "npuguard.ask.limit"
	limitGet   = streamsAPI + "DIRECT.GET." + slotStream + "." + limitIngest
)

// Subjects after the node.
const (
	presenceKind = "presence"
	probeKind    = "probe"  // of a write that is meant to be refused
	orderCalls   = "order." // the sender's role follows
)

// Headers of a forwarded fact, which say where it lies in its node's journal.
const (
	headerStore    = "Npuguard-Store"
	headerSequence = "Npuguard-Sequence"
)

// headerSubject is on an order. It names the kind to a node that is too old to know it.
const headerSubject = "Npuguard-Subject"

// The JetStream API of the streams' account, as it is named there and by the clients.
const (
	streamsAPI = "$JS.API."
	apiPrefix  = "npuguard.api."
	directGet  = apiPrefix + "DIRECT.GET."
)
