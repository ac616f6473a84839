package job_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/job"
)

func TestParseProbe(t *testing.T) {
	for text, want := range map[string]job.Probe{
		"http:web":              {Kind: job.ProbeHTTP, Port: "web", Path: "/"},
		"http:web/a%20b?full=1": {Kind: job.ProbeHTTP, Port: "web", Path: "/a%20b?full=1"},
		"tcp:db":                {Kind: job.ProbeTCP, Port: "db"},
		"exec:test -e a:b":      {Kind: job.ProbeExec, Command: "test -e a:b"},
	} {
		if got, err := job.ParseProbe(text); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"web/up": "is not a probe", "http://web/up": "name of one of the job's ports", "tcp:8080": "name of one of the job's ports",
		"http:web/a b": "%20", "http:web/5%": "%25", "http:web/a\n": "path of a URL", "exec: ": "no command", "exec:a\x00": "NUL",
	} {
		if _, err := job.ParseProbe(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %q", text, err, want)
		}
	}
}
