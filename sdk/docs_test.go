package sdk

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// Each language's test.sh runs its example, so code that the page takes from those is known to work.
func TestTheManualShowsTheExamplesThatRun(t *testing.T) {
	page, err := os.ReadFile("../docs/reference/sdks.md")
	check(t, err)
	shown := regexp.MustCompile("(?s)\\[The example\\]\\(\\.\\./\\.\\./sdk/(.*?)\\).*?```\\w+\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(shown) != 5 {
		t.Errorf("the page shows %d examples, not one for each language and one for curl", len(shown))
	}
	for _, example := range shown {
		code, err := os.ReadFile(example[1])
		check(t, err)
		if !strings.Contains(string(code), example[2]) {
			t.Errorf("docs/reference/sdks.md no longer matches sdk/%s; copy the example again", example[1])
		}
	}
}
