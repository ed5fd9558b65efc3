package statedir

import "io/fs"

// MendAsAnotherUser takes the test's own files for a stranger's, as only root could make real ones.
func (d Dir) MendAsAnotherUser() (Mending, error) {
	return d.mend(func(top fs.FileInfo) []int { return []int{owner(top) + 1} })
}
