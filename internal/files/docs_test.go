package files

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheReferenceIsTrueAndWhole(t *testing.T) {
	data, err := os.ReadFile("../../docs/files.md")
	if err != nil {
		t.Fatal(err)
	}
	page := string(data)
	examples := regexp.MustCompile("(?s)```(yaml|csv)\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(examples) == 0 {
		t.Error("the page has no example")
	}
	for _, example := range examples {
		if example[1] == "csv" || strings.Contains(example[2], "nodes:") {
			_, _, err = readCluster("example", example[2], nil)
		} else {
			_, err = readJobs("example", example[2])
		}
		if err != nil {
			t.Errorf("%v\n%s", err, example[2])
		}
	}
	for _, s := range []shape{runningShape, clusterShape, nodeShape} {
		for _, field := range s.fields {
			if !strings.Contains(page, "`"+field+"`") {
				t.Errorf("the page lacks %s, a field of %s", field, s.name)
			}
		}
	}
}
