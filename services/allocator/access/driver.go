package access

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
)

const (
	// mountList is Ascend Docker Runtime's list of the driver's files, one path on each line.
	mountList    = "/etc/ascend-docker-runtime.d/base.list"
	maxMountList = 64 << 10 // bytes
)

// DriverFiles returns what Ascend Docker Runtime would add to the device nodes: the listed files, and the path to
// the libraries. It leaves out what the host, which is seen at root, lacks. A mount of that would fail the container.
func DriverFiles(root string) (e Edits, err error) {
	present := func(path string) bool {
		_, err := os.Lstat(filepath.Join(root, path)) // a link's target is the host's, and may not be seen here
		return filepath.IsAbs(path) && err == nil
	}
	if libraries := pick.All([]string{"/usr/local/Ascend/driver/lib64/common", "/usr/local/Ascend/driver/lib64/driver"}, present); len(libraries) > 0 {
		e.Set(map[string]string{"LD_LIBRARY_PATH": strings.Join(libraries, ":")})
	}
	file, err := os.Open(filepath.Join(root, mountList))
	if errors.Is(err, fs.ErrNotExist) {
		return e, nil
	} else if err != nil {
		return e, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxMountList+1))
	if err != nil {
		return e, err
	} else if len(text) > maxMountList {
		return e, fmt.Errorf("%s has more than %d bytes", mountList, maxMountList)
	}
	for line := range strings.Lines(string(text)) {
		if path := filepath.Clean(strings.TrimSpace(line)); present(path) {
			e.Mounts = append(e.Mounts, Mount{HostPath: path, ContainerPath: path, ReadOnly: true})
		}
	}
	e.Mounts = pick.Distinct(e.Mounts)
	return e, nil
}
