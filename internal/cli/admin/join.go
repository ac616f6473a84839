package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/home"
)

// These are as packaging/systemd/berth-agent.service has them.
const (
	agentSettings = "/etc/berth/agent.env"
	agentDataDir  = "/var/lib/berth-agent"
)

var flagsLine = regexp.MustCompile(`(?m)^[ \t]*BERTH_FLAGS=(\S.*)`)

// pathFlags are made absolute, as the unit does not start in the caller's directory.
var pathFlags = []string{"data-dir", "attr-script", "homes"}

// JoinCommand makes 'berth join'.
func JoinCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join ADDR[,ADDR]",
		Short: "Add this machine to a cluster, with its agent as a service",
		Long: `Add this machine to the cluster at ADDR, and return when its node is up. It needs root,
and the systemd unit berth-agent from Berth's package. To run an agent in the foreground,
use 'berth start --join'.

The join token comes from --token, --token-file, $BERTH_TOKEN or standard input, and is
not stored. The other flags are saved in ` + agentSettings + `. To change them later,
edit that file, and run 'systemctl restart berth-agent'.

On a machine that has joined, this gives the agent a new credential and restarts it. Its
flags are kept, and its jobs run on.`,
		Example: `  sudo berth join head --attr rack=r1 < join.token`,
		Args:    cmdline.ArgsBetween(1, 1),
	}
	var config agent.Config
	tokenFile := cmd.Flags().String("token-file", "", "the `FILE` that holds the join token")
	saved := flagSet()
	saved.StringVar(&config.DataDir, "data-dir", agentDataDir, "the `DIR` for the agent's state, and for jobs' logs, uploads and images")
	saved.StringVar(&config.Advertise, "advertise", "", "the `HOST` at which other machines reach this one (default: the host name)")
	addAgentFlags(saved, &config)
	cmd.Flags().AddFlagSet(saved)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if sess.Addr != "" {
			return session.Usagef("the server is named twice; keep the argument, and drop --addr")
		}
		config.Servers = strings.Split(args[0], ",")
		config.CAFile = cmp.Or(sess.CAFile, os.Getenv("BERTH_CA_FILE"))
		if err := config.Check(); err != nil {
			return err
		}
		flags, err := unitFlags(config, saved)
		if err != nil {
			return err
		}
		settings, err := unitSettings(cmd.Context(), flags)
		if err != nil {
			return err
		}
		config.Token, err = askToken(sess, *tokenFile, "berth token create --role node")
		if err != nil {
			return err
		}
		var node string
		if flagsLine.MatchString(settings) {
			node, err = joinAgain(cmd.Context(), config)
		} else {
			node, err = joinFirst(cmd.Context(), config, settings, flags)
		}
		if err != nil {
			return err
		}
		if err := checkJoined(cmd.Context(), node); err != nil {
			return err
		}
		sess.Stdout.Linef("Node %s is up. Its agent is the service berth-agent, with its flags in %s.", node, agentSettings)
		return nil
	}
	return cmd
}

// unitFlags gives the value of BERTH_FLAGS that starts the agent that the command line describes.
func unitFlags(config agent.Config, saved *pflag.FlagSet) (string, error) {
	args := []string{"--join", strings.Join(config.Servers, ",")}
	var faults []error
	add := func(name, value string, isPath bool) {
		if isPath && value != "" {
			absolute, err := filepath.Abs(value)
			value, faults = absolute, append(faults, err)
		}
		if strings.ContainsAny(value, "\r\n") {
			faults = append(faults, session.Usagef("--%s: %s cannot hold a value of several lines; write it on one", name, agentSettings))
		}
		args = append(args, "--"+name, value)
	}
	if config.CAFile != "" {
		add("ca-file", config.CAFile, true)
	}
	saved.VisitAll(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		switch {
		case !flag.Changed:
		case isList:
			for _, value := range list.GetSlice() {
				add(flag.Name, value, false)
			}
		case flag.Value.Type() == "bool":
			args = append(args, "--"+flag.Name+"="+flag.Value.String())
		default:
			add(flag.Name, flag.Value.String(), slices.Contains(pathFlags, flag.Name))
		}
	})
	return unitWords(args), cmp.Or(faults...)
}

// unitSettings returns the text of the unit's settings, if the unit is there to be started, and has no flags that differ from these.
func unitSettings(ctx context.Context, flags string) (string, error) {
	if os.Geteuid() != 0 {
		return "", refusal.New(refusal.Denied, "only root can start the agent as a service; use sudo, or run it in the foreground with 'berth start --join'")
	}
	state, err := systemctl(ctx, "show", "--value", "--property=LoadState")
	if err != nil {
		return "", fmt.Errorf("%w; without systemd, run the agent with 'berth start --join'", err)
	}
	if state != "loaded" {
		return "", fmt.Errorf("the systemd unit berth-agent is %s; install Berth's package, or run the agent in the foreground with 'berth start --join'", state)
	}
	settings, err := home.Read(agentSettings)
	line := flagsLine.FindStringSubmatch(settings)
	if line != nil && !agree(line[1], flags) {
		return "", refusal.New(refusal.Conflict, "this machine's agent is set up already, with other flags; to join again, give the same as BERTH_FLAGS in %s; "+
			"to change them, edit that file, and run 'systemctl restart berth-agent'", agentSettings)
	}
	return settings, err
}

// agree says whether the given flags begin the saved ones, and leave out none that enrolling depends on.
func agree(saved, given string) bool {
	rest, ok := strings.CutPrefix(saved+" ", given+" ")
	return ok && !strings.Contains(rest, "--data-dir") && !strings.Contains(rest, "--ca-file")
}

// joinFirst leaves the unit as it found it if the agent will not start, so that the command can be given again with other flags.
func joinFirst(ctx context.Context, config agent.Config, settings, flags string) (node string, err error) {
	node, err = agent.Enroll(ctx, config)
	if err != nil {
		return "", err
	}
	if err := home.Write(agentSettings, strings.TrimSpace(settings+"\nBERTH_FLAGS="+flags)); err != nil {
		return "", err
	}
	if _, err := systemctl(ctx, "enable", "--now"); err != nil {
		_, undoErr := systemctl(ctx, "disable", "--now")
		failure := errors.New("the agent did not start, and is left disabled; 'journalctl -u berth-agent' says why")
		return "", errors.Join(failure, undoErr, home.Write(agentSettings, settings))
	}
	return node, nil
}

// joinAgain has to stop the agent, which holds the data directory. It starts it again whatever the server says.
func joinAgain(ctx context.Context, config agent.Config) (node string, err error) {
	ctx, stop := session.Interruptible(ctx)
	defer stop()
	if _, err := systemctl(ctx, "stop"); err != nil {
		return "", err
	}
	node, err = agent.Enroll(ctx, config)
	_, startErr := systemctl(context.WithoutCancel(ctx), "enable", "--now")
	return node, cmp.Or(err, startErr)
}

func checkJoined(ctx context.Context, node string) error {
	status, err := systemctl(ctx, "show", "--value", "--property=StatusText")
	if err == nil && status != joinedStatus(node) {
		err = fmt.Errorf("the agent runs, but node %s is not up yet; 'systemctl status berth-agent' says: %s", node, status)
	}
	return err
}
