package cluster

import (
	"testing"
	"unsafe"

	"github.com/berth/berth/internal/sched/compact"
)

// A large server's memory is mostly these three. Each bound is one of the Go allocator's sizes, so a byte more costs up to 64.
// Put a new field in one of the parts, unless most running jobs set it.
func TestRecordsStaySmall(t *testing.T) {
	const header = 8 // of an object over 512 bytes
	for name, c := range map[string]struct{ size, most uintptr }{
		"job":      {unsafe.Sizeof(jobState{}) + header, 576},
		"spec":     {unsafe.Sizeof(compact.Job{}), 96},
		"instance": {unsafe.Sizeof(instance{}), 288},
	} {
		if c.size > c.most {
			t.Errorf("a %s takes %d bytes, and may take %d", name, c.size, c.most)
		}
	}
}

func TestAWriteOutsideAnEditIsNeverStored(t *testing.T) {
	c := New(Config{})
	c.addJob(JobRecord{ID: 1}).Unseen++
	defer func() {
		blanks.Unseen = 0
		if recover() == nil {
			t.Error("the changes were flushed")
		}
	}()
	c.Flush()
}
