package devicenames_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/devicenames"
	"github.com/npuguard/npuguard/internal/model/product"
)

const good = `{"ResourceType":"Ascend910","DevicePublicType":"acme.com/NPU","DevicePublicNamePre":"acme-","PodConfigurationName":"acme.com/rank-table"}`

func source(entries ...string) configfile.Source {
	return configfile.Source{Name: configfile.NamesName, Data: []byte("[" + strings.Join(entries, ",\n") + "]")}
}

func TestEntriesAreReadAsTheIncumbentDoes(t *testing.T) {
	got, problems := devicenames.Compile(source(
		strings.Replace(good, "acme-", "first", 1), good,
		`{"resourcetype":"Ascend310P","DevicePublicType":"acme.com/infer","DevicePublicNamePre":"i2","PodConfigurationName":"acme.com/unused","OldDevicePublicType":""}`,
		`{"ResourceType":"Ascend310","DevicePublicType":"acme.com/small","DevicePublicNamePre":"s-","PodConfigurationName":""}`,
	))
	want := []product.Custom{
		{Replaces: "Ascend910", Resource: "acme.com/NPU", Prefix: "acme-", RankAnnotation: "acme.com/rank-table"},
		{Replaces: "Ascend310P", Resource: "acme.com/infer", Prefix: "i2"},
		{Replaces: "Ascend310", Resource: "acme.com/small", Prefix: "s-"},
	}
	if !slices.Equal(got, want) || len(problems) != 1 || !problems[0].GetWarning() {
		t.Errorf("got %v, %v", got, problems)
	}
	if got, problems := devicenames.Compile(configfile.Source{Err: fs.ErrNotExist}); got != nil || problems != nil {
		t.Errorf("no file gave %v, %v", got, problems)
	}
}

func TestOneBadEntryVoidsTheFile(t *testing.T) {
	for _, c := range [][3]string{
		{`"Ascend910"`, `"Ascend910B"`, "must be Ascend910, Ascend310 or Ascend310P"},
		{`"acme.com/NPU"`, `"acme.com/my-npu"`, "10 to 32 letters"},
		{`"acme.com/NPU"`, `"acme.com.npu"`, "kubelet takes only"},
		{`"acme.com/NPU"`, `"Acme.com/npu"`, "kubelet takes only"},
		{`"acme.com/NPU"`, `"acme.com/a/b"`, "kubelet takes only"},
		{`"acme.com/NPU"`, `"x.kubernetes.io/npu"`, "keeps that domain"},
		{`"acme.com/NPU"`, `"requests.io/npu"`, "keeps that domain"},
		{`"acme-"`, `""`, "2 to 16 letters"},
		{`"acme-"`, `"a,b"`, "2 to 16 letters"},
		{`"acme-"`, `7`, "text in double quotes"},
		{`"acme-"`, `null`, "DevicePublicNamePre is missing"},
		{`"acme-"`, `"Ascend910-1"`, "the name of another"},
		{`"acme.com/rank-table"`, `"acme..com/ranks"`, "the API server takes only"},
		{`"acme.com/rank-table"`, `"acme.com/NPU"`, "another use"},
		{`"PodConfigurationName"`, `"PodConfigrationName"`, "did you mean"},
	} {
		got, problems := devicenames.Compile(source(good, strings.Replace(good, c[0], c[1], 1)))
		if got != nil || !configfile.HasError(problems) || problems[0].GetLine() != 2 || !strings.Contains(fmt.Sprint(problems), c[2]) {
			t.Errorf("%s gave %v, %v", c[1], got, problems)
		}
	}
}
