// Package role names the parties on a node's bus.
package role

// Role is a service, or a kind of outside client. Each has a credential of its own.
type Role string

// The services.
const (
	Bus        Role = "bus"
	Detector   Role = "detector"
	Upgrader   Role = "upgrader"
	Resetter   Role = "resetter"
	Hookrunner Role = "hookrunner"
	Cmwriter   Role = "cmwriter"
	Allocator  Role = "allocator"
)

// The outside clients.
const (
	Observer Role = "observer" // subscribes, and reads the journal and state
	Plugin   Role = "plugin"   // answers hook calls
	Operator Role = "operator" // an observer that may also send commands
)

// Services lists the roles that run as processes of npuguard.
func Services() []Role {
	return []Role{Bus, Detector, Upgrader, Resetter, Hookrunner, Cmwriter, Allocator}
}

// Readers lists the roles that may read the journal and the state.
func Readers() []Role { return append(Services(), Observer, Operator) }

// All lists every role.
func All() []Role { return append(Readers(), Plugin) }
