package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/npuguard/npuguard/internal/hub"
)

// maxNodeName leaves room for the prefix in the ConfigMap's name, which stops at 253.
const maxNodeName = 253 - len("mindx-dl-deviceinfo-")

// nodeName applies the defaults. The name goes into subjects, so only what Kubernetes allows will do.
func nodeName(given string) (string, error) {
	host, _ := os.Hostname()
	name := cmp.Or(given, os.Getenv("NODE_NAME"), strings.ToLower(host))
	if len(name) > maxNodeName || hub.CheckName(name) != nil {
		return "", fmt.Errorf("%.80q is not a node name: set --node-name to at most %d lower-case letters, digits, dashes and dots", name, maxNodeName)
	}
	return name, nil
}
