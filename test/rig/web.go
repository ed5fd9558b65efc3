package rig

import (
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// URL returns where the node last began to serve its probes, metrics and page, such as "http://127.0.0.1:41234".
func (n *Node) URL() string {
	n.t.Helper()
	var found [][]string
	bustest.Eventually(n.t, "the node's address in the log", func() bool {
		found = regexp.MustCompile(`metrics=(\S+)/metrics`).FindAllStringSubmatch(n.Log(), -1)
		return found != nil
	})
	return found[len(found)-1][1]
}

// Get returns the body of the answer, whatever its status.
func Get(t testing.TB, url string) string {
	t.Helper()
	resp, err := http.Get(url)
	bustest.Must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	bustest.Must(t, err)
	return string(text)
}
