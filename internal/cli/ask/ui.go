package ask

import (
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
)

// UICommand makes 'berth ui'.
func UICommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the web console, signed in",
		Long: `Print a link to the web console, and open it in $BROWSER or the desktop's browser.
The link signs one browser in with your token's role. It works once, within ten minutes.`,
		Example: `  berth ui
  berth ui --no-open`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	noOpen := cmd.Flags().Bool("no-open", false, "only print the link")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		link, err := c.ConsoleLink(cmd.Context())
		if err != nil {
			return err
		}
		sess.Stdout.Linef("%s", link)
		if strings.HasPrefix(link, "https:") {
			sess.Notef(`if the browser does not trust the server, import the output of "berth ca" as an authority`)
		}
		opener := browserCommand()
		if *noOpen || opener == nil {
			sess.Notef("open this link in a browser; it works once, within ten minutes")
			return nil
		}
		if err := openPrivately(opener, link); err != nil {
			sess.Notef("cannot start a browser (%v); open the link yourself", err)
		}
		return nil
	}
	return cmd
}

// openPrivately gives the browser a file that leads to the link, and not the link
// itself: every account on the machine can read a command line.
func openPrivately(opener []string, link string) error {
	page, err := os.CreateTemp("", "berth-ui-*.html")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(page, `<!doctype html><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link))
	if err := errors.Join(err, page.Close()); err != nil {
		return err
	}
	// It is not waited for: a browser that this starts stays open.
	return exec.Command(opener[0], append(opener[1:], page.Name())...).Start()
}

// browserCommand is nil where there is no desktop, as over SSH.
func browserCommand() []string {
	first, _, _ := strings.Cut(os.Getenv("BROWSER"), ":")
	words := strings.Fields(strings.ReplaceAll(first, "%s", ""))
	switch {
	case len(words) > 0:
		return words
	case runtime.GOOS == "darwin":
		return []string{"open"}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		return []string{"xdg-open"}
	}
	return nil
}
