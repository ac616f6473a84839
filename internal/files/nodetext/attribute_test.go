package nodetext_test

import (
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files/filetest"
	"github.com/berth/berth/internal/files/nodetext"
)

func TestParseAttribute(t *testing.T) {
	for text, want := range map[string]fleet.Attribute{
		"ssd":                  {Name: "ssd"},
		"a = b=c:d":            {Name: "a", Value: "b=c:d"},
		"driver:version=550.9": {Name: "driver", Value: "550.9", Type: fleet.Version},
	} {
		got, err := nodetext.ParseAttribute(text)
		filetest.Same(t, want, got, err)
	}
	for text, want := range map[string]string{
		"=x": "the name is empty", "rack:r1": "rack: ... write rack=r1", "n:NUMBER=fast": `n: "fast" is not a NUMBER`, "a b=c": `the name "a b"`,
	} {
		_, err := nodetext.ParseAttribute(text)
		filetest.Refused(t, err, want)
	}
}
