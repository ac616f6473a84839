// Package registrytest runs Debian's docker-registry on loopback, and pushes
// images made from busybox-static to it.
package registrytest

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/berth/berth/job"
)

// Registry is a running registry.
type Registry struct {
	// Host is "127.0.0.1:PORT", with which the names of its images begin.
	Host string
	// Login is the first that it accepts, or zero if it is open.
	Login job.Login

	process *exec.Cmd
}

// Start runs a registry until the test ends. With logins it accepts only those, and without any it is open.
// If the packages are missing it skips the test, or in CI fails it.
func Start(t testing.TB, logins ...job.Login) *Registry {
	t.Helper()
	if err := Installed(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	r, err := Run(t.TempDir(), logins...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Stop)
	return r
}

// Installed says what this machine lacks, if anything.
func Installed() error {
	for _, program := range []string{"docker-registry", "busybox"} {
		if _, err := exec.LookPath(program); err != nil {
			return errors.New("this needs the Debian packages docker-registry and busybox-static")
		}
	}
	return nil
}

const configuration = `version: 0.1
log: {level: info, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
http: {addr: "127.0.0.1:0", secret: test}
`

var listening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

// Run is Start for a program that is no test. The registry keeps its files in dir.
func Run(dir string, logins ...job.Login) (*Registry, error) {
	path, err := configure(dir, logins)
	if err != nil {
		return nil, err
	}
	r := &Registry{process: exec.Command("docker-registry", "serve", path)}
	if len(logins) > 0 {
		r.Login = logins[0]
	}
	log, err := r.process.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := r.process.Start(); err != nil {
		return nil, err
	}
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			r.Host = match[1]
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return r, nil
		}
		said = append(said, lines.Text())
	}
	r.Stop()
	return nil, fmt.Errorf("docker-registry did not start:\n%s", strings.Join(said, "\n"))
}

func configure(dir string, logins []job.Login) (path string, _ error) {
	text := fmt.Sprintf(configuration, filepath.Join(dir, "storage"))
	if len(logins) > 0 {
		var accounts []byte
		for _, login := range logins {
			hash, err := bcrypt.GenerateFromPassword([]byte(login.Password), bcrypt.MinCost)
			if err != nil {
				return "", err
			}
			accounts = fmt.Appendf(accounts, "%s:%s\n", login.Username, hash)
		}
		htpasswd := filepath.Join(dir, "htpasswd")
		if err := os.WriteFile(htpasswd, accounts, 0o600); err != nil {
			return "", err
		}
		text += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", htpasswd)
	}
	path = filepath.Join(dir, "registry.yml")
	return path, os.WriteFile(path, []byte(text), 0o600)
}

// Signal stalls the registry with SIGSTOP, or lets it go on with SIGCONT.
func (r *Registry) Signal(signal os.Signal) error { return r.process.Process.Signal(signal) }

// Stop ends the registry. It may be called again.
func (r *Registry) Stop() {
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
}

// WriteDockerConfig leaves in dir what docker login would. Name dir in DOCKER_CONFIG.
func (r *Registry) WriteDockerConfig(dir string, login job.Login) error {
	auth := base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
	text, err := json.Marshal(map[string]any{"auths": map[string]any{r.Host: map[string]string{"auth": auth}}})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "config.json"), text, 0o600)
}
