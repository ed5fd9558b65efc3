// Package clip makes text from outside fit to be saved or sent: protobuf refuses invalid UTF-8, and every message has a size limit.
package clip

import "strings"

// Text returns valid UTF-8 of at most limit bytes, ending in "..." if text was cut. The limit must leave room for that mark.
func Text(text string, limit int) string {
	const mark = "..."
	text = strings.ToValidUTF8(text, "?")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(limit-len(mark), 0)], "") + mark
}
