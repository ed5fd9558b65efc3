// Package pick takes items, and values from them, out of a list, and compares lists.
package pick

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
)

// First returns the first item that matches, or the zero value.
func First[T any](items []T, matches func(T) bool) (none T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return none
}

// All returns the items that match, in a list of their own.
func All[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

// Each returns a value for each item, or nil if there are none.
func Each[T, V any](items []T, value func(T) V) []V {
	values := slices.Grow([]V(nil), len(items))
	for _, item := range items {
		values = append(values, value(item))
	}
	return values
}

// Distinct returns each item once, in the order in which they first come.
func Distinct[T comparable](items []T) (once []T) {
	seen := map[T]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item], once = true, append(once, item)
		}
	}
	return once
}

// Ascending returns each item once, from the lowest, in a list of their own.
func Ascending[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// Same reports whether two lists have equal messages in the same order.
func Same[M proto.Message](a, b []M) bool {
	return slices.EqualFunc(a, b, func(a, b M) bool { return proto.Equal(a, b) })
}

type integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint32 | ~uint64
}

// As converts each number to another type.
func As[To, From integer](numbers []From) []To {
	return Each(numbers, func(n From) To { return To(n) })
}

// Search is [slices.BinarySearch] in a list that ascends by key.
func Search[T any, K cmp.Ordered](items []T, keyOf func(T) K, key K) (int, bool) {
	return slices.BinarySearchFunc(items, key, func(item T, key K) int { return cmp.Compare(keyOf(item), key) })
}

// ByKey returns the item with that key from a list that ascends by key, or the zero value.
func ByKey[T any, K cmp.Ordered](items []T, keyOf func(T) K, key K) (none T) {
	if i, found := Search(items, keyOf, key); found {
		return items[i]
	}
	return none
}

// Last returns the last n items, or all if there are fewer. It copies nothing.
func Last[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }
