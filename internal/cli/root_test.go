package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth/berth/internal/cli/session"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	var stderr strings.Builder
	status := Main([]string{"version"}, nil, fullDisk{}, &stderr)
	if status != session.StatusFailed || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("status %d, with %q", status, &stderr)
	}
}
