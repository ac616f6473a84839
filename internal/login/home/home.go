// Package home says where Berth keeps its files on a machine, so that a client
// can find the server that runs there.
package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The files in a server's data directory that its clients read.
const (
	TokenFile   = "admin.token"
	AddressFile = "address"
)

// DefaultAddress is where a server listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7420"

// DataDir is $BERTH_DATA_DIR, else $XDG_STATE_HOME/berth, else ~/.local/state/berth.
func DataDir() (string, error) {
	if dir := os.Getenv("BERTH_DATA_DIR"); dir != "" {
		return dir, nil
	}
	return under("XDG_STATE_HOME", ".local/state", "berth")
}

// LoginFile is $XDG_CONFIG_HOME/berth/login.json, else ~/.config/berth/login.json.
func LoginFile() (string, error) { return under("XDG_CONFIG_HOME", ".config", "berth/login.json") }

func under(variable, fallback, name string) (string, error) {
	// The XDG specification says to ignore a relative path.
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, name), nil
	}
	dir, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no home directory for Berth's files; set HOME or %s", variable)
	}
	return filepath.Join(dir, fallback, name), nil
}

// Login is what `berth login` remembers.
type Login struct {
	// Addr is one address, or several with commas between.
	Addr   string `json:"addr"`
	Token  string `json:"token"`
	CAFile string `json:"caFile,omitempty"`
}

// ReadLogin gives the zero Login if there is no file at path.
func ReadLogin(path string) (Login, error) {
	var login Login
	text, err := Read(path)
	if err != nil || text == "" {
		return login, err
	}
	if err := json.Unmarshal([]byte(text), &login); err != nil {
		return Login{}, fmt.Errorf("%s is damaged (%w); run berth login again, or delete it", path, err)
	}
	return login, nil
}

// WriteLogin replaces the file at path.
func WriteLogin(path string, login Login) error {
	text, err := json.MarshalIndent(login, "", "  ")
	if err != nil {
		return err
	}
	return Write(path, string(text))
}

// Read gives a small file's text without the space around it, or "" if there is no such file.
func Read(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF")), err
}

// Write replaces a file with a line of text, whole and durably. Only its owner can read it.
func Write(path, text string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return Rename(file.Name(), path)
}

// Rename is [os.Rename] within one directory, made to outlast a loss of power.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	// A drop box cannot be opened, and some file systems cannot sync a directory.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
