// Package npu names chips and fault codes.
package npu

import (
	"strconv"
	"strings"
)

// ChipID is a chip's physical id: the N of /dev/davinciN and of its name.
// It is not the logic id by which the driver is addressed.
type ChipID uint32

// MaxChipID bounds the ids that are accepted from people and files. The driver
// allows 64 cards of 4 chips.
const MaxChipID ChipID = 255

// MaxChips is how many chips a node can have.
const MaxChips = int(MaxChipID) + 1

// Name is the chip's name under a product's prefix, such as "Ascend910-3".
func (id ChipID) Name(prefix string) string {
	return prefix + "-" + strconv.FormatUint(uint64(id), 10)
}

// ParseChipName splits a name such as "Ascend910-3". It does not judge the prefix.
func ParseChipName(name string) (prefix string, id ChipID, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	if dash < 1 {
		return "", 0, false
	}
	n, err := strconv.ParseUint(name[dash+1:], 10, 32)
	if err != nil || ChipID(n) > MaxChipID {
		return "", 0, false
	}
	return name[:dash], ChipID(n), true
}

// The bounds on the items of an adopted list that name no chip: how many are kept, and how long each may be.
const (
	MaxUnread      = 128
	MaxUnreadBytes = 64
)
