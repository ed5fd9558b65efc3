//go:build manual

package manual

import (
	"net/http"
	"net/http/httptest"
)

// chat stands in for a chat service, and accepts every post.
func (s *story) chat([]string) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.t.Cleanup(server.Close)
	s.sh.export("CHAT=" + server.URL)
}
