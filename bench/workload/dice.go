package workload

// dice is SplitMix64. Unlike the library's generators it gives unrelated numbers from
// neighbouring seeds and allocates nothing, so a request can be drawn from its number alone.
type dice uint64

// roll gives a number from 0 up to, but not including, sides.
func (d *dice) roll(sides int) int {
	*d += 0x9e3779b97f4a7c15
	z := uint64(*d)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int((z ^ z>>31) % uint64(sides))
}

// between includes both ends.
func (d *dice) between(least, most int) int64 { return int64(least + d.roll(most-least+1)) }

func pick[T any](d *dice, from ...T) T { return from[d.roll(len(from))] }

// share is something that is drawn perMille times in a thousand.
type share[T any] struct {
	perMille int
	value    T
}

func draw[T any](d *dice, shares []share[T]) T {
	left := d.roll(1000)
	for _, s := range shares {
		left -= s.perMille
		if left < 0 {
			return s.value
		}
	}
	panic("the shares add up to less than a thousand")
}

// These keep the draws for nodes, apps and endings apart from those of requests, which start at their numbers.
const (
	nodeSeed dice = (iota + 1) << 48
	appSeed
	streamSeed
)
