package dcmi

/*
#include "lingqu.h"
*/
import "C"

import (
	"fmt"
	"io"
	"os"
	"unsafe"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// Lingqu is a loaded liblingqu-dcmi.so. It is never unloaded, as it has no call that stops its thread.
type Lingqu struct {
	handle unsafe.Pointer
	events *os.File // written by the event handler
}

// OpenLingqu loads the library at path. After [call.SwitchSubscribe], onEvent is called for one event at a time.
func OpenLingqu(path string, onEvent func(call.SwitchEvent)) (*Lingqu, error) {
	handle, err := dlopen(path)
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("make a pipe for switch events: %w", err)
	}
	go func() {
		defer w.Close() // and until then keeps it from the garbage collector
		var e C.ng_switch_event
		for bytes := unsafe.Slice((*byte)(unsafe.Pointer(&e)), unsafe.Sizeof(e)); ; onEvent(switchEvent(e)) {
			if _, err := io.ReadFull(r, bytes); err != nil {
				return
			}
		}
	}()
	return &Lingqu{handle: handle, events: w}, nil
}

// Call implements [call.Library]. A symbol that the library lacks gives [call.Unsupported].
func (l *Lingqu) Call(r call.Request) (call.Result, error) {
	fn := dlsym(l.handle, map[call.Func]string{
		call.SwitchInit: "lq_dcmi_init", call.SwitchSubscribe: "lq_dcmi_subscribe_fault_event", call.SwitchList: "lq_dcmi_get_fault_info",
	}[r.Func])
	switch {
	case fn == nil:
		return call.Result{Status: call.Unsupported}, nil
	case r.Func == call.SwitchInit:
		return outcome(C.ng_init(C.ng_target{fn: fn})), nil
	case r.Func == call.SwitchSubscribe:
		return outcome(C.ng_switch_subscribe(fn, C.int(l.events.Fd()))), nil
	}
	var count C.uint
	room := make([]C.ng_switch_event, max(r.Arg, 1))
	result := outcome(C.ng_switch_list(fn, C.uint(r.Arg), &count, &room[0]))
	if result.Status != call.OK {
		return result, nil //nolint:nilerr // a status is an answer, and an error would end the worker
	}
	if int(count) > len(room) {
		return call.Result{}, fmt.Errorf("the library lists %d switch faults in room for %d", count, len(room))
	}
	for _, e := range room[:count] {
		result.Values = append(result.Values, switchEvent(e).Values()...)
	}
	return result, nil
}

func switchEvent(e C.ng_switch_event) call.SwitchEvent {
	return call.SwitchEvent{
		Type: uint32(e.event_type), SubType: uint32(e.sub_type), PeerKind: uint16(e.peer_kind), PeerID: uint16(e.peer_id),
		Chip: uint16(e.chip), Port: uint16(e.port), Severity: uint8(e.severity), Assertion: call.Assertion(e.assertion), Millis: uint64(e.raised_ms),
	}
}
