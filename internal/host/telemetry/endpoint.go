package telemetry

import (
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// BracketEndpoints mends the collector's URL in the environment, where the exporter and the plugins read it.
// Kubernetes expands http://$(HOST_IP):4318 as text, which on an IPv6 node is no URL, and no one template suits both families.
func BracketEndpoints() error {
	for _, name := range []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} {
		given := os.Getenv(name)
		if mended := bracket(given, os.Getenv("HOST_IP")); mended != given {
			if err := os.Setenv(name, mended); err != nil {
				return err
			}
		}
	}
	return nil
}

// bracket puts an IPv6 host in brackets, and takes an IPv4 one out of them. It leaves any other text as it is.
// A last group of digits is the port, except in the node's own address.
func bracket(endpoint, hostIP string) string {
	scheme, rest, ok := strings.Cut(endpoint, "://")
	if !ok {
		return endpoint
	}
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndexByte(rest[:end], '@') + 1
	authority := rest[start:end]
	withHost := func(host string) string { return scheme + "://" + rest[:start] + host + rest[end:] }
	address := func(text string) (netip.Addr, error) { return netip.ParseAddr(strings.Trim(text, "[]")) }

	if colon := strings.LastIndexByte(authority, ':'); colon >= 0 && authority != hostIP {
		port := authority[colon+1:]
		_, badPort := strconv.ParseUint(port, 10, 16)
		if host, err := address(authority[:colon]); err == nil && badPort == nil {
			return withHost(net.JoinHostPort(host.String(), port))
		}
	}
	switch host, err := address(authority); {
	case err != nil:
		return endpoint
	case host.Is6():
		return withHost("[" + host.String() + "]")
	default:
		return withHost(host.String())
	}
}
