package cli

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
	"github.com/berth/berth/internal/login/home"
)

func (a *app) loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [ADDR[,ADDR]]",
		Short: "Check a server and a token, and remember them",
		Long: `Check a server and a token, and keep them in ~/.config/berth/login.json for later
commands. Without --token, --token-file or $BERTH_TOKEN, the token is read from
standard input, which keeps it out of the shell's history.`,
		Example: `  berth login berth.example.org
  berth login --forget`,
		Args: between(0, 1),
	}
	tokenFile := cmd.Flags().String("token-file", "", "the `FILE` that holds the token")
	forget := cmd.Flags().Bool("forget", false, "delete what is remembered; the token stays valid")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, err := home.LoginFile()
		if err != nil {
			return err
		}
		if *forget {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			a.stdout.linef("No login is remembered now.")
			return nil
		}
		login, err := a.askLogin(strings.Join(args, ""), *tokenFile)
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
		if err := home.WriteLogin(path, login); err != nil {
			return err
		}
		a.stdout.linef("Logged in to %s as %s, with the role %s.", login.Addr, info.Caller.Name, info.Caller.Role)
		for _, setting := range [][2]string{{"BERTH_ADDR", login.Addr}, {"BERTH_TOKEN", login.Token}} {
			if value := strings.TrimSpace(os.Getenv(setting[0])); value != "" && value != setting[1] {
				a.warn(setting[0] + " is set, and comes before this login; unset it")
			}
		}
		return nil
	}
	return cmd
}

func (a *app) askLogin(addr, tokenFile string) (login home.Login, err error) {
	switch login.Addr = cmp.Or(addr, a.addr, os.Getenv("BERTH_ADDR")); {
	case login.Addr == "":
		return login, usagef("no server is named; write 'berth login HOST[:PORT]'")
	case addr != "" && a.addr != "":
		return login, usagef("the server is named twice; keep the argument or --addr")
	case a.token != "" && tokenFile != "":
		return login, usagef("--token and --token-file both give the token; keep one")
	}
	if login.CAFile = cmp.Or(a.caFile, os.Getenv("BERTH_CA_FILE")); login.CAFile != "" {
		if login.CAFile, err = filepath.Abs(login.CAFile); err != nil {
			return login, err
		}
	}
	if login.Token, err = secret("--token-file", tokenFile, "BERTH_TOKEN"); err != nil {
		return login, err
	}
	if login.Token = cmp.Or(a.token, login.Token); login.Token == "" {
		login.Token, err = a.readToken()
	}
	if login.Token = strings.TrimSpace(login.Token); login.Token == "" && err == nil {
		err = usagef("no token is given; an admin makes one with 'berth token create NAME'")
	}
	return login, err
}

func (a *app) readToken() (string, error) {
	if file, ok := a.stdin.(*os.File); ok && isTerminal(file) {
		fmt.Fprint(a.stderr, "Token: ")
		defer fmt.Fprintln(a.stderr)
		text, err := term.ReadPassword(int(file.Fd()))
		return string(text), err
	}
	lines := bufio.NewScanner(io.LimitReader(a.stdin, 4096))
	lines.Scan()
	return lines.Text(), lines.Err()
}
