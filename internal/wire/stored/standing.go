package stored

import (
	"bytes"

	"github.com/berth/berth/internal/sched/placement"
)

// encodeStanding writes the low byte of each position and then the high bytes,
// without the zeros at the end. A record from when positions were single bytes
// thus reads as it did.
func encodeStanding(s placement.Standing) []byte {
	data := make([]byte, 2*len(s))
	for group, position := range s {
		data[group], data[len(s)+group] = byte(position), byte(position>>8)
	}
	return bytes.TrimRight(data, "\x00")
}

func decodeStanding(data []byte) (s placement.Standing) {
	var padded [2 * len(s)]byte
	copy(padded[:], data)
	for group := range s {
		s[group] = uint16(padded[group]) | uint16(padded[len(s)+group])<<8
	}
	return s
}
