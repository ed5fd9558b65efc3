package call

import "fmt"

// Status is the library's return code. Any but [OK] serves as an error.
type Status int32

// The return codes that npuguard or its simulator tells apart.
const (
	OK             Status = 0
	BadParameter   Status = -8001 // also a card that the last Init did not list
	NotPermitted   Status = -8002
	Internal       Status = -8005
	Timeout        Status = -8006
	BadDeviceID    Status = -8007
	NoSuchDevice   Status = -8008
	NotReady       Status = -8012
	NotInContainer Status = -8013 // also a device that is busy
	ResetFailed    Status = -8015
	Occupied       Status = -8020
	NotSet         Status = -8023
	Unsupported    Status = -8255 // also a symbol that the library lacks
)

func (s Status) Error() string {
	meaning, known := map[Status]string{
		BadParameter:   "bad parameter or unknown card",
		NotPermitted:   "not permitted: run as root, on the host or in a privileged container",
		Internal:       "internal error",
		Timeout:        "timed out, or the chip is busy",
		BadDeviceID:    "invalid device id",
		NoSuchDevice:   "no such device",
		-8009:          "ioctl failed",
		-8010:          "send failed",
		-8011:          "receive failed",
		NotReady:       "not ready",
		NotInContainer: "not supported in a container, or the device is busy",
		-8014:          "file operation failed",
		ResetFailed:    "reset failed",
		-8016:          "reset cancelled",
		-8017:          "firmware upgrade in progress",
		Occupied:       "resource occupied",
		NotSet:         "not set",
		Unsupported:    "not supported",
	}[s]
	if !known {
		return fmt.Sprintf("DCMI error %d", s)
	}
	return fmt.Sprintf("DCMI error %d (%s)", s, meaning)
}
