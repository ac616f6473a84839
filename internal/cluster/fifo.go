package cluster

// fifo is a queue in chunks. A slice that is appended to at one end and cut at the other
// copies each item four times over, which shows when the items are large.
type fifo[T any] struct {
	chunks []*[fifoChunk]T
	// first is the position in chunks[0] of the oldest item.
	first, len int
}

const fifoChunk = 128

func (q *fifo[T]) at(i int) *T {
	i += q.first
	return &q.chunks[i/fifoChunk][i%fifoChunk]
}

func (q *fifo[T]) push(item T) {
	if q.first+q.len == len(q.chunks)*fifoChunk {
		q.chunks = append(q.chunks, new([fifoChunk]T))
	}
	*q.at(q.len) = item
	q.len++
}

// dropFirst moves a chunk that it empties to the end, unless there is room there already.
func (q *fifo[T]) dropFirst() {
	var zero T
	*q.at(0) = zero
	q.first, q.len = q.first+1, q.len-1
	if q.first < fifoChunk {
		return
	}
	emptied := q.chunks[0]
	q.chunks[0], q.chunks, q.first = nil, q.chunks[1:], 0
	if len(q.chunks)*fifoChunk-q.len < fifoChunk {
		q.chunks = append(q.chunks, emptied)
	}
}
