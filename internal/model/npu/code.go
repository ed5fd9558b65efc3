package npu

import (
	"fmt"
	"strconv"
	"strings"
)

// Code is a fault code. The driver's are 32 bits wide; those that the detector makes are wider.
type Code uint64

// Codes that need handling of their own.
const (
	// CodeDropped means that the chip fell off the bus or lost its heartbeat.
	CodeDropped Code = 0x40F84E00
	// CodeResetFinished announces a completed boot. It is not a fault.
	CodeResetFinished Code = 0x8C2FA009
	// CodeLinkDown means that the RoCE link is down. Link up is its recovery.
	CodeLinkDown Code = 0x81078603
	// CodeUBoEPortDown is the A5 driver's report of a UBoE port, from which the next two derive.
	CodeUBoEPortDown Code = 0x81078607
	// CodeUBoESubHealth means that some of a chip's UBoE ports are down.
	CodeUBoESubHealth Code = 0x110000002
	// CodeUBoEPreSeparate means that all of them are.
	CodeUBoEPreSeparate Code = 0x110001024
	// CodeHang means that the chip's processes have stopped working. The detector raises it, and the driver never lists it.
	CodeHang Code = 0x200001002
)

// Network reports whether the code decides network health rather than chip health.
func (c Code) Network() bool {
	return c == CodeLinkDown || c == CodeUBoEPortDown || c == CodeUBoESubHealth || c == CodeUBoEPreSeparate
}

// Outage reports whether the code says that a chip or one of its links is away, as they all are during a reset.
func (c Code) Outage() bool { return c == CodeDropped || c.Network() }

// String gives upper-case hex with no prefix and no leading zeros.
func (c Code) String() string { return strings.ToUpper(strconv.FormatUint(uint64(c), 16)) }

// ParseCode reads hex in either case, with or without "0x" and surrounding spaces.
func ParseCode(s string) (Code, error) {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "0x")
	n, err := strconv.ParseUint(digits, 16, 63)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%.40q is not a fault code: write hex digits, such as 80E18005", s)
	}
	return Code(n), nil
}
