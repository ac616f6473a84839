package job_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/job"
)

func TestParseMount(t *testing.T) {
	for text, want := range map[string]string{
		"/a:/b": "{/a /b false}", "/a b/:/c/../d:ro": "{/a b /d true}", "/:/host:rw": "{/ /host false}",
		"/a": "is not SRC:DST", "/a:/b:ro:z": "is not SRC:DST", "/a:/b:z": `ends in "z"`, "/a\x00:/b": "NUL byte",
		"a:/b": "the path on the node", "/a:b": "the path in the image", "/a:/b/..": "would hide the whole image",
	} {
		mount, err := job.ParseMount(text)
		got := fmt.Sprint(mount)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestAJobWithNoCommandGoesByItsImagesRepository(t *testing.T) {
	for _, name := range []string{"app", "app:1", "host:5000/team/app", "host:5000/app:1", "host:5000/app:1@sha256:0a"} {
		j := job.Job{Image: &job.Image{Name: name}}
		if err := j.Validate(); err != nil || j.Program() != "app" {
			t.Errorf("%s: got %q, %v", name, j.Program(), err)
		}
	}
}

func TestPrintingAnImageKeepsItsLogin(t *testing.T) {
	image := job.Image{Login: job.Login{Password: "swordfish"}}
	if text := fmt.Sprintf("%v %+[1]v %#[1]v", image); strings.Contains(text, "swordfish") {
		t.Error(text)
	}
}
