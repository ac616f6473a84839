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
	// append grows a large slice by only a quarter, and so would copy a batch five times over.
	need := len(key) + len(value) + 2*binary.MaxVarintLen32
	if cap(b.data)-len(b.data) < need {
		b.data = slices.Grow(b.data, max(need, len(b.data), 2<<10))
	}
	b.data = append(binary.AppendUvarint(b.data, uint64(len(key))), key...)
	if value == nil {
		b.data = append(b.data, 0)
		return
	}
	b.data = append(binary.AppendUvarint(b.data, uint64(len(value))+1), value...)
}

// Size is the batch's length in bytes, zero if it has no records.
func (b *Batch) Size() int { return len(b.data) }

type record struct {
	key   string
	value []byte // nil deletes
}

var errCorrupt = errors.New("a batch does not match its checksum")

// records lists the batch in order. The values point into it.
func (b *Batch) records() ([]record, error) {
	const usualSize = 64
	list := make([]record, 0, len(b.data)/usualSize)
	for data := b.data; len(data) > 0; {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return nil, errCorrupt
		}
		r := record{key: string(data[n:][:size])}
		data = data[n:][size:]
		size, n = binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n)+1 {
			return nil, errCorrupt
		}
		data = data[n:]
		if size > 0 {
			r.value, data = data[:size-1:size-1], data[size-1:]
		}
		list = append(list, r)
	}
	return list, nil
}

func batchOf(list []record) *Batch {
	var b Batch
	for _, r := range list {
		b.Put(r.key, r.value)
	}
	return &b
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// pack compresses the batch and adds a checksum, which etcd's database does not keep.
func (b *Batch) pack() []byte {
	packed := s2.EncodeSnappy(nil, b.data) // snappy.Encode is the slower, tighter setting
	return binary.BigEndian.AppendUint32(packed, crc32.Checksum(packed, castagnoli))
}

func unpack(packed []byte) (*Batch, error) {
	end := len(packed) - crc32.Size
	if end < 0 || crc32.Checksum(packed[:end], castagnoli) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, errCorrupt
	}
	data, err := snappy.Decode(nil, packed[:end])
	return &Batch{data}, err
}
