package client

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/login/token"
)

const howToStart = "start one with 'berth start --master', or name yours with --addr and --token, BERTH_ADDR and BERTH_TOKEN, or 'berth login'"

// origin is the settings that were found, and where, for messages.
type origin struct {
	addr, addrFrom   string
	token, tokenFrom string
	caFile           string
	// addrFile is set if addr came from a data directory. A server that picks its
	// own port writes another there when it restarts.
	addrFile string
}

func discover(options Options) (origin, error) {
	found := origin{caFile: cmp.Or(options.CAFile, os.Getenv("BERTH_CA_FILE"))}
	found.offerAddr(options.Addr, "--addr")
	found.offerToken(options.Token, "--token")
	var looked []string
	if options.DataDir == "" {
		found.offerAddr(os.Getenv("BERTH_ADDR"), "BERTH_ADDR")
		found.offerToken(os.Getenv("BERTH_TOKEN"), "BERTH_TOKEN")
		looked = append(looked, "the environment")
		if path, err := home.LoginFile(); err == nil && !found.complete() {
			if err := found.readLogin(path); err != nil {
				return found, fail(ErrInvalid, "%w", err)
			}
			looked = append(looked, path)
		}
		options.DataDir, _ = home.DataDir() // without a home there is one place fewer to look
	}
	if options.DataDir != "" && !found.complete() {
		if err := found.readDataDir(options.DataDir); err != nil {
			return found, fail(ErrBadToken, "%w; ask the admin for a token, and give it to 'berth login'", err)
		}
		looked = append(looked, options.DataDir)
	}
	switch where := strings.Join(looked, ", "); {
	case found.token != "":
		found.offerAddr(home.DefaultAddress, "the default")
		return found, nil
	case found.addr == "":
		return found, fail(ErrUnreachable, "no server was found (looked in %s); %s", where, howToStart)
	default:
		return found, fail(ErrBadToken, "there is no token for %s (looked in %s); give one with --token, BERTH_TOKEN or 'berth login'. The admin's is in %s in the server's data directory",
			found.addr, where, home.TokenFile)
	}
}

func (o *origin) complete() bool { return o.addr != "" && o.token != "" }

func (o *origin) offerAddr(addr, from string) {
	if o.addr == "" {
		o.addr, o.addrFrom = strings.TrimSpace(addr), from
	}
}

func (o *origin) offerToken(text, from string) {
	if o.token == "" {
		o.token, o.tokenFrom = strings.TrimSpace(text), from
	}
}

func (o *origin) readLogin(path string) error {
	login, err := home.ReadLogin(path)
	o.offerAddr(login.Addr, path)
	if within(o.addr, login.Addr) {
		o.offerToken(login.Token, path)
		o.caFile = cmp.Or(o.caFile, login.CAFile)
	}
	return err
}

// updateToken saves a token that names a new authority, and reports whether its user is left nothing to do.
func (o *origin) updateToken(next token.Token) bool {
	if filepath.Base(o.tokenFrom) == home.TokenFile {
		return true // that file is the server's to rewrite
	}
	path, err := home.LoginFile()
	if err != nil || path != o.tokenFrom {
		return false
	}
	login, _ := home.ReadLogin(path) // a damaged one has no token
	saved, _ := token.Parse(login.Token)
	if saved.Secret != next.Secret {
		return false
	}
	login.Token = next.String()
	return home.WriteLogin(path, login) == nil
}

func (o *origin) readDataDir(dir string) error {
	path := filepath.Join(dir, home.AddressFile)
	addr, err := home.Read(path)
	if err != nil {
		return err
	}
	if o.addr == "" && addr != "" {
		o.addr, o.addrFrom, o.addrFile = addr, path, path
	}
	if o.token != "" || !within(o.addr, addr) {
		return nil
	}
	path = filepath.Join(dir, home.TokenFile)
	text, err := home.Read(path)
	o.offerToken(text, path)
	return err
}

// within reports whether every one of addrs is among known. A saved token must
// not go to a server that it was not saved for.
func within(addrs, known string) bool {
	places := map[string]bool{}
	for addr := range strings.SplitSeq(known, ",") {
		places[place(addr)] = true
	}
	for addr := range strings.SplitSeq(addrs, ",") {
		if p := place(addr); p == "" || !places[p] {
			return false
		}
	}
	return true
}

// place is the same for every spelling of an address, and "" for a bad one.
func place(addr string) string {
	base, err := token.BaseURL(strings.TrimSpace(addr))
	if err != nil {
		return ""
	}
	u, err := url.Parse(base)
	if err != nil {
		return ""
	}
	if token.IsLoopback(u.Hostname()) {
		return "localhost:" + u.Port()
	}
	return strings.ToLower(u.Host)
}
