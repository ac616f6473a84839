package stored

import (
	"bytes"

	"github.com/berth/berth/internal/sched/placement"
)

const (
	groups  = len(placement.Standing{}.Rules)
	flagsAt = 2 * groups

	sparedGPUs      = 1
	avoidedCrowding = 2
	heldImage       = 4
)

// encodeStanding writes into space the low byte of each position and then the high bytes, then the flags,
// without the zeros at the end. A record from when positions were single bytes
// thus reads as it did.
func encodeStanding(space []byte, s placement.Standing) []byte {
	data := space[:flagsAt+1]
	clear(data)
	for group, position := range s.Rules {
		data[group], data[groups+group] = byte(position), byte(position>>8)
	}
	if s.SparedGPUs {
		data[flagsAt] |= sparedGPUs
	}
	if s.AvoidedCrowding {
		data[flagsAt] |= avoidedCrowding
	}
	if s.HeldImage {
		data[flagsAt] |= heldImage
	}
	return bytes.TrimRight(data, "\x00")
}

func decodeStanding(data []byte) (s placement.Standing) {
	var padded [flagsAt + 1]byte
	copy(padded[:], data)
	for group := range s.Rules {
		s.Rules[group] = uint16(padded[group]) | uint16(padded[groups+group])<<8
	}
	s.SparedGPUs = padded[flagsAt]&sparedGPUs != 0
	s.AvoidedCrowding = padded[flagsAt]&avoidedCrowding != 0
	s.HeldImage = padded[flagsAt]&heldImage != 0
	return s
}
