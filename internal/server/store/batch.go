package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// Batch is a list of records that are committed together. Where a key comes
// twice, the later one counts. The zero Batch is empty.
type Batch struct{ data []byte }

// Put copies a record into the batch. A nil value deletes the key; an empty one does not.
func (b *Batch) Put(key string, value []byte) {
	b.reserve(len(key) + len(value) + 2*binary.MaxVarintLen32)
	b.data = append(binary.AppendUvarint(b.data, uint64(len(key))), key...)
	if value == nil {
		b.data = append(b.data, 0)
		return
	}
	b.data = append(binary.AppendUvarint(b.data, uint64(len(value))+1), value...)
}

// reserve doubles a full batch. append grows a large slice by only a quarter, and so would copy it five times over.
func (b *Batch) reserve(size int) {
	if cap(b.data)-len(b.data) < size {
		b.data = slices.Grow(b.data, max(size, len(b.data), 2<<10))
	}
}

// Size is the batch's length in bytes, zero if it has no records.
func (b *Batch) Size() int { return len(b.data) }

// Reset empties the batch. It keeps the memory for the next, unless that is very large.
func (b *Batch) Reset() {
	const mostKept = 4 << 20
	b.data = b.data[:0]
	if cap(b.data) > mostKept {
		b.data = nil
	}
}

// An entry is one record of a batch, and points into it.
type entry struct {
	key   []byte
	value []byte // nil deletes
	// encoded is all of it, and is empty if the data was cut short.
	encoded []byte
}

// firstEntry reads the record at the start of data.
func firstEntry(data []byte) (e entry) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return entry{}
	}
	e.key = data[n:][:size]
	rest := data[n:][size:]
	size, n = binary.Uvarint(rest)
	if n <= 0 || size > uint64(len(rest)-n)+1 {
		return entry{}
	}
	rest = rest[n:]
	if size > 0 {
		e.value, rest = rest[:size-1:size-1], rest[size-1:]
	}
	e.encoded = data[:len(data)-len(rest)]
	return e
}

// take cuts the first record off a batch that is not empty.
func (b *Batch) take() entry {
	e := firstEntry(b.data)
	b.data = b.data[len(e.encoded):]
	return e
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errCorrupt = errors.New("a batch does not match its checksum")
)

// pack compresses the batch and adds a checksum, which etcd's database does not keep. It may use the memory of space.
func (b *Batch) pack(space []byte) []byte {
	packed := s2.EncodeSnappy(space, b.data) // snappy.Encode is the slower, tighter setting
	return binary.BigEndian.AppendUint32(packed, crc32.Checksum(packed, castagnoli))
}

// unpack adds the records of a packed batch.
func (b *Batch) unpack(packed []byte) error {
	end := len(packed) - crc32.Size
	if end < 0 || crc32.Checksum(packed[:end], castagnoli) != binary.BigEndian.Uint32(packed[end:]) {
		return errCorrupt
	}
	size, err := snappy.DecodedLen(packed[:end])
	if err != nil {
		return err
	}
	b.reserve(size)
	added := Batch{b.data[len(b.data):][:size]}
	if _, err := snappy.Decode(added.data, packed[:end]); err != nil {
		return err
	}
	for added.Size() > 0 {
		if len(added.take().encoded) == 0 {
			return errCorrupt
		}
	}
	b.data = b.data[:len(b.data)+size]
	return nil
}
