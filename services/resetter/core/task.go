package core

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Kind says what a [Task] asks for.
type Kind string

// The kinds, each with the fields of [Answer] that it fills in besides Err.
const (
	ListProcesses Kind = "processes" // Sights: PIDs, Dropped
	Confirm       Kind = "confirm"   // Sights: PIDs, Dropped, Healthy, Unjudged; LockHeld
	Fence         Kind = "fence"     // Fence
	RunHooks      Kind = "hooks"     // Hooks. PreReset also lets the ConfigMap show the reset.
	Recheck       Kind = "recheck"   // Sights: PIDs, Dropped; LockHeld
	Reset         Kind = "reset"     // Late. Its one chip is the target.
	AwaitLock     Kind = "lock"      // LockHeld, after a short wait for it to be free
	CheckBoot     Kind = "boot"      // Sights: Booted
	ReadCodes     Kind = "codes"     // Sights: Codes
	Reread        Kind = "reread"    // nothing
	Lift          Kind = "lift"      // LockHeld, in which case the fence was left standing
	Unfence       Kind = "unfence"   // nothing. It is for a check's fence, which no reset call has to do with.
	Slot          Kind = "slot"      // Granted
	Survey        Kind = "survey"    // Sights: PIDs, Dropped, Occupied, Healthy, Unjudged
	Evict         Kind = "evict"     // Evict
)

// Task is work for the shell, to be begun only once the state is saved. There is one
// at a time, and each gets one [Answer] unless the process dies.
type Task struct {
	Kind     Kind
	ID       string              // of the reset or the fence
	Chips    []uint32            // physical ids
	Faulty   []uint32            // for Evict: those of them that are faulty
	Deadline stamp.Stamp         // for Reset and RunHooks
	Hooks    *pb.RunHooksRequest // for RunHooks
	Lease    time.Duration       // for Slot: how long to hold it; 0 gives it back
}

// Sight is what the driver said of one chip.
type Sight struct {
	Chip    npu.ChipID
	Err     string // why it did not answer
	Dropped bool   // the chip is off the bus
	Healthy bool
	// Occupied says that Err is only that a container has the chip, with no process on it.
	Occupied bool
	// Unjudged is why the health query failed. Only the faulty chip must answer it.
	Unjudged string
	Booted   bool
	PIDs     []int32
	Codes    []npu.Code
}

// Answer is the outcome of a [Task].
type Answer struct {
	Err      string  // why the task failed as a whole
	Sights   []Sight // one for each of the task's chips
	LockHeld bool    // a reset call may be running in some process
	Late     bool    // the driver was not called, as saving the state took so long that the guards are stale
	Granted  bool    // the node holds a slot
	Fence    *pb.FenceResponse
	Hooks    *pb.RunHooksResponse
	Evict    *pb.EvictResponse

	last bool // the task began after its phase's deadline. Only such a look can show that it was missed.
}
