package call

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// The functions of liblingqu-dcmi.so, which knows the switch chips of an A3 node. They take no chip.
const (
	SwitchInit      Func = "switch-init"      // copies the kernel's faults; once in a process
	SwitchSubscribe Func = "switch-subscribe" // to all events, for the life of the process
	SwitchList      Func = "switch-list"      // Arg is the capacity, past which it is cut; the [SwitchEvent.Values] of each fault in the copy
)

// MaxSwitchList is the greatest capacity of [SwitchList].
const MaxSwitchList = 65535

// SwitchFuncs lists every function of that library.
func SwitchFuncs() []Func { return []Func{SwitchInit, SwitchSubscribe, SwitchList} }

// SwitchEvent is a switch fault, or its end, in the library's terms. It is encoded as C lays out these fields.
type SwitchEvent struct {
	Type, SubType    uint32
	PeerKind, PeerID uint16
	Chip, Port       uint16
	Severity         uint8
	Assertion        Assertion
	_                [6]byte
	// Millis is the Unix time, or 0.
	Millis uint64
}

// switchValues is the length of [SwitchEvent.Values].
const switchValues = 9

// Values returns the event as part of a [Result].
func (e SwitchEvent) Values() []int64 {
	return []int64{
		int64(e.Type), int64(e.SubType), int64(e.PeerKind), int64(e.PeerID), int64(e.Chip), int64(e.Port),
		int64(e.Severity), int64(e.Assertion), int64(e.Millis),
	}
}

// SwitchEvents undoes [SwitchEvent.Values], for any number of events.
func SwitchEvents(values []int64) (events []SwitchEvent) {
	for v := range slices.Chunk(values, switchValues) {
		if len(v) == switchValues {
			events = append(events, SwitchEvent{
				Type: uint32(v[0]), SubType: uint32(v[1]), PeerKind: uint16(v[2]), PeerID: uint16(v[3]), Chip: uint16(v[4]), Port: uint16(v[5]),
				Severity: uint8(v[6]), Assertion: Assertion(v[7]), Millis: uint64(v[8]),
			})
		}
	}
	return events
}

// Encode returns the event as it passes between threads and processes.
func (e SwitchEvent) Encode() []byte {
	b, _ := binary.Append(nil, binary.NativeEndian, e) // fails only for a type of no fixed size
	return b
}

// ReadSwitchEvents passes on encoded events until the stream ends.
func ReadSwitchEvents(stream io.Reader, onEvent func(SwitchEvent)) {
	for e := (SwitchEvent{}); binary.Read(stream, binary.NativeEndian, &e) == nil; {
		onEvent(e)
	}
}

// SwitchStatus is a return code of liblingqu-dcmi.so, where the numbers of [Status] mean other things.
type SwitchStatus Status

// The return codes that npuguard or its simulator tells apart.
const (
	SwitchBadParameter SwitchStatus = -8001
	SwitchNoDevice     SwitchStatus = -8004
	SwitchNoInit       SwitchStatus = -8009
	SwitchCrowded      SwitchStatus = -8010
	SwitchSecondInit   SwitchStatus = -8017
)

// SwitchDevice is the name, under /dev, of the file through which the library reaches the kernel.
const SwitchDevice = "lqdcmi_pcidev"

func (s SwitchStatus) Error() string {
	meaning, known := map[SwitchStatus]string{
		SwitchBadParameter:        "bad parameter",
		SwitchNoDevice:            "/dev/" + SwitchDevice + " will not open",
		-8005:                     "ioctl failed",
		-8008:                     "the library and the kernel's driver differ in version",
		SwitchNoInit:              "not initialised",
		SwitchCrowded:             "15 processes use the library already",
		-8015:                     "bad filter",
		SwitchSecondInit:          "initialised already",
		SwitchStatus(Unsupported): "the library lacks the function",
	}[s]
	if !known {
		return fmt.Sprintf("LingQu error %d", s)
	}
	return fmt.Sprintf("LingQu error %d (%s)", s, meaning)
}
