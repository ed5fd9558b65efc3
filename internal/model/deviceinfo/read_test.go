package deviceinfo_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func listed(text string) ([]npu.ChipID, error) {
	set, err := deviceinfo.Object{Data: map[string]string{deviceinfo.KeyIsolated: text}}.Listed(a3())
	return slices.Sorted(maps.Keys(set)), err
}

func forgivenLists() []string {
	return []string{
		"Ascend910-1,Ascend910-10",
		" Ascend910-10 , Ascend910-1\n",
		"ascend910-1\r\nASCEND910-10",
		",Ascend910-1,,Ascend910-10,Ascend910-1,",
		"Ascend910-1，\u3000Ascend910-10、",
		"\ufeffAscend910-1\u200b,\u00a0Ascend910-10",
	}
}

func unknownItems() []string {
	return []string{"Ascend910-16", "Ascend910-01", "Ascend310-2", "Ascend910-", "2", "Ascend910-2Ascend910-3", "Ascend910-2;", `"Ascend910-2"`, "\xff"}
}

func TestListed(t *testing.T) {
	for _, text := range forgivenLists() {
		got, err := listed(text)
		check(t, fmt.Sprintf("%q, with the error %v", text, err), got, []npu.ChipID{1, 10})
	}
	for _, item := range unknownItems() {
		if got, err := listed("Ascend910-1," + item); got != nil || !errors.Is(err, deviceinfo.ErrUnknownChip) || !strings.Contains(err.Error(), fmt.Sprintf("%q", item)) {
			t.Errorf("%q gave %v and %v", item, got, err)
		}
	}
	if got, err := listed(" ,\n"); got != nil || err != nil {
		t.Errorf("an empty list gave %v and %v", got, err)
	}
	if _, err := listed(strings.Repeat(" ", deviceinfo.MaxListBytes+1)); !errors.Is(err, deviceinfo.ErrListTooLong) {
		t.Errorf("a long list gave %v", err)
	}
}

// FuzzListed holds that an accepted list neither drops a name that it contains, nor lists one that it lacks.
func FuzzListed(f *testing.F) {
	for _, text := range slices.Concat(forgivenLists(), unknownItems()) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := listed(text)
		if err != nil {
			check(t, "the refusal's length", len(err.Error()) < 1024, true)
			return
		}
		var want []npu.ChipID
		for _, number := range strings.FieldsFunc(text, func(r rune) bool { return r != '-' && (r < '0' || r > '9') }) {
			_, id, _ := npu.ParseChipName(number)
			want = append(want, id)
		}
		slices.Sort(want)
		check(t, "the chips", got, slices.Compact(want))
	})
}

func TestASpoiledAnnotationIsNotOurs(t *testing.T) {
	for _, text := range []string{"", "null", "[]", "{", `{"Ascend910-1":""}`, `{"Ascend910-1":3}`} {
		if _, ours := (deviceinfo.Object{Annotations: map[string]string{deviceinfo.AnnotationIsolations: text}}).Isolations(); ours {
			t.Errorf("%q passed for our annotation", text)
		}
	}
}

func ourObject() (deviceinfo.Object, *pb.Adoption) {
	byRule := &pb.Reason{Code: 0x20001002, Spelling: "020001002", Level: isolated, Kind: frequency, UpgradeTimeMs: 1}
	chip := &pb.Adoption_Chip{
		Chip: 11, Name: "Ascend910-11", Listed: true, IsolationId: "id-7",
		Reasons:  []*pb.Reason{byRule, {Level: isolated, Kind: autofill, UpgradeTimeMs: 2, Who: "on-call", Why: `"风扇" <loud>`}},
		Releases: []*pb.Release{{Reason: byRule, Kind: pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED, TimeMs: 3}},
	}
	health := a3()
	health.Chips[11].IsolationId, health.Chips[11].Reasons, health.Chips[11].Releases = chip.IsolationId, chip.Reasons, chip.Releases
	return render(health, nil, 1), &pb.Adoption{Chips: []*pb.Adoption_Chip{chip}}
}

func TestOurOwnObjectIsAdoptedAsWritten(t *testing.T) {
	o, want := ourObject()
	check(t, "the releases", o.Data[deviceinfo.KeyReleases], `{"Ascend910-11":[{"upgrade_time":1,"fault_code":"020001002",`+
		`"fault_level":"ManuallySeparateNPU","upgrade_type":"FaultFrequency","release_time":3,"release_type":"PolicyChanged"}]}`)
	o.Data[deviceinfo.KeyIsolated] = "Ascend910-2"
	got, skipped := o.Adoption()
	check(t, "the adoption", got, want)
	check(t, "skipped", len(skipped), 0)
}

const damagedReasons = `{
	"Ascend910-1": [
		{"upgrade_time": 5, "fault_code": "80e18005", "fault_level": "ManuallySeparate", "upgrade_type": "FaultFrequency"},
		{"upgrade_time": 9, "fault_code": "0x80E18005", "fault_level": "manuallyseparatenpu", "upgrade_type": "FaultFrequency"},
		{"upgrade_time": "soon"},
		{"upgrade_time": 1, "fault_code": "xyz", "fault_level": "RestartNPU", "upgrade_type": "FaultDuration"},
		{"upgrade_time": 2, "fault_code": "81078603", "fault_level": "PreSeparateNPU", "upgrade_type": "FaultDuration"}
	],
	"Ascend910-2": 7,
	"Ascend910-3": [{"upgrade_time": 5, "fault_code": "80e18005", "fault_level": "ManuallySeparateNPU", "upgrade_type": "FaultFrequency"}],
	"disk": []
}`

