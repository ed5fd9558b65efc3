// Package dcmi loads Huawei's libdcmi.so and liblingqu-dcmi.so at run time and calls them. A call may hang
// or crash the process, so only a worker child should use this package.
package dcmi

/*
#cgo CFLAGS: -Wall
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include "binding.h"
*/
import "C"

import (
	"fmt"
	"os"
	"strings"
	"unsafe"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/words"
)

// Room for the library's lists.
const (
	maxCards = 64
	maxCodes = 128
	// The process query takes no capacity. It is documented to write 32 entries, and writes up to 64.
	maxProcesses = 1024
)

// Library is a loaded libdcmi.so. It is never unloaded, as its event thread cannot be stopped.
type Library struct {
	handle unsafe.Pointer
	// reports is written by the event handler. It stays open, and so blocks the
	// library's thread rather than lose an event when the reader is behind.
	reports *os.File
}

// Open loads the library at path. After [call.Subscribe], onEvent is called for one event at a time.
func Open(path string, onEvent func(call.Event)) (*Library, error) {
	handle, err := dlopen(path)
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("make a pipe for fault events: %w", err)
	}
	l := &Library{handle: handle, reports: w}
	go func() {
		defer l.reports.Close() // and until then keeps it from the garbage collector
		call.ReadEvents(r, onEvent)
	}()
	return l, nil
}

func dlopen(path string) (unsafe.Pointer, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var why [1024]C.char
	handle := C.ng_open(name, &why[0], C.size_t(len(why)))
	if handle == nil {
		return nil, fmt.Errorf("load the driver's library: %s", text(why[:]))
	}
	return handle, nil
}

// dlsym gives nil for a symbol that the library lacks.
func dlsym(handle unsafe.Pointer, symbol string) unsafe.Pointer {
	name := C.CString(symbol)
	defer C.free(unsafe.Pointer(name))
	return C.dlsym(handle, name)
}

// Call implements [call.Library]. A symbol that the library lacks gives [call.Unsupported].
func (l *Library) Call(r call.Request) (call.Result, error) {
	result := call.Result{Status: call.Unsupported}
	for _, symbol := range symbols(r) {
		fn := dlsym(l.handle, symbol)
		if fn == nil {
			continue
		}
		target := C.ng_target{fn: fn, card: C.int(r.Card), device: C.int(r.Device)}
		if r.V2 || r.Func == call.PhysicalID {
			target.by_logic = 1
		}
		// A call that disrupts is made once, whatever it gives.
		if result = l.invoke(r, target); result.Status == call.OK || r.Func.Disrupts() {
			break
		}
	}
	return result, nil
}

func (l *Library) invoke(r call.Request, t C.ng_target) call.Result {
	var n C.int
	switch r.Func {
	case call.Init:
		return outcome(C.ng_init(t))
	case call.Subscribe:
		return outcome(C.ng_subscribe(t, C.int(l.reports.Fd())))
	case call.Reset:
		return outcome(C.ng_reset(t, C.int(r.Arg)))
	case call.Detach, call.Rescan:
		return outcome(C.ng_act(t))
	case call.CPUs, call.DiePolicy, call.SetDiePolicy:
		return placement(r, t)
	case call.VNPUs, call.VNPU, call.CreateVNPU, call.DestroyVNPU:
		return vnpus(r, t)
	case call.Count:
		status := C.ng_total(t, &n)
		return outcome(status, int64(n))
	case call.LogicID:
		status := C.ng_logic_id(t, &n)
		return outcome(status, int64(n))
	case call.Network, call.BootStatus, call.Brother, call.BMCState, call.Sharing:
		status := C.ng_get(t, unsafe.Pointer(&n))
		return outcome(status, int64(n))
	case call.PhysicalID, call.Health, call.MainboardID, call.URMADevices:
		status := C.ng_get(t, unsafe.Pointer(&n))
		return outcome(status, int64(uint32(n)))
	case call.CoreUse, call.MemoryUse:
		kind := map[call.Func]C.int{call.CoreUse: 2, call.MemoryUse: 6}[r.Func]
		status := C.ng_get_kind(t, kind, unsafe.Pointer(&n))
		return outcome(status, int64(uint32(n)))
	case call.List:
		var ids [maxCards]C.int
		status := C.ng_list(t, &ids[0], &n, maxCards)
		return list(status, ids[:], n, func(id C.int) int64 { return int64(id) })
	case call.Codes:
		var codes [maxCodes]C.uint32_t
		status := C.ng_codes(t, &n, &codes[0], maxCodes)
		return list(status, codes[:], n, func(code C.uint32_t) int64 { return int64(code) })
	case call.Processes:
		var processes [maxProcesses]C.ng_process
		status := C.ng_processes(t, &processes[0], &n)
		return list(status, processes[:], n, func(p C.ng_process) int64 { return int64(p.pid) })
	default:
		return describe(r, t)
	}
}

