package admin

import (
	"bytes"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/daemon"
)

// RestoreCommand makes 'berth restore'.
func RestoreCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Restore a backup into a new data directory or an empty etcd",
		Long: `Restore a backup into a data directory or an etcd that no server has used yet. FILE may
be - for standard input. Then start a server on it; tokens and agents work as before.

Jobs may have run since the backup was taken, so they are all paused: none starts an
instance until you run 'berth resume'.`,
		Example: `  berth restore monday.backup --data-dir /var/lib/berth
  berth restore monday.backup --etcd https://e1:2379,https://e2:2379`,
		Args: cmdline.ArgsBetween(1, 1),
	}
	var config daemon.Config
	var passwordFile string
	cmd.Flags().StringVar(&config.DataDir, "data-dir", "", "the `DIR` to restore into (default: $BERTH_DATA_DIR, else ~/.local/state/berth)")
	cmd.Flags().Var((*cmdline.Size)(&config.StoreQuota), "store-quota", "the size limit of the embedded store (default 2Gi)")
	addEtcdFlags(cmd.Flags(), &config.Etcd, &passwordFile)
	dry := cmd.Flags().Bool("dry-run", false, "change nothing; only check that the backup is complete and undamaged")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if sess.Addr != "" {
			return session.Usagef("a restore goes into a store, not a running server; write --data-dir or --etcd in place of --addr")
		}
		if err := checkEtcdFlags(cmd); err != nil {
			return err
		}
		given := cmd.Flags().Changed
		if given("etcd") && (given("data-dir") || given("store-quota")) {
			return session.Usagef("--data-dir and --store-quota are for the embedded store; drop them, or drop --etcd")
		}
		config.Etcd.Password, err = secret("--etcd-password-file", passwordFile, "BERTH_ETCD_PASSWORD")
		if err != nil {
			return err
		}
		var backup []byte
		if args[0] == "-" {
			backup, err = io.ReadAll(sess.Stdin)
		} else {
			backup, err = os.ReadFile(args[0])
		}
		if err != nil {
			return session.Usagef("%w; give a file that 'berth backup' wrote", err)
		}
		if *dry {
			if err := daemon.CheckBackup(bytes.NewReader(backup)); err != nil {
				return err
			}
			sess.Stdout.Linef("The backup is whole. Nothing was changed.")
			return nil
		}
		if err := daemon.Restore(cmd.Context(), config, bytes.NewReader(backup)); err != nil {
			return err
		}
		sess.Stdout.Linef("Restored. Run 'berth start --master' on this store, check 'berth ps', and let work start with 'berth resume'.")
		return nil
	}
	return cmd
}
