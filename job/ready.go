package job

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// ReadyWithoutProbe is how long an instance with no probe must stay up to be ready.
	ReadyWithoutProbe = 10 * time.Second
	// DefaultReadyTimeout is how long an instance may take to become ready.
	DefaultReadyTimeout = 10 * time.Minute
	// DefaultUnreadyTimeout is how long one that has been ready may fail its probe.
	DefaultUnreadyTimeout = time.Minute

	maxProbe = 4096
)

// Probe is [Job.Ready], taken apart.
type Probe struct {
	Kind ProbeKind
	// Port is the name of one of the job's ports, for HTTP and TCP.
	Port string
	// Path starts with a slash, and may have a query. It is for HTTP.
	Path string
	// Command is a line for the shell. It is for exec.
	Command string
}

// ProbeKind is how a probe asks an instance whether it serves.
type ProbeKind string

// The kinds of probe.
const (
	ProbeHTTP ProbeKind = "http"
	ProbeTCP  ProbeKind = "tcp"
	ProbeExec ProbeKind = "exec"
)

// urlPath has no space or control character, and a percent sign only as an escape.
var urlPath = regexp.MustCompile(`^([^%\x00-\x20\x7f]|%[[:xdigit:]]{2})*$`)

// ParseProbe reads "http:PORT/PATH", "tcp:PORT" or "exec:COMMAND". [Job.Validate] checks that the job has the port.
func ParseProbe(text string) (Probe, error) {
	if len(text) > maxProbe || strings.ContainsRune(text, 0) || !utf8.ValidString(text) {
		return Probe{}, fmt.Errorf("a probe is UTF-8 text of at most %d bytes, without NUL; put a long check in a script", maxProbe)
	}
	kind, rest, _ := strings.Cut(text, ":")
	probe := Probe{Kind: ProbeKind(kind)}
	switch probe.Kind {
	case ProbeExec:
		if strings.TrimSpace(rest) == "" {
			return Probe{}, errors.New("exec has no command; write it as in exec:pg_isready")
		}
		probe.Command = rest
		return probe, nil
	case ProbeTCP:
		probe.Port = rest
	case ProbeHTTP:
		port, path, _ := strings.Cut(rest, "/")
		probe.Port, probe.Path = port, "/"+path
		if !urlPath.MatchString(path) {
			return Probe{}, fmt.Errorf("%.80q is not the path of a URL; write a space as %%20 and a percent sign as %%25", probe.Path)
		}
	default:
		return Probe{}, fmt.Errorf("%.80q is not a probe; write http:PORT/PATH, tcp:PORT or exec:COMMAND", text)
	}
	if !portName.MatchString(probe.Port) {
		return Probe{}, fmt.Errorf("%.80q needs the name of one of the job's ports after %s:, as in http:web/healthz or tcp:db", text, kind)
	}
	return probe, nil
}

func (j *Job) checkReady() error {
	switch {
	case j.ReadyTimeout < 0:
		return fault("readyTimeout", "%s is negative; write a time such as 5m", j.ReadyTimeout)
	case j.Ready == "" && j.ReadyTimeout > 0:
		return fault("readyTimeout", "there is no probe to wait for; give ready, or drop readyTimeout")
	case j.Ready == "":
		return nil
	case j.Hold:
		return fault("ready", "a held job runs nothing that could be probed; drop hold or ready")
	}
	probe, err := ParseProbe(j.Ready)
	if err != nil {
		return &FieldError{"ready", err}
	}
	if _, ok := j.Ports[probe.Port]; ok || probe.Kind == ProbeExec {
		return nil
	}
	if len(j.Ports) == 0 {
		return fault("ready", "the job has no port named %s; add it to its ports", probe.Port)
	}
	return fault("ready", "the job has no port named %s; add it, or use one of %s", probe.Port, strings.Join(slices.Sorted(maps.Keys(j.Ports)), ", "))
}

func (j *Job) checkParallel() error {
	switch {
	case j.Parallel < 0 || j.Parallel > MaxCount:
		return fault("parallel", "%d is not between 1 and the limit of %d", j.Parallel, MaxCount)
	case j.Parallel > 0 && j.Restart != RestartAlways:
		return fault("parallel", "it says how many instances of a service are replaced at once; set restart: always, or use maxRunning to limit how many run")
	case j.Parallel > 0 && j.IsGang():
		return fault("parallel", "a gang is replaced whole; drop parallel")
	}
	return nil
}
