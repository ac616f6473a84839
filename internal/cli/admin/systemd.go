package admin

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strings"
)

// A notifier speaks to the systemd that started this process, if one did and waits to hear.
type notifier struct {
	socket string
	log    *slog.Logger
}

// takeNotifier takes systemd's socket out of the environment, where jobs would find it, and runc would wait on it.
// It cannot be left there until the service is ready, as an agent starts both before that.
func takeNotifier(log *slog.Logger) notifier {
	defer os.Unsetenv("NOTIFY_SOCKET")
	return notifier{os.Getenv("NOTIFY_SOCKET"), log}
}

// ready lets 'systemctl start' return, and sets the line that 'systemctl status' shows. It may be called again.
func (n notifier) ready(status string) {
	if n.socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", n.socket)
	if err == nil {
		defer conn.Close()
		// A status may quote a server, and a second line would be another order to systemd.
		_, err = fmt.Fprintf(conn, "READY=1\nSTATUS=%.1000s", strings.Join(strings.Fields(status), " "))
	}
	if err != nil {
		n.log.Warn("systemd was not told that this service is ready", "error", err)
	}
}

// joinedStatus is how an agent tells 'berth join' that its node is up.
func joinedStatus(node string) string { return "Joined as node " + node + "." }

// systemctl runs one command on the agent's unit, and returns what it printed.
func systemctl(ctx context.Context, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "systemctl", append(args, "berth-agent")...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil && complaint.Len() > 0 {
		err = fmt.Errorf("systemctl: %s", strings.Join(strings.Fields(complaint.String()), " "))
	}
	return strings.TrimSpace(string(out)), err
}

// unitWords writes arguments as the value of a variable in an EnvironmentFile, which ExecStart then splits.
// Each of the two steps removes a level of backslashes, and the second also removes quotes.
func unitWords(args []string) string {
	var words []string
	for _, arg := range args {
		if arg == "" || strings.ContainsAny(arg, " \t\"'\\") {
			arg = `"` + strings.NewReplacer(`\`, `\\\\`, `"`, `\\"`).Replace(arg) + `"`
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
