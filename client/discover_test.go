package client_test

import (
	"path/filepath"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/login/token"
)

func emptyHome(t *testing.T) (login, data string) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	for _, name := range []string{"BERTH_ADDR", "BERTH_TOKEN", "BERTH_CA_FILE", "BERTH_DATA_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	return filepath.Join(dir, ".config/berth/login.json"), filepath.Join(dir, ".local/state/berth")
}

// New connects to nothing, so these addresses are only text.
func TestEachSourceOfSettingsBeatsTheNext(t *testing.T) {
	login, data := emptyHome(t)
	tokens := [4]string{}
	for i := range tokens {
		tokens[i] = token.New("").String()
	}
	finds := func(options client.Options, addr, token string) {
		t.Helper()
		c, err := client.New(options)
		check(t, err)
		if c.Addr() != addr || c.Token() != token {
			t.Errorf("found %s and %s, want %s and %s", c.Addr(), c.Token(), addr, token)
		}
	}
	_, err := client.New(client.Options{})
	wantError(t, err, client.ErrUnreachable, "(looked in the environment, "+login+", "+data+"); start one with 'berth start --master'")

	check(t, home.Write(filepath.Join(data, home.AddressFile), "127.0.0.1:1000"))
	check(t, home.Write(filepath.Join(data, home.TokenFile), tokens[0]))
	finds(client.Options{}, "http://127.0.0.1:1000", tokens[0])

	check(t, home.WriteLogin(login, home.Login{Addr: "a.example:1001,b.example:1001", Token: tokens[1]}))
	finds(client.Options{}, "https://a.example:1001", tokens[1])

	// A saved token goes to the server that it was saved for, and to no other.
	finds(client.Options{Addr: "https://B.example:1001"}, "https://B.example:1001", tokens[1])
	finds(client.Options{Addr: "localhost:1000"}, "http://localhost:1000", tokens[0])
	for _, addr := range []string{"c.example:1001", "a.example:1001,c.example:1001", "127.0.0.1:1001"} {
		_, err = client.New(client.Options{Addr: addr})
		wantError(t, err, client.ErrBadToken, "there is no token for "+addr)
	}

	t.Setenv("BERTH_ADDR", "http://127.0.0.1:1002")
	t.Setenv("BERTH_TOKEN", tokens[2]+"\n")
	finds(client.Options{}, "http://127.0.0.1:1002", tokens[2])
	finds(client.Options{Addr: "127.0.0.1:1003", Token: tokens[3]}, "http://127.0.0.1:1003", tokens[3])
	finds(client.Options{DataDir: data}, "http://127.0.0.1:1000", tokens[0])
}

func TestBadSettingsSayWhereTheyCameFrom(t *testing.T) {
	login, _ := emptyHome(t)
	check(t, home.Write(login, "{"))
	_, err := client.New(client.Options{})
	wantError(t, err, client.ErrInvalid, login+" is damaged")

	t.Setenv("BERTH_ADDR", "ftp://a.example")
	t.Setenv("BERTH_TOKEN", "hunter2")
	_, err = client.New(client.Options{})
	wantError(t, err, client.ErrBadToken, "the token from BERTH_TOKEN")
	_, err = client.New(client.Options{Token: token.New("").String()})
	wantError(t, err, client.ErrInvalid, "the address from BERTH_ADDR")
}
