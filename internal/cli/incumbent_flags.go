package cli

import (
	"fmt"
	"math"
	"strconv"
)

// incumbentFlags lists every flag of Huawei's Ascend Device Plugin, with its ranges. Old releases' are among them.
func incumbentFlags() map[string]incumbentFlag {
	const podCache = "this node's pods are watched, and kubelet is asked as well"
	return map[string]incumbentFlag{
		"hotReset":    textFlag(renamed[string]("hot-reset")),
		"volcanoType": boolFlag(renamed[bool]("volcano")),
		"listWatchPeriod": intFlag(3, 1800, func(t *translation, _ string, seconds int) error {
			t.set("poll-interval", fmt.Sprint(min(seconds, 600), "s")) // the detector polls no more slowly
			return nil
		}),
		"logFile":    textFlag(renamed[string]("log-file")),
		"maxAge":     intFlag(7, 700, renamed[int]("log-max-age")),
		"maxBackups": intFlag(1, 180, renamed[int]("log-max-backups")),
		"logLevel": intFlag(-1, 3, func(t *translation, _ string, n int) error {
			t.set("log-level", []string{"debug", "info", "warn", "error", "error"}[n+1])
			return nil
		}),
		"enableSlowNode":       boolFlag(renamed[bool]("slow-node")),
		"kubeConfig":           textFlag(renamed[string]("kubeconfig")),
		"tls-cert-file":        textFlag(renamed[string]("tls-cert-file")),
		"tls-private-key-file": textFlag(renamed[string]("tls-private-key-file")),
		"enable-healthz":       boolFlag(func(t *translation, _ string, on bool) error { t.healthz = on; return nil }),
		"healthz-address":      intFlag(1025, 65535, func(t *translation, _ string, n int) error { t.healthzPort = strconv.Itoa(n); return nil }),
		"version":              boolFlag(func(t *translation, _ string, on bool) error { t.version = on; return nil }),
		"useAscendDocker": boolFlag(func(t *translation, name string, on bool) error {
			if on {
				t.warn(name, "the runtime is used if it sets ASCEND_DOCKER_RUNTIME=True, or with --chip-access=env")
			} else {
				t.set("chip-access", "devices")
			}
			return nil
		}),

		"deviceResetTimeout":  intFlag(10, 600, ignored[int]("the driver is waited for as long as it takes")),
		"linkdownTimeout":     intFlag(1, 30, ignored[int]("link faults follow faultCustomization.json")),
		"thirdPartyScanDelay": intFlag(0, math.MaxInt32, ignored[int]("a repaired chip is seen at the next poll")),
		"getPodFromKubelet":   boolFlag(ignored[bool](podCache)),
		"checkCachedPods":     boolFlag(ignored[bool](podCache)),
		"dealWatchHandler":    boolFlag(ignored[bool](podCache)),
		"edgeLogFile":         textFlag(ignored[string]("there is no edge mode")),
		"mode":                textFlag(ignored[string]("the driver tells the product")),
		"useLargeModel":       boolFlag(ignored[bool]("a code has one level, for every kind of job")),
		"cacheExpirePeriod":   intFlag(0, math.MaxInt32, ignored[int](podCache)),

		"presetVirtualDevice": boolFlag(func(t *translation, _ string, on bool) error {
			t.set("dynamic-vnpu", strconv.FormatBool(!on))
			return nil
		}),
		"autoStowing":           boolFlag(only(true, "recovery through Node labels")),
		"shareDevCount":         intFlag(1, 100, renamed[int]("share-count")),
		"softShareDevConfigDir": textFlag(renamed[string]("soft-share-dir")),
		"useSingleDieMode":      boolFlag(renamed[bool]("single-die")),
		"use310PMixedInsert":    boolFlag(renamed[bool]("mixed-insert")),
		"fdFlag":                boolFlag(only(false, "edge mode")),
	}
}

func renamed[T any](ours string) func(*translation, string, T) error {
	return func(t *translation, _ string, value T) error {
		t.set(ours, fmt.Sprint(value))
		return nil
	}
}

func ignored[T any](why string) func(*translation, string, T) error {
	return func(t *translation, name string, _ T) error {
		t.warn(name, why)
		return nil
	}
}

// only accepts the value that leaves a feature off.
func only[T comparable](off T, feature string) func(*translation, string, T) error {
	return func(t *translation, name string, value T) error {
		if value != off {
			return fmt.Errorf("it asks for %s, and %w: keep Ascend Device Plugin on this node, or drop the flag", feature, errLacking)
		}
		t.warn(name, "npuguard does not offer "+feature)
		return nil
	}
}
