package telemetry

import "testing"

func TestAnEndpointIsAURLOnEitherFamily(t *testing.T) {
	const hostIP = "fd00::1:5"
	for given, want := range map[string]string{
		"http://fd00::1:5:4318":              "http://[fd00::1:5]:4318",
		"http://fd00::1:5":                   "http://[fd00::1:5]",
		"https://me:pw@fd00::1:5/v1/traces":  "https://me:pw@[fd00::1:5]/v1/traces",
		"http://::1:4317/a:1":                "http://[::1]:4317/a:1",
		"http://fd00::2":                     "http://[fd00::2]",
		"http://2001:db8:1:2:3:4:5:6:4318":   "http://[2001:db8:1:2:3:4:5:6]:4318",
		"http://[10.0.0.5]:4318":             "http://10.0.0.5:4318",
		"http://[10.0.0.5]":                  "http://10.0.0.5",
		"http://[fd00::1:5]:4318":            "",
		"http://[fd00::1:5]":                 "",
		"http://10.0.0.5:4318":               "",
		"http://collector.monitoring:4318/x": "",
		"unix:///run/otel.sock":              "",
		"collector:4317":                     "",
		"":                                   "",
	} {
		if want == "" {
			want = given
		}
		if got := bracket(given, hostIP); got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}
