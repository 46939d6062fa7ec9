package snapshot

import "github.com/samber/lo"

// List copies a list, so that an empty one is [] in JSON.
func List[T any](items []T) []T { return append([]T{}, items...) }

// each and keep are lo.Map and lo.Filter for functions that take no index. Neither returns nil.

func each[From, To any](items []From, convert func(From) To) []To {
	return lo.Map(items, func(item From, _ int) To { return convert(item) })
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return lo.Filter(items, func(item T, _ int) bool { return wanted(item) })
}
