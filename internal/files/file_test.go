package files_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/unicode/norm"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/filetest"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	text, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEveryFormatReadsAlikeHoweverItIsSaved(t *testing.T) {
	want := fleet.Snapshot{Nodes: []fleet.Node{{
		ID: "n1", Resources: job.Resources{CPU: 8000, Memory: 1 << 30},
		Attributes: []fleet.Attribute{{Name: "owner", Value: "Zoë €"}, {Name: "python", Value: "3.10"}, {Name: "slot", Value: "007"}},
	}}}
	for name, text := range map[string]string{
		"a.csv":  "node,cpu,memory,owner,python,slot\nn1,8,1Gi,Zoë €,3.10,007\n",
		"a.yaml": "nodes:\n- id: n1\n  resources: {cpu: 8, memory: 1Gi}\n  attributes: {owner: Zoë €, python: 3.10, slot: 007}\n",
		"a.json": `{"nodes": [{"id": "n1", "resources": {"cpu": 8, "memory": "1Gi"},` + "\n\t" + `"attributes": {"owner": "Zoë €", "python": 3.10, "slot": "007"}}]}` + "\n",
	} {
		for how, saved := range map[string]string{
			"plain":            text,
			"BOM":              "\ufeff" + text,
			"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
			"CR":               strings.ReplaceAll(text, "\n", "\r"),
			"no final newline": strings.TrimSuffix(text, "\n"),
			"trailing spaces":  strings.ReplaceAll(text, "\n", " \n") + "\n \n",
			"Ctrl-Z":           text + "\x1a",
			"NFD":              norm.NFD.String(text),
			"fenced":           "```text\n" + text + "```\n",
			"UTF-16LE":         encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text),
			"UTF-16BE":         encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text),
			"bare UTF-16LE":    encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), text),
			"bare UTF-16BE":    encoded(t, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), text),
			"Windows-1252":     encoded(t, charmap.Windows1252, text),
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				for _, name := range []string{name, strings.ToUpper(name), "stdin"} {
					got, notes, err := filetest.Cluster(name, saved, nil)
					filetest.Same(t, want, got, err)
					if (notes != "") != (how == "Windows-1252") {
						t.Errorf("notes: %q", notes)
					}
				}
			})
		}
	}
}

func TestTheWholeFileSettlesItsEncoding(t *testing.T) {
	padding := strings.Repeat("# padding", 1000) + "\n"
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	for _, c := range []struct {
		encoding      encoding.Encoding
		before, value string
	}{
		{unicode.UTF8, "", "Zürich"},
		{unicode.UTF8, padding, "Zürich"},
		{unicode.UTF8, "# <meta charset=koi8-r>\n", "Zürich"},
		{unicode.UTF8, "", "Z\ufffdrich"},
		{charmap.Windows1252, padding, "Zürich"},
		{utf16, padding, "Zürich"},
		{utf16, "", "Москва"},
	} {
		got, err := filetest.Attributes(encoded(t, c.encoding, c.before+"node,site\nn1,"+c.value+"\n"), fleet.Update)
		filetest.Same(t, []fleet.NodeAttributes{{Node: "n1", Attributes: []fleet.Attribute{{Name: "site", Value: c.value}}}}, got, err)
	}
}

func TestWhatIsNotTextIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\n\n":                      "a: the file is empty",
		"PK\x03\x04xl":              "a: the workbook is damaged or cut short",
		"\xd0\xcf\x11\xe0\xa1\xb1":  "a: this is an old .xls workbook ... save it as .xlsx",
		"\x1f\x8b\x08":              "a: this is compressed",
		"node,a\nn1,x\x00\n":        "a:2: there is a NUL",
		"\xff\xfen\x00o":            "a:1: this line is not UTF-16LE",
		"node,a\nn1,é\nn2,Zo\xeb\n": "a:3: this line is not UTF-8",
		encoded(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "node,a\n"): "a:1: ... save the file again as UTF-8",
	} {
		_, _, err := filetest.Cluster("a", text, nil)
		filetest.Refused(t, err, want)
	}
}

func TestOpen(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "jobs.yaml")
	if _, err := files.Open(missing, nil); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), missing) != 1 {
		t.Errorf("a missing file gives %v", err)
	}
	f, err := files.Open("-", strings.NewReader("nme: a"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = jobfile.Read(f, jobfile.Options{})
	filetest.Refused(t, err, "stdin:1: ")
}

func TestADirectorysDotFilesAreSkipped(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"web.yaml", "._web.yaml", ".#web.yaml"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("name: web"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	paths, _, err := files.Expand(dir)
	filetest.Same(t, []string{filepath.Join(dir, "web.yaml")}, paths, err)
}

func TestAKustomizationIsNoJob(t *testing.T) {
	_, err := filetest.Jobs("prod/kustomization.yaml", "resources:\n- web.yaml\n")
	filetest.Refused(t, err, "prod/kustomization.yaml: ... kubectl kustomize prod | berth plan")
}
