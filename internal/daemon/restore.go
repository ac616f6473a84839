package daemon

import (
	"context"
	"io"

	"github.com/berth/berth/internal/server/store"
)

// Restore fills the store that config names, which no server may have used,
// from a backup. A damaged backup is refused before anything is made. The next
// server to start there has the backup's tokens and authority, and a new epoch.
func Restore(ctx context.Context, config Config, backup io.ReadSeeker) error {
	config.Agent = nil
	if len(config.Etcd.Endpoints) > 0 {
		config.DataDir = "" // a server of another cluster, or of the one backed up, may be using it
	} else if err := config.complete(); err != nil {
		return err
	}
	if err := store.CheckBackup(backup); err != nil {
		return err
	}
	if _, err := backup.Seek(0, io.SeekStart); err != nil {
		return invalid("the backup must be a file, as it is read twice: %w", err)
	}
	state, err := store.Open(ctx, config.store())
	if err != nil {
		return err
	}
	defer state.Close()
	return state.Restore(ctx, backup)
}

// CheckBackup reads a backup to its end, and returns an error unless [Restore] could use it.
func CheckBackup(backup io.Reader) error { return store.CheckBackup(backup) }
