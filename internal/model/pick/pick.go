// Package pick finds an item in a list.
package pick

import "slices"

// First returns the first item that matches, or the zero value.
func First[T any](items []T, matches func(T) bool) (none T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return none
}
