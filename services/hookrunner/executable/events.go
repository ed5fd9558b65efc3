package executable

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// eventsName is the file, in the output directory, to which a plugin may write Events as JSON lines.
const eventsName = ".npuguard-events"

// readEvents returns the good lines even with an error.
func readEvents(path string) (events []*pb.NodeEvent, err error) {
	src := configfile.Read(path)
	if src.Missing() {
		return nil, nil
	}
	number, used := 0, 0
	for line := range bytes.Lines(src.Data) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if used++; used > pluginrun.MaxEvents {
			return events, errors.Join(err, fmt.Errorf("more than %d Events", pluginrun.MaxEvents))
		}
		event := &pb.NodeEvent{}
		if bad := protojson.Unmarshal(validJSON(line), event); bad != nil {
			err = errors.Join(err, fmt.Errorf("line %d: %w", number, bad))
		} else {
			events = append(events, event)
		}
	}
	return events, errors.Join(err, src.Err)
}

// validJSON spells out the bytes that are not UTF-8, with the doubled backslash that a JSON string needs.
func validJSON(line []byte) (valid []byte) {
	for len(line) > 0 {
		r, size := utf8.DecodeRune(line)
		if r == utf8.RuneError && size == 1 {
			valid = append(valid, '\\')
		}
		valid, line = append(valid, words.Valid(string(line[:size]))...), line[size:]
	}
	return valid
}
