package sim

import (
	"bufio"
	"fmt"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// OpenLingqu is [Open] for liblingqu-dcmi.so. After [call.SwitchSubscribe], onEvent is called for one event at a time.
func OpenLingqu(socket string, onEvent func(call.SwitchEvent)) (*Library, error) {
	return open(socket, func(lines *bufio.Reader) error {
		var e call.SwitchEvent
		_, err := fmt.Fscanln(lines, &e.Type, &e.SubType, &e.PeerKind, &e.PeerID, &e.Chip, &e.Port, &e.Severity, &e.Assertion, &e.Millis)
		if err == nil {
			onEvent(e)
		}
		return err
	})
}
