package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/login/home"
)

// BackupCommand makes 'berth backup'.
func BackupCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the cluster's state to a file",
		Long: `Save a consistent copy of the cluster's state to FILE, or to standard output if FILE
is -. The cluster keeps running. The file holds the cluster's private key and jobs'
environments, so protect it as you would a password. 'berth restore' reads it.`,
		Args: cmdline.ArgsBetween(1, 1),
	}
	force := cmd.Flags().Bool("force", false, "overwrite the file if it exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := args[0]
		there, err := os.Lstat(path)
		switch {
		case path == "-" && sess.Stdout.IsTerminal():
			return session.Usagef("a backup is not text; give a file, or a pipe after -")
		case path == "-" || err != nil:
		case !there.Mode().IsRegular():
			return session.Usagef("%s is not a plain file; give a file's name, or - for standard output", path)
		case !*force:
			return session.Usagef("%s exists; give another name, or --force to replace it", path)
		}
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		ctx, stop := session.Interruptible(cmd.Context())
		defer stop()
		if path == "-" {
			return c.Backup(ctx, sess.Stdout)
		}
		if err := saveBackup(ctx, c, path); err != nil {
			return err
		}
		sess.Stdout.Linef("Saved the cluster's state in %s.", path)
		return nil
	}
	return cmd
}

// saveBackup leaves at path a whole backup, which only its owner can read, or what was there.
func saveBackup(ctx context.Context, c *client.Client, path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".berth-backup")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := errors.Join(c.Backup(ctx, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return home.Rename(file.Name(), path)
}
