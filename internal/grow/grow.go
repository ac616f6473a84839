// Package grow is for lists that reach hundreds of thousands of items.
package grow

import "slices"

// Append doubles a full list. append grows a long one by a quarter, and so would copy it five times over.
func Append[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, item)
}
