// Package call is the driver's library seen one function call at a time. The real
// binding and the simulator's client both implement it, and decide nothing: what
// the answers mean is worked out once, in package worker.
package call

// Func is a function of the library, in either family. Each comment gives the
// inputs that matter besides the chip's address, then the [Result] on success.
type Func string

// The functions.
const (
	Init        Func = "init"         // reads the list of cards, once
	List        Func = "list"         // card ids, -1 for one that had not booted; V2: logic ids
	Count       Func = "count"        // the chips on Card; V2: the chips that the host should have
	LogicID     Func = "logic-id"     // the logic id; not in V2
	PhysicalID  Func = "physical-id"  // Device is a logic id in both families; the physical id
	ChipInfo    Func = "chip-info"    // the AI core count, and the chip's name as Text
	BoardID     Func = "board-id"     // the board id
	MainboardID Func = "mainboard-id" // the mainboard id
	Memory      Func = "memory"       // the size of the on-chip memory, in MiB
	PCIAddress  Func = "pci-address"  // domain, bus, device and function
	SuperPod    Func = "super-pod"    // super device id, super pod id, server index, rack id, super pod type, its size
	Address     Func = "address"      // Arg is IPv4 or IPv6; the 16 bytes of the RoCE address; not in V2
	ProductType Func = "product-type" // the kind of card as Text, on the 310 family; not in V2
	Version     Func = "version"      // the DCMI version as Text
	DieID       Func = "die-id"       // Arg is VirtualDie, or in V2 DDie; the five words of the die id
	Serial      Func = "serial"       // the card's serial number as Text; only V2 asks the chip
	ECC         Func = "ecc"          // Arg is DDR or HBM; single-bit and multi-bit errors, the same for life, retired pages
	Health      Func = "health"       // 0 to 3, or NoValue for a chip that is gone
	Codes       Func = "codes"        // the active fault codes
	Network     Func = "network"      // the result of the RoCE probe
	Processes   Func = "processes"    // process ids
	BootStatus  Func = "boot-status"  // the boot stage
	Brother     Func = "brother"      // the brother card's id, or -1; not in V2
	BMCState    Func = "bmc-state"    // 1 if the BMC can be used
	Reset       Func = "reset"        // Arg is InBand or OutOfBand
	Detach      Func = "detach"       // the library's "pre-reset"
	Rescan      Func = "rescan"       // undoes Detach
	Subscribe   Func = "subscribe"    // to the events of all chips, for the life of the process
)

// The functions that tell an A5 chip's addresses. Only V2 has them.
const (
	URMADevices Func = "urma-devices" // how many URMA devices the chip has
	EIDs        Func = "eids"         // Arg is the index of one; the two big-endian halves of each of its EIDs
)

// The functions about how chips are given out.
const (
	CPUs         Func = "cpus"           // the CPUs near the chip as Text, such as 0-23
	DiePolicy    Func = "die-policy"     // takes no chip; DiesTogether or DiesApart; not in V2
	SetDiePolicy Func = "set-die-policy" // takes no chip; Arg is one of those; not in V2
)

// The functions about virtual NPUs and sharing. V2 has none.
const (
	VNPUs       Func = "vnpus"        // the whole chip's AI cores, or 0 if they are no count; then the id of each vNPU
	VNPU        Func = "vnpu"         // Arg is an id; 1 if a container has it, its group, and its template as Text
	CreateVNPU  Func = "create-vnpu"  // Text is a template; the new id and its group
	DestroyVNPU Func = "destroy-vnpu" // Arg is an id
	Sharing     Func = "sharing"      // 1 if several containers may have the chip
)

// What a real node learns outside the library, and only the simulator answers as a call.
const (
	Port    Func = "port"    // 1 if the RoCE port has a link, as hccn_tool tells
	Openers Func = "openers" // Arg is 0, or a vNPU's id; the processes that have its device file open, as /proc tells

	Traffic Func = "traffic"  // the packets sent and received so far, as hccn_tool tells
	CPUTime Func = "cpu-time" // the seconds that the chip's processes have run so far, as /proc tells
)

// The two uses of the library's utilisation call. Each gives a percentage.
const (
	CoreUse   Func = "core-use"   // of the AI cores
	MemoryUse Func = "memory-use" // of the on-chip memory
)

// Funcs lists every function of the library.
func Funcs() []Func {
	return []Func{
		Init, List, Count, LogicID, PhysicalID, ChipInfo, BoardID, MainboardID, VNPUs, Memory, PCIAddress, SuperPod, Address, Version,
		CPUs, DiePolicy, SetDiePolicy,
		ProductType, DieID, Serial, ECC, Health, Codes, CoreUse, MemoryUse, Network, Processes, BootStatus, Brother, BMCState, Reset, Detach, Rescan, Subscribe,
		URMADevices, EIDs,
		VNPU, CreateVNPU, DestroyVNPU, Sharing,
	}
}

// Disrupts reports whether the function takes chips off the bus or puts them back.
func (f Func) Disrupts() bool { return f == Reset || f == Detach || f == Rescan }

// Splits reports whether the function makes or destroys a vNPU.
func (f Func) Splits() bool { return f == CreateVNPU || f == DestroyVNPU }

// AboutPart reports whether the function tells of identity, wear or EIDs, without which a chip can still be watched.
func (f Func) AboutPart() bool {
	return f == DieID || f == Serial || f == ECC || f == URMADevices || f == EIDs
}

// Values that the library takes and gives.
const (
	OutOfBand = 0
	InBand    = 1

	IPv4 = 0
	IPv6 = 1

	VirtualDie = 1
	DDie       = 2

	DiesTogether = 0
	DiesApart    = 1

	DDR = 0
	HBM = 2

	// EveryVNPU is the id by which the library destroys all of a chip's vNPUs. No vNPU has it, or a higher one.
	EveryVNPU = 65535

	// NoValue is the library's "none" in an unsigned field.
	NoValue = 0xFFFFFFFF
	// ServicesUp is the only boot stage at which a chip is ready.
	ServicesUp = 16
)

// Request is one call.
type Request struct {
	Func Func
	// V2 selects the dcmiv2 family, which has no cards: Device is then a logic id.
	V2           bool
	Card, Device int32
	Arg          int32
	// Text is one word.
	Text string
}

// Result is what a call gave. Values and Text mean nothing unless Status is [OK].
type Result struct {
	Status Status
	Values []int64
	Text   string
}

// Library is a loaded library. Calls must not overlap, and may never return.
type Library interface {
	// Call gives an error only if the library cannot be used any more.
	Call(Request) (Result, error)
}
