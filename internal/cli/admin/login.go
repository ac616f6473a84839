package admin

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/login/home"
)

// LoginCommand makes 'berth login'.
func LoginCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [ADDR[,ADDR]]",
		Short: "Save a server address and a token for later commands",
		Long: `Check that a server accepts a token, and save both in ~/.config/berth/login.json for
later commands. Without --token, --token-file or $BERTH_TOKEN, the token is read from
standard input, which keeps it out of the shell's history.`,
		Example: `  berth login berth.example.org
  berth login --forget`,
		Args: cmdline.ArgsBetween(0, 1),
	}
	tokenFile := cmd.Flags().String("token-file", "", "the `FILE` that holds the token")
	forget := cmd.Flags().Bool("forget", false, "delete the saved login; the token stays valid")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, err := home.LoginFile()
		if err != nil {
			return err
		}
		if *forget {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			sess.Stdout.Linef("No login is remembered now.")
			return nil
		}
		login, err := askLogin(sess, strings.Join(args, ""), *tokenFile)
		if err != nil {
			return err
		}
		c, err := client.New(client.Options{Addr: login.Addr, Token: login.Token, CAFile: login.CAFile})
		if err != nil {
			return err
		}
		info, err := c.Info(cmd.Context())
		if err != nil {
			return err
		}
		saved := login
		saved.Token = c.Token() // which names the new certificate authority, if there is one
		if err := home.WriteLogin(path, saved); err != nil {
			return err
		}
		sess.Stdout.Linef("Logged in to %s as %s, with the role %s.", login.Addr, info.Caller.Name, info.Caller.Role)
		for _, setting := range [][2]string{{"BERTH_ADDR", login.Addr}, {"BERTH_TOKEN", login.Token}} {
			value := strings.TrimSpace(os.Getenv(setting[0]))
			if value != "" && value != setting[1] {
				sess.Warn(setting[0] + " is set, and comes before this login; unset it")
			}
		}
		return nil
	}
	return cmd
}

func askLogin(sess *session.Session, addr, tokenFile string) (login home.Login, err error) {
	login.Addr = cmp.Or(addr, sess.Addr, os.Getenv("BERTH_ADDR"))
	switch {
	case login.Addr == "":
		return login, session.Usagef("no server is named; write 'berth login HOST[:PORT]'")
	case addr != "" && sess.Addr != "":
		return login, session.Usagef("the server is named twice; keep the argument or --addr")
	}
	login.CAFile = cmp.Or(sess.CAFile, os.Getenv("BERTH_CA_FILE"))
	if login.CAFile != "" {
		login.CAFile, err = filepath.Abs(login.CAFile)
		if err != nil {
			return login, err
		}
	}
	login.Token, err = askToken(sess, tokenFile, "berth token create NAME")
	return login, err
}

// askToken takes a token from the flags, the environment or standard input. maker is the command that makes the kind that is wanted.
func askToken(sess *session.Session, file, maker string) (string, error) {
	if sess.Token != "" && file != "" {
		return "", session.Usagef("--token and --token-file both give the token; keep one")
	}
	text, err := secret("--token-file", file, "BERTH_TOKEN")
	if err != nil {
		return "", err
	}
	text = cmp.Or(sess.Token, text)
	if text == "" {
		text, err = readToken(sess)
	}
	text = strings.TrimSpace(text)
	if text == "" && err == nil {
		err = session.Usagef("no token is given; an admin makes one with '%s'", maker)
	}
	return text, err
}

func readToken(sess *session.Session) (string, error) {
	if file, ok := sess.Stdin.(*os.File); ok && terminal.IsTerminal(file) {
		fmt.Fprint(sess.Stderr, "Token: ")
		defer fmt.Fprintln(sess.Stderr)
		text, err := term.ReadPassword(int(file.Fd()))
		return string(text), err
	}
	lines := bufio.NewScanner(io.LimitReader(sess.Stdin, 4096))
	lines.Scan()
	return lines.Text(), lines.Err()
}
