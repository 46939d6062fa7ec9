package inventory

import "slices"

func sorted[T any](list []T, order func(a, b T) int) []T {
	return slices.SortedFunc(slices.Values(list), order)
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// distinct keeps the first of equal items.
func distinct[T comparable](list []T) []T {
	seen := make(map[T]bool, len(list))
	return filter(list, func(item T) bool {
		isNew := !seen[item]
		seen[item] = true
		return isNew
	})
}

// find returns the first item that fits, or the zero value.
func find[T any](list []T, fits func(T) bool) (found T) {
	if at := slices.IndexFunc(list, fits); at >= 0 {
		found = list[at]
	}
	return found
}

func filter[T any](list []T, fits func(T) bool) (found []T) {
	for _, item := range list {
		if fits(item) {
			found = append(found, item)
		}
	}
	return found
}

func first[T any](list []T) T { return find(list, func(T) bool { return true }) }

// trueFirst compares two conditions.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
