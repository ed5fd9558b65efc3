package bus

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// block is what was found in a block file.
type block struct {
	number     int
	unreadable error
	sound      int64  // the length of the records before the first bad one
	rest       []byte // all from there on
	rescued    []byte // the sound records in rest
	tail       []byte // what follows the last sound record
	torn       bool   // the tail is a record that was never finished
	last       uint64 // the highest sequence of a sound record; 0 if there is none
}

func (b block) damaged() bool { return b.unreadable != nil || len(b.rest) > 0 }

// lostAtEnd returns how many acknowledged records, at most, followed the last sound one.
func (b block) lostAtEnd() uint64 {
	switch {
	case b.unreadable != nil:
		return server.FileStoreMaxBlkSize / emptyRecord
	case b.torn:
		return 0
	}
	return uint64(len(b.tail) / emptyRecord)
}

func (s storedStream) blockPath(number int) string {
	return filepath.Join(s.folder, "msgs", fmt.Sprint(number, ".blk"))
}

func (s storedStream) blockName(number int) string { return fmt.Sprint(s.name, "-", number) }

// readBlocks reads the whole stream, oldest block first, and changes nothing.
func (s storedStream) readBlocks() (blocks []block, err error) {
	files, err := os.ReadDir(filepath.Join(s.folder, "msgs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		stem, isBlock := strings.CutSuffix(file.Name(), ".blk")
		if number, err := strconv.Atoi(stem); isBlock && err == nil {
			b, err := s.readBlock(number)
			if err != nil {
				return nil, err
			}
			blocks = append(blocks, b)
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return a.number - b.number })
	return blocks, nil
}

func (s storedStream) readBlock(number int) (block, error) {
	file, err := os.Open(s.blockPath(number))
	if err != nil {
		return block{}, err
	}
	defer file.Close()
	sound, err := soundRun(s.blockName(number), file)
	b := block{number: number, sound: sound.length}
	if err == nil {
		b.rest, err = io.ReadAll(io.NewSectionReader(file, b.sound, math.MaxInt64-b.sound))
	}
	if b.unreadable = err; err == nil {
		b.rescued, b.last, b.tail = rescue(s.blockName(number), b.rest)
		b.last = max(b.last, sound.last)
		b.torn = torn(s.blockName(number), b.tail, b.last)
	}
	return b, nil
}
