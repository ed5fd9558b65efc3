package page

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// local reports whether a request comes from a person on this host, or at the end of a tunnel to it.
// Only the connection can show that it does. Headers are the client's word, so they can only speak against it.
func local(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || !peer.Addr().IsLoopback() {
		return false
	}
	// A web site can point its own name at 127.0.0.1, but the browser then sends that name.
	host := (&url.URL{Host: r.Host}).Hostname()
	if address, _ := netip.ParseAddr(host); !address.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return false
	}
	if slices.Contains([]string{"cross-site", "same-site"}, r.Header.Get("Sec-Fetch-Site")) {
		return false
	}
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Forwarded-") || slices.Contains([]string{"Forwarded", "Via", "X-Real-Ip"}, name) {
			return false
		}
	}
	// A proxy may add no header and rewrite the host, and still give itself away by HTTP/1.0, which no browser speaks.
	return r.ProtoAtLeast(1, 1)
}
