package admin

import (
	"io"
	"log/slog"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/login/home"
)

type startFlags struct {
	master, noAgent                      bool
	servers                              []string
	dataDir, tokenFile, etcdPasswordFile string
	logFormat, logLevel                  string
	server                               daemon.Config
	agent                                agent.Config

	// A flag that would have no effect is refused, so each part's are kept apart.
	serverOnly, agentOnly *pflag.FlagSet
}

func addStartFlags(cmd *cobra.Command) *startFlags {
	s := &startFlags{serverOnly: flagSet(), agentOnly: flagSet()}
	f := cmd.Flags()
	f.BoolVar(&s.master, "master", false, "run a server, with an agent for this host")
	f.StringSliceVar(&s.servers, "join", nil, "run an agent for the servers at `ADDR[,ADDR]`")
	f.StringVar(&s.tokenFile, "token-file", "", "the `FILE` that holds the join token, in place of --token or $BERTH_TOKEN")
	f.StringVar(&s.dataDir, "data-dir", "", "the `DIR` to keep state in (default: $BERTH_DATA_DIR, else ~/.local/state/berth)")
	f.StringVar(&s.server.Advertise, "advertise", "", "the `HOST` at which other machines reach this one; a server also takes HOST:PORT (default: the host name)")
	f.StringVar(&s.logFormat, "log-format", "text", "the log's `FORMAT`: text or json")
	f.StringVar(&s.logLevel, "log-level", "info", "the lowest `LEVEL` to log: debug, info, warn or error")

	addAgentFlags(s.agentOnly, &s.agent)

	f = s.serverOnly
	f.BoolVar(&s.noAgent, "no-agent", false, "run no work on the server's host")
	f.StringVar(&s.server.Listen, "listen", home.DefaultAddress, "the `HOST:PORT` to serve on; any address but loopback uses TLS")
	f.StringVar(&s.server.CertFile, "tls-cert", "", "a TLS certificate `FILE` to serve instead of Berth's own; clients trust it with --ca-file")
	f.StringVar(&s.server.KeyFile, "tls-key", "", "the private key `FILE` for --tls-cert")
	f.Var((*cmdline.Duration)(&s.server.DownAfter), "down-after", "how long a node may be unreachable before it is DOWN (default 15s)")
	f.Var((*cmdline.Duration)(&s.server.ReserveAfter), "reserve-after", "how long a job waits before room is reserved for it (default 1m)")
	f.Var((*cmdline.Duration)(&s.server.KeepFor), "keep-for", "how long finished jobs and events are kept (default 7d)")
	f.Var((*cmdline.Size)(&s.server.StoreQuota), "store-quota", "the size limit of the embedded store (default 2Gi)")
	addEtcdFlags(f, &s.server.Etcd, &s.etcdPasswordFile)

	cmd.Flags().AddFlagSet(s.agentOnly)
	cmd.Flags().AddFlagSet(s.serverOnly)
	return s
}

func addAgentFlags(f *pflag.FlagSet, config *agent.Config) {
	f.StringVar(&config.NodeID, "node-id", "", "this node's `ID` (default: $NODE_ID, else the last one used, else the host name)")
	f.StringArrayVar(&config.Attrs, "attr", nil, "an attribute of this node, as `NAME[:TYPE]=VALUE`; may be repeated (remembered)")
	f.StringVar(&config.Script, "attr-script", "", "a `PROGRAM` that prints NODE_ATTRIBUTE:name,TYPE,value lines (remembered)")
	f.Var((*cmdline.Duration)(&config.ScriptInterval), "attr-script-interval", "the time between the script's runs (default 1m)")
	f.Var((*cmdline.Duration)(&config.ScriptTimeout), "attr-script-timeout", "the longest that the script may run (default 30s)")
	f.StringVar(&config.Resources, "resources", "", "this node's `CAPACITY`, as cpu=8,memory=32Gi,gpu=2 (default: detected; remembered)")
	f.StringArrayVar(&config.Devices, "device", nil, "the devices to offer, as `RESOURCE=NAME,...`; GPUs by name or UUID (remembered)")
	f.BoolVar(&config.ForgetMissingGPUs, "forget-missing-gpus", false, "stop warning about the GPUs that are missing now; the others keep their names")
	f.StringVar(&config.RunAs, "run-as", "", "run all users' jobs as this Unix `ACCOUNT`, unless their token names one (default: users are kept apart)")
	f.StringVar(&config.Homes, "homes", "", "the `DIR` for the home directories of users who have no Unix account (default "+agent.DefaultHomes+")")
	f.Var((*cmdline.Size)(&config.ImageCache), "image-cache", "the size above which container images that are not in use are removed (default: a quarter of the disk)")
	f.StringArrayVarP(&config.Settings, "setting", "s", nil, "a `KEY=VALUE` setting: function_agent.env.INIT_LABELS takes attributes as a JSON object")
}

