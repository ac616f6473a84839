package clusterfile_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/files/filetest"
)

func TestTheReferenceIsTrueAndWhole(t *testing.T) {
	data, err := os.ReadFile("../../../docs/reference/files.md")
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
			_, _, err = filetest.Cluster("example", example[2], nil)
		} else {
			_, err = filetest.Jobs("example", example[2])
		}
		if err != nil {
			t.Errorf("%v\n%s", err, example[2])
		}
	}
	for _, s := range clusterfile.DocumentedShapes {
		for _, field := range s.Keys {
			if !strings.Contains(page, "`"+field+"`") {
				t.Errorf("the page lacks %s, a field of %s", field, s.Name)
			}
		}
	}
}
