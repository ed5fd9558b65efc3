package core

import "time"

// CheckpointEntries is how many entries of the journal call for a checkpoint, as a storm could push the last one out.
const CheckpointEntries = 2048

// A reboot loses the quiet time since the last stamp in the journal. So while a release
// is awaited, a checkpoint is made after each tenth of its window, within these limits.
const leastQuietLoss, mostQuietLoss = 5 * time.Minute, time.Hour

// CheckpointEvery returns the longest time between two checkpoints, as things stand.
func (u *Upgrader) CheckpointEvery() time.Duration {
	every := 24 * time.Hour
	for _, window := range u.QuietWindows() {
		if window > leastQuietLoss {
			every = min(every, max(window/10, leastQuietLoss), mostQuietLoss)
		}
	}
	return every
}
