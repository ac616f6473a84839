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

func RestoreCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new data directory or an empty etcd from a backup",
		Long: `Fill a store that no server has used from a backup; - is standard input. Then start
a server on it. Tokens and agents work as before. Jobs may have run since the
backup, so none starts an instance until 'berth resume'.`,
		Example: `  berth restore monday.backup --data-dir /var/lib/berth
  berth restore monday.backup --etcd https://e1:2379,https://e2:2379`,
		Args: cmdline.ArgsBetween(1, 1),
	}
	var config daemon.Config
	var passwordFile string
	cmd.Flags().StringVar(&config.DataDir, "data-dir", "", "the `DIR` to fill (default: $BERTH_DATA_DIR, else ~/.local/state/berth)")
	cmd.Flags().Var((*cmdline.Size)(&config.StoreQuota), "store-quota", "the most that the embedded store may hold (default 2Gi)")
	addEtcdFlags(cmd.Flags(), &config.Etcd, &passwordFile)
	dry := cmd.Flags().Bool("dry-run", false, "only check that the backup is whole")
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
		if config.Etcd.Password, err = secret("--etcd-password-file", passwordFile, "BERTH_ETCD_PASSWORD"); err != nil {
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
