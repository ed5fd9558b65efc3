// Package shard says which nodes one of a cluster's cmwriters writes for, and on what terms.
package shard

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Most is the largest number of shards.
const Most = 64

// Shard is one of Count parts of a fleet, counted from 0. The zero value is the whole fleet. It is a flag's value.
type Shard struct{ Index, Count int }

// Terms are what a cluster's cmwriter is started with.
type Terms struct {
	Shard Shard
	Lease time.Duration // whole seconds
	// WriteRate is in ConfigMaps a second, and Events and Nodes share a quarter as many again. After a quiet spell, WriteBurst may come sooner.
	WriteRate, WriteBurst int
}

// Has reports whether a node is the shard's. Versions run side by side in an upgrade, so the hash never changes.
func (s Shard) Has(node string) bool {
	if s.Count <= 1 {
		return true
	}
	sum := sha256.Sum256([]byte(node))
	return int(binary.BigEndian.Uint32(sum[:])%uint32(s.Count)) == s.Index
}

func (s *Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, max(s.Count, 1)) }

// Type names the flag's value.
func (s *Shard) Type() string { return "i/n" }

// Set reads what String gives.
func (s *Shard) Set(text string) error {
	i, n, _ := strings.Cut(text, "/")
	index, err1 := strconv.Atoi(i)
	count, err2 := strconv.Atoi(n)
	if err1 != nil || err2 != nil || index < 0 || index >= count || count > Most {
		return fmt.Errorf("use i/n, such as 0/2 and 1/2, with i below n and n at most %d", Most)
	}
	*s = Shard{index, count}
	return nil
}
