package hangconfig_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/hangconfig"
	"github.com/npuguard/npuguard/internal/model/hang"
)

func on(limits string) string {
	return `{"HangDetection":{"Enabled":true,"Threshold":{` + limits + `}}}`
}

func TestFormsThatAreUsed(t *testing.T) {
	if s, problems := hangconfig.Compile(configfile.Source{Err: fs.ErrNotExist}); s != hang.Defaults() || problems != nil {
		t.Errorf("no file gives %+v, %v", s, problems)
	}
	for text, want := range map[string]struct {
		settings string
		warnings int
	}{
		on(`"AICoreUtilization":1,"HbmMemoryDelta":2,"TrafficDelta":3,"CPUTimeDelta":4,"DetectDuration":6`):     {"{true 1 2 3 4 6}", 0},
		on(`"AICoreUtilization":-1,"HbmMemoryDelta":-1,"TrafficDelta":-1,"CPUTimeDelta":-1,"DetectDuration":0`): {"{true 5 0 100 5 5}", 5},
		on(`"TrafficDelta":7`):                  {"{true 0 0 7 0 5}", 2},
		`{"HangDetection":{"Enabled":true}}`:    {"{true 0 0 0 0 5}", 1},
		`{"hangdetection":{"enabled":false}}`:   {"{false 0 0 0 0 5}", 0},
		`{"HangDetection":{"Enabled":"False"}}`: {"{false 0 0 0 0 5}", 1},
		`{"HangDetection":{}}`:                  {"{false 0 0 0 0 5}", 1},
		`{}`:                                    {"{false 0 0 0 0 0}", 1},
	} {
		s, problems := hangconfig.Compile(configfile.Source{Data: []byte(text)})
		if fmt.Sprint(s) != want.settings || len(problems) != want.warnings || configfile.HasError(problems) {
			t.Errorf("%s gives %v, %v; want %+v", text, s, problems, want)
		}
	}
}

func TestFormsThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"HangDetection":`:                 "ends too soon",
		`[]`:                                "an object",
		`{"HangDetection":{"Enabled":1}}`:   "true or false",
		`{"HangDetection":{"Enable":true}}`: `did you mean "Enabled"`,
		`{"HangDetection":{"Enabled":true,"DetectDuration":9}}`: "belongs in Threshold",
		on(`"CPUTimeDelta":0.5`):                                "a whole number",
	} {
		if _, problems := hangconfig.Compile(configfile.Source{Data: []byte(text)}); !configfile.HasError(problems) || !strings.Contains(problems[0].GetMessage(), want) {
			t.Errorf("%s gives %v, want an error with %q", text, problems, want)
		}
	}
}

func TestTheStockFileGivesTheDefaults(t *testing.T) {
	src := configfile.Source{Data: []byte(on(`"AICoreUtilization":5,"HbmMemoryDelta":0,"TrafficDelta":100,"CPUTimeDelta":5,"DetectDuration":5`))}
	if dir := os.Getenv("NPUGUARD_REFERENCE_DIR"); dir != "" {
		src = configfile.Read(filepath.Join(dir, "data", "master", configfile.HangName))
	}
	if s, problems := hangconfig.Compile(src); src.Err != nil || s != hang.Defaults() || len(problems) > 0 {
		t.Errorf("it gives %+v, %v (%v)", s, problems, src.Err)
	}
}