// describe makes the calls that say what the hardware is.
func describe(r call.Request, t C.ng_target) call.Result {
	switch r.Func {
	case call.ChipInfo:
		var info C.ng_chip_info
		status := C.ng_get(t, unsafe.Pointer(&info))
		return call.Result{Status: call.Status(status), Values: []int64{int64(info.ai_cores)}, Text: text(info.name[:])}
	case call.BoardID:
		var info C.ng_board_info
		status := C.ng_get(t, unsafe.Pointer(&info))
		return outcome(status, int64(info.board))
	case call.DieID:
		var die C.ng_die
		status := C.ng_get_kind(t, C.int(r.Arg), unsafe.Pointer(&die))
		return list(status, die.words[:], C.int(len(die.words)), func(word C.uint32_t) int64 { return int64(word) })
	case call.Serial:
		var label C.ng_label
		status := C.ng_get_label(t, &label)
		return call.Result{Status: call.Status(status), Text: text(label.serial[:])}
	case call.ECC:
		var ecc C.ng_ecc
		status := C.ng_get_kind(t, C.int(r.Arg), unsafe.Pointer(&ecc))
		return outcome(status, int64(ecc.single_bit), int64(ecc.multi_bit), int64(ecc.total_single_bit), int64(ecc.total_multi_bit), int64(ecc.multi_bit_pages))
	case call.Memory:
		var memory C.ng_memory
		status := C.ng_get(t, unsafe.Pointer(&memory))
		return outcome(status, int64(memory.size_mib))
	case call.PCIAddress:
		var pci C.ng_pci
		status := C.ng_get(t, unsafe.Pointer(&pci))
		return outcome(status, int64(pci.domain), int64(pci.bus), int64(pci.device), int64(pci.function))
	case call.SuperPod:
		var pod C.ng_super_pod
		status := C.ng_get_super_pod(t, &pod)
		return outcome(status, int64(pod.device), int64(pod.pod), int64(pod.server), int64(pod.rack), int64(pod.kind), int64(pod.size))
	case call.EIDs:
		return eids(r, t)
	case call.Address:
		address := C.ng_address{family: C.int32_t(r.Arg)}
		status := C.ng_get_address(t, &address)
		return list(status, address.bytes[:], C.int(len(address.bytes)), func(b C.uint8_t) int64 { return int64(b) })
	case call.ProductType:
		return productType(t)
	case call.Version:
		var version [32]C.char
		status := C.ng_version(t, &version[0], C.uint(len(version)))
		return call.Result{Status: call.Status(status), Text: text(version[:])}
	default:
		return call.Result{Status: call.Unsupported}
	}
}

func outcome(status C.int, values ...int64) call.Result {
	return call.Result{Status: call.Status(status), Values: values}
}

// list returns the first count items. A count that cannot be right is an internal error.
func list[T any](status C.int, items []T, count C.int, value func(T) int64) call.Result {
	result := outcome(status)
	if result.Status != call.OK {
		return result
	}
	if count < 0 || int(count) > len(items) {
		return call.Result{Status: call.Internal}
	}
	for _, item := range items[:count] {
		result.Values = append(result.Values, value(item))
	}
	return result
}

// text reads a field that ends at its first NUL, or has none.
func text(field []C.char) string {
	s, _, _ := strings.Cut(C.GoStringN(&field[0], C.int(len(field))), "\x00")
	return words.Valid(s)
}
