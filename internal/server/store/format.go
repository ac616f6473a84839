package store

import (
	"fmt"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Format is the version of all stored data: this package's layout, the records in it, and backups.
// Raise it whenever an older Berth could misread what this one writes.
const Format = 2

var formatText = strconv.Itoa(Format)

func checkFormat(place, text string) error {
	version, err := strconv.Atoi(strings.TrimSpace(text))
	switch {
	case err != nil || version < 1:
		return fmt.Errorf("%w: %s gives its format as %.20q, which no Berth writes; nothing was changed", ErrUnusable, place, text)
	case version > Format:
		return fmt.Errorf("%w: %s has format %d, and this Berth reads up to format %d; run a newer Berth; nothing was changed", ErrUnusable, place, version, Format)
	}
	return nil
}

// raiseFormat marks older data as being of this format, before anything of this
// format is written. The records themselves are brought up to date as they are loaded.
func (w *Writer) raiseFormat(stored string) error {
	if err := checkFormat(w.store.place(), stored); err != nil || stored == formatText {
		return err
	}
	return w.write(w.term, clientv3.OpPut(w.key(formatKey), formatText))
}

func (s *Store) errDamaged(cause any) error {
	return fmt.Errorf("%w: %s is damaged (%v); restore a backup into an empty store", ErrUnusable, s.place(), cause)
}

func (s *Store) errHalfRestored() error {
	return fmt.Errorf("%w: a restore into %s has not finished; wait for it, or run it again", ErrUnusable, s.place())
}
