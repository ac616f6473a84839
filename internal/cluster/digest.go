package cluster

import "hash/fnv"

// A digest stands for some facts. That of a set is the sum of its members', so their order does not matter.
type digest uint64

func digestOf(text string, numbers ...uint64) digest {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	sum := scramble(hash.Sum64())
	for _, n := range numbers {
		sum = scramble(sum + n)
	}
	return digest(sum)
}

// scramble is SplitMix64's step. Without it, the digests of near numbers could cancel out in a sum.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
