package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

const (
	pythonSDK = "../sdk/python"
	// systemPython is the one that jobs under any account can run.
	systemPython = "/usr/bin/python3"
)

// wheelDir downloads what it takes to build and run the Python SDK, unless the tools directory has it already.
var wheelDir = sync.OnceValues(func() (string, error) {
	pinned := filepath.Join(pythonSDK, "requirements-dev.txt")
	tools, toolsErr := toolsDir()
	pins, pinsErr := os.ReadFile(pinned)
	version, versionErr := exec.Command(systemPython, "-V").Output()
	if err := errors.Join(toolsErr, pinsErr, versionErr); err != nil {
		return "", err
	}
	dir := filepath.Join(tools, fmt.Sprintf("wheels-%.6x", sha256.Sum256(append(pins, version...))))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(tools, 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(tools, "download")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	downloads := filepath.Join(work, "wheels")
	for _, command := range [][]string{
		{systemPython, "-m", "venv", work},
		{filepath.Join(work, "bin", "pip"), "download", "-q", "-d", downloads, "-c", pinned, "hatchling", pythonSDK},
	} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", command, err, out)
		}
	}
	return dir, os.Rename(downloads, dir)
})

func wheels(ts *testscript.TestScript, _ []string) {
	if exec.Command(systemPython, "-c", "import ensurepip").Run() != nil && os.Getenv("CI") == "" {
		stageOf(ts).env.T().Skip("this needs the Debian package python3-venv")
	}
	dir, err := wheelDir()
	ts.Check(err)
	ts.Setenv("PIP_FIND_LINKS", dir)
	ts.Setenv("PIP_NO_INDEX", "1")
	ts.Setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
}
