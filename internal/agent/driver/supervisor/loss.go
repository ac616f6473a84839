package supervisor

import (
	"encoding/binary"
	"os"
	"path/filepath"
)

// loss is the content of the file "lost". That is written in place, into space
// that was taken before the instance started, so it works on a full disk.
type loss struct {
	bytes int64
	// written is how far each stream had got at the latest loss.
	written [2]int64
}

func (l loss) save(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, lostFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	return binary.Write(file, binary.BigEndian, []int64{l.bytes, l.written[stdout], l.written[stderr]})
}

func readLoss(dir string) loss {
	var fields [3]int64
	data, _ := os.ReadFile(filepath.Join(dir, lostFile)) // without the file, no loss is known
	_, _ = binary.Decode(data, binary.BigEndian, &fields)
	return loss{fields[0], [2]int64(fields[1:])}
}

// beyond counts the lost bytes that come after all that a reader has had. A gap
// before that shows in the offsets of the output itself.
func (l loss) beyond(had [2]int64) int64 {
	return max(0, l.written[stdout]-had[stdout]) + max(0, l.written[stderr]-had[stderr])
}