func TestOneBadEntryLosesNoOther(t *testing.T) {
	got, skipped := deviceinfo.Object{Data: map[string]string{
		deviceinfo.KeyIsolated: "ascend910-2, gpu-3,Ascend910-1,Ascend910-999", deviceinfo.KeyReasons: damagedReasons, deviceinfo.KeyReleases: "{",
	}}.Adoption()
	unread := func(text string) *pb.Reason {
		return &pb.Reason{Level: isolated, Kind: autofill, Who: "adoption", Why: "a reason cannot be read: " + text}
	}
	check(t, "the adoption", got, &pb.Adoption{Unread: []string{"gpu-3", "Ascend910-999"}, Chips: []*pb.Adoption_Chip{
		{Chip: 1, Name: "Ascend910-1", Listed: true, Reasons: []*pb.Reason{
			unread(`{"upgrade_time": "soon"}`),
			{Code: linkDown, Spelling: "81078603", Level: pb.Level_LEVEL_PRE_SEPARATE_NPU, Kind: pb.ReasonKind_REASON_KIND_DURATION, UpgradeTimeMs: 2},
			{Code: 0x80E18005, Spelling: "80E18005", Level: isolated, Kind: frequency, UpgradeTimeMs: 9},
		}},
		{Chip: 2, Name: "Ascend910-2", Listed: true, Reasons: []*pb.Reason{unread("7")}},
	}})
	check(t, fmt.Sprint("skipped: ", skipped), len(skipped), 7)
}

func TestWhatIsNotUnderstoodStaysInTheList(t *testing.T) {
	reason := func(name, level, kind string) string {
		return fmt.Sprintf(`{%q:[{"upgrade_time":5,"fault_code":"a","fault_level":%q,"upgrade_type":%q}]}`, name, level, kind)
	}
	var many []string
	for i := range 1000 {
		many = append(many, fmt.Sprint(i, strings.Repeat("<", 100)))
	}
	for title, c := range map[string]struct{ list, reasons, want string }{
		"a custom name":                  {"acme-3,Ascend910-1", reason("acme-3", "SeparateNPU", "FaultDuration"), "acme-3"},
		"two names with one number":      {"npu-4,Ascend910-4", "", "Ascend910-4:same-number"},
		"one name twice":                 {"ascend910-4,Ascend910-04", "", ""},
		"a custom name with a reason":    {"", reason("acme, 3", "SeparateNPU", "FaultDuration"), "acme_3:unreadable-reason"},
		"a custom name that is released": {"", reason("acme-3", "ManuallySeparateNPU", "FaultFrequency"), ""},
		"a new kind of reason":           {"", reason("Ascend910-2", "SeparateNPU", "FaultNovel"), "Ascend910-2:unreadable-reason"},
		"the same, released":             {"", reason("Ascend910-2", "ManuallySeparateNPU", "FaultNovel"), ""},
		"no JSON":                        {"Ascend910-1", `{"Ascend910-1":[`, "unreadable-UpgradeFaultReason"},
		"no reasons":                     {"Ascend910-1", " \n", ""},
		"too many":                       {strings.Join(many, ","), "", "more-in-UnreadManuallySeparateNPU"},
	} {
		theirs := deviceinfo.Object{Data: map[string]string{deviceinfo.KeyIsolated: c.list, deviceinfo.KeyReasons: c.reasons}}
		got, _ := theirs.Adoption()
		check(t, title, strings.Join(got.Unread[max(len(got.Unread)-1, 0):], ""), c.want)

		health := a3()
		health.Unread = got.Unread
		ours := render(health, nil, 1)
		ours.Follow(theirs, health)
		again, _ := ours.Adoption()
		_, refused := ours.Listed(health)
		if !slices.Equal(again.Unread, got.Unread) || refused != nil || ours.Edited() || len(ours.DealtWith()) > 0 {
			t.Errorf("%s is read back as %v, with the error %v", title, again.Unread, refused)
		}
		if c.want != "" {
			check(t, title+": the copy", ours.Data["UnreadUpgradeFaultReason"], c.reasons)
		}
		ours.Data[deviceinfo.KeyIsolated] = ""
		check(t, title+": what is dealt with", strings.Join(ours.DealtWith(), ","), strings.Join(got.Unread, ","))
	}
}

func TestASpoiledRecordOfPeopleFreesNoChip(t *testing.T) {
	o, _ := ourObject()
	o.Annotations[deviceinfo.AnnotationIsolatedBy] = "{"
	got, _ := o.Adoption()
	check(t, "who", got.GetChips()[0].GetReasons()[1].GetWho(), "unknown")
}

// FuzzAdoption holds that no damage to the other keys loses a listed chip, or gives a message that the bus cannot carry.
func FuzzAdoption(f *testing.F) {
	ours, _ := ourObject()
	f.Add(damagedReasons, "{", "")
	f.Add(ours.Data[deviceinfo.KeyReasons], ours.Data[deviceinfo.KeyReleases], ours.Annotations[deviceinfo.AnnotationIsolatedBy])
	f.Fuzz(func(t *testing.T, reasons, releases, people string) {
		o, _ := ourObject()
		o.Data[deviceinfo.KeyReasons], o.Data[deviceinfo.KeyReleases], o.Annotations[deviceinfo.AnnotationIsolatedBy] = reasons, releases, people
		got, _ := o.Adoption()
		if _, err := proto.Marshal(got); err != nil {
			t.Error(err)
		}
		for _, chip := range got.GetChips() {
			check(t, "whether "+chip.GetName()+" is listed", chip.GetListed(), chip.GetChip() == 11)
		}
		if !slices.ContainsFunc(got.GetChips(), (*pb.Adoption_Chip).GetListed) {
			t.Error("the listed chip is lost")
		}
	})
}
