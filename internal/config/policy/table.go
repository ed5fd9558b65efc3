package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// codeList is one field of faultCode.json.
type codeList struct {
	name        string
	level       pb.Level
	networkOnly bool
	items       []configfile.Value
}

func codeLists() []codeList {
	var lists []codeList
	for _, level := range pb.CodeLevels() {
		lists = append(lists, codeList{name: level.Label() + "Codes", level: level})
		if !level.Restartable() {
			lists = append(lists, codeList{name: level.Label() + "NetworkCodes", level: level, networkOnly: true})
		}
	}
	return append(lists, legacyLists()...)
}

// CompileTable is the part of [Compile] that reads faultCode.json. The result may share memory with lastGood.
func CompileTable(src configfile.Source, lastGood *pb.CodeTable) (*pb.CodeTable, []*pb.Problem) {
	root, report, ok := configfile.Parse(src)
	if ok {
		if table := readTable(root, lastGood); table != nil {
			return table, report.Problems()
		}
	}
	return lastGood, report.Problems()
}

// readTable gives nil if the file is refused.
func readTable(root configfile.Value, lastGood *pb.CodeTable) *pb.CodeTable {
	lists := codeLists()
	file, ok := root.Object(pick.Each(lists, func(list codeList) string { return list.name })...)
	if !ok {
		return nil
	}
	t := table{entries: map[npu.Code]*pb.CodeTable_Entry{}, listedAt: map[npu.Code]configfile.Value{}}
	for i, list := range lists {
		field := file.Field(list.name).Else("it is skipped, and no code leaves the table until this is mended")
		if list.level != pb.Level_LEVEL_UNSPECIFIED {
			lists[i].items = field.List()
		} else if !field.Absent() {
			field.Notef("%s is not used: a code's level comes from the other lists", list.name)
		}
	}
	t.decimal = inDecimal(lists)
	whole := true
	for _, list := range lists {
		for _, item := range list.items {
			whole = t.add(item, list) && whole
		}
	}
	if len(t.entries) == 0 {
		root.Errorf("no fault code is listed")
		return nil
	}
	// An unreadable item may be any code that was there before.
	if !whole {
		for _, old := range lastGood.GetEntries() {
			if code := npu.Code(old.GetCode()); t.entries[code] == nil {
				t.entries[code] = old
			}
		}
	}
	if len(t.entries) > MaxTableCodes {
		root.Errorf("more than %d codes", MaxTableCodes)
		return nil
	}
	return &pb.CodeTable{Entries: slices.SortedFunc(maps.Values(t.entries), func(a, b *pb.CodeTable_Entry) int {
		return cmp.Compare(a.GetCode(), b.GetCode())
	})}
}

type table struct {
	entries map[npu.Code]*pb.CodeTable_Entry
	// listedAt is the item that gave each code its level.
	listedAt map[npu.Code]configfile.Value
	decimal  bool
}

// read is [readCode] with the forms that only a table has.
func (t table) read(item configfile.Value, list codeList) (code npu.Code, digits uint32, ok bool) {
	if list.networkOnly && item.Is(linkDownWord) {
		return npu.CodeLinkDown, 0, true
	}
	if code, ok = decimalCode(item); ok && t.decimal {
		return code, 0, true
	}
	if code, digits, ok = readCode(item); ok {
		checkLength(item)
	}
	return code, digits, ok
}

// add reports whether the item could be read.
func (t table) add(item configfile.Value, list codeList) bool {
	code, digits, ok := t.read(item, list)
	if !ok {
		return false
	}
	level := list.level
	switch {
	case list.networkOnly && !code.Network():
		item.Warnf("%s is not a network code, so it has no effect in %s: list it in %sCodes", code, list.name, level.Label())
		return true
	case code.Network() && level.Restartable():
		level = pb.Level_LEVEL_NOT_HANDLE_FAULT
		item.Warnf("%s is a network code, which never leads to a restart: in %s it counts as %s", code, list.name, level.Label())
	}
	entry := t.entries[code]
	if entry == nil {
		t.entries[code] = &pb.CodeTable_Entry{Code: uint64(code), Level: level, Digits: digits}
		t.listedAt[code] = item
		return true
	}
	if level == entry.Level {
		return true
	}
	overruled := item
	if level.Compare(entry.Level) > 0 {
		overruled, t.listedAt[code], entry.Level = t.listedAt[code], item, level
	}
	overruled.Notef("%s is also listed on line %d, and the worse level applies: %s", code, t.listedAt[code].Line(), entry.Level.Label())
	return true
}
