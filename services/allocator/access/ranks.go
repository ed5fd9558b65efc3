package access

import (
	"strconv"
	"strings"
)

// Ranks returns the variables that tell a framework of a job on one node with so many chips or vNPUs.
func Ranks(count int) map[string]string {
	ranks := make([]string, count)
	for i := range ranks {
		ranks[i] = strconv.Itoa(i)
	}
	variables := map[string]string{"LOCAL_RANK": strings.Join(ranks, ",")}
	for _, name := range []string{"WORLD_SIZE", "LOCAL_WORLD_SIZE", "MS_WORKER_NUM", "MS_LOCAL_WORKER", "CM_WORKER_SIZE", "CM_LOCAL_WORKER"} {
		variables[name] = strconv.Itoa(count)
	}
	return variables
}