func flagSet() *pflag.FlagSet {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.SortFlags = false
	return f
}

func addEtcdFlags(f *pflag.FlagSet, etcd *daemon.Etcd, passwordFile *string) {
	f.StringSliceVar(&etcd.Endpoints, "etcd", nil, "keep state in the etcd at `URL[,URL]`, not in the embedded one")
	f.StringVar(&etcd.CAFile, "etcd-ca-file", "", "the CA certificate `FILE` to trust for etcd")
	f.StringVar(&etcd.CertFile, "etcd-cert", "", "a client certificate `FILE` for etcd")
	f.StringVar(&etcd.KeyFile, "etcd-key", "", "the private key `FILE` for --etcd-cert")
	f.StringVar(&etcd.User, "etcd-user", "", "the `USER` to sign in to etcd as")
	f.StringVar(passwordFile, "etcd-password-file", "", "the `FILE` that holds the password of --etcd-user (default: $BERTH_ETCD_PASSWORD)")
	f.StringVar(&etcd.Prefix, "etcd-prefix", "", "a `PREFIX` for every key, so that clusters can share an etcd")
	f.BoolVar(&etcd.MayCompact, "etcd-compact", false, "compact and defragment etcd even if others use it, which drops their history (default: only if Berth is alone there)")
}

func (s *startFlags) check(cmd *cobra.Command) error {
	joins, given := len(s.servers) > 0, cmd.Flags().Changed
	switch {
	case s.master == joins:
		return session.Usagef("say which to start: --master for a server, or --join ADDR for an agent")
	case given("token") && given("token-file"):
		return session.Usagef("--token and --token-file both give the token; keep one")
	case s.master && (given("token") || given("token-file")):
		return session.Usagef("a server makes its own tokens; drop the token, or write --join ADDR for an agent")
	case given("addr"):
		return session.Usagef("--addr is for clients; a server takes --listen, and an agent --join")
	}
	serverFlag, agentFlag := firstGiven(s.serverOnly), firstGiven(s.agentOnly)
	if joins && serverFlag != "" {
		return session.Usagef("--%s is for a server; drop it, or write --master in place of --join", serverFlag)
	}
	if s.noAgent && agentFlag != "" {
		return session.Usagef("--%s is for an agent; drop it, or drop --no-agent", agentFlag)
	}
	s.agent.Advertise = s.server.Advertise
	if host, _, err := net.SplitHostPort(s.server.Advertise); err == nil && s.master {
		s.agent.Advertise = host
	}
	s.agent.ClearResources = given("resources") && s.agent.Resources == ""
	s.agent.ClearScript = given("attr-script") && s.agent.Script == ""
	return checkEtcdFlags(cmd)
}

func (s *startFlags) logger(to io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(s.logLevel)) != nil {
		return nil, session.Usagef("--log-level: %q is not a log level; use debug, info, warn or error", s.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch s.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(to, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(to, options)), nil
	}
	return nil, session.Usagef("--log-format: %q is not a log format; use text or json", s.logFormat)
}

func checkEtcdFlags(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	for _, name := range []string{"etcd-ca-file", "etcd-cert", "etcd-key", "etcd-user", "etcd-password-file", "etcd-prefix", "etcd-compact"} {
		if given(name) && !given("etcd") {
			return session.Usagef("--%s is for an external etcd; drop it, or add --etcd URL", name)
		}
	}
	return nil
}

func firstGiven(f *pflag.FlagSet) (name string) {
	f.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && name == "" {
			name = flag.Name
		}
	})
	return name
}
