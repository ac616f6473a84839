package table_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/files/filetest"
	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/job"
)

// testSheet has a row on each line of text, with | between cells. A cell is a
// number, NUMBER~FORMAT, text, or a formula as =FORMULA~RESULT. One that starts with t= is XML.
type testSheet struct {
	name, text string
	merged     []string
	hidden     bool
}

func (s testSheet) xml(formats *[]string) string {
	var rows, merged strings.Builder
	for y, line := range strings.Split(s.text, "\n") {
		fmt.Fprintf(&rows, `<row r="%d">`, y+1)
		for x, cell := range strings.Split(line, "|") {
			value, more, _ := strings.Cut(cell, "~")
			_, notNumber := strconv.ParseFloat(value, 64)
			fmt.Fprintf(&rows, `<c r="%c%d" `, 'A'+x, y+1)
			switch {
			case strings.HasPrefix(cell, "t="):
				rows.WriteString(cell)
			case strings.HasPrefix(cell, "="):
				fmt.Fprintf(&rows, "><f>%s</f><v>%s</v>", value[1:], more)
			case notNumber == nil && more != "":
				*formats = append(*formats, more)
				fmt.Fprintf(&rows, `s="%d"><v>%s</v>`, len(*formats), value)
			case notNumber == nil || cell == "":
				fmt.Fprintf(&rows, "><v>%s</v>", value)
			default:
				fmt.Fprintf(&rows, `t="inlineStr"><is><t>%s</t></is>`, cell)
			}
			rows.WriteString("</c>")
		}
		rows.WriteString("</row>")
	}
	for _, area := range s.merged {
		fmt.Fprintf(&merged, `<mergeCell ref="%s"/>`, area)
	}
	// The size is wrong, as some programs leave it.
	return fmt.Sprintf(`<worksheet %s><dimension ref="A1:B1"/><sheetData>%s</sheetData><mergeCells>%s</mergeCells></worksheet>`, sheetNamespace, &rows, &merged)
}

const (
	sheetNamespace = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
	relationships  = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
)

// workbookParts writes the format itself, so that the library is not tested against its own writer.
func workbookParts(settings string, sheets ...testSheet) map[string]string {
	parts := map[string]string{}
	var list, links, codes, styles string
	var formats []string
	for i, s := range sheets {
		state := map[bool]string{true: "hidden", false: "visible"}[s.hidden]
		list += fmt.Sprintf(`<sheet name="%s" state="%s" sheetId="%d" r:id="r%[3]d"/>`, s.name, state, i+1)
		links += fmt.Sprintf(`<Relationship Id="r%d" Type="%s/worksheet" Target="worksheets/sheet%[1]d.xml"/>`, i+1, relationships)
		parts[fmt.Sprintf("xl/worksheets/sheet%d.xml", i+1)] = s.xml(&formats)
	}
	for i, format := range formats {
		codes += fmt.Sprintf(`<numFmt numFmtId="%d" formatCode="%s"/>`, 164+i, html.EscapeString(format))
		styles += fmt.Sprintf(`<xf numFmtId="%d"/>`, 164+i)
	}
	parts["xl/workbook.xml"] = fmt.Sprintf(`<workbook %s xmlns:r="%s"><sheets>%s</sheets>%s</workbook>`, sheetNamespace, relationships, list, settings)
	parts["xl/_rels/workbook.xml.rels"] = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` + links + `</Relationships>`
	parts["xl/styles.xml"] = fmt.Sprintf(`<styleSheet %s><numFmts>%s</numFmts><cellXfs count="%d"><xf/>%s</cellXfs></styleSheet>`, sheetNamespace, codes, len(formats)+1, styles)
	return parts
}

func zipped(t *testing.T, parts map[string]string) string {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, text := range parts {
		part, err := archive.Create(name)
		if err == nil {
			_, err = part.Write([]byte(text))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func workbookOf(t *testing.T, sheets ...testSheet) string {
	return zipped(t, workbookParts("", sheets...))
}

func TestASheetAsPeopleKeepIt(t *testing.T) {
	book := workbookOf(t,
		testSheet{name: "Read me", text: "Ask Al before you edit"},
		testSheet{name: "Old", text: "node|cpu\noak|1", hidden: true},
		testSheet{name: "Fleet", merged: []string{"A1:F1", "A3:A4", "B3:B4", "C3:D3", "E3:F3", "A5:F5", "A6:A7", "E7:F7"}, text: `Our machines|||||
|=TODAY()~
Rack|Name|Size||Disks|
||CPU|MEMORY (GIB)|first|second
Ground floor|||||
r1|ash|7.5~0|=2*4~8|ssd|hdd
|elm|16|1024~#,##0|nvme|`})
	node := func(id string, cpu, memory int64, first, second string) fleet.Node {
		return fleet.Node{ID: id, Resources: job.Resources{CPU: cpu, Memory: memory}, Attributes: []fleet.Attribute{
			{Name: "Rack", Value: "r1"}, {Name: "first", Value: first}, {Name: "second", Value: second},
		}}
	}
	for _, name := range []string{"a.xlsx", "stdin"} {
		got, notes, err := filetest.Cluster(name, book, nil)
		filetest.Same(t, []fleet.Node{node("ash", 7500, 8<<30, "ssd", "hdd"), node("elm", 16000, 1<<40, "nvme", "nvme")}, got.Nodes, err)
		for _, want := range []string{`the sheet "Fleet" is read, and not ["Read me"]`, ":4: this is taken as the header", ":5: rows that are one merged cell"} {
			if !strings.Contains(notes, want) {
				t.Errorf("notes are %q; want %q", notes, want)
			}
		}
	}
}

func TestACellKeepsItsValueAndItsSpelling(t *testing.T) {
	for cell, want := range map[string]string{
		"34359738368~0.00E+00":           "34359738368",
		"3.4359738368E10":                "34359738368",
		"0.30000000000000004":            "0.3",
		"7.456~0.0":                      "7.456",
		"1200~#,##0":                     "1200",
		"-2~0.00":                        "-2",
		"3.1~0.00":                       "3.10",
		"7~000":                          "007",
		`7~"r"00`:                        "r07",
		`64~0\ "GB"`:                     "64 GB",
		`3~0" days"`:                     "3 days",
		`64000000~0,,"MB"`:               "64MB",
		`2~General" TB"`:                 "2 TB",
		`2.5~General\ \T\B`:              "2.5 TB",
		`2~#" TB"`:                       "2 TB",
		`0~#" TB"`:                       "0 TB",
		`1.5~#.##" TB"`:                  "1.5 TB",
		`64000~#,###" MB"`:               "64000 MB",
		`2~[Blue]0" TB"_);[Red]\-0" TB"`: "2 TB",
		`-5~0" C"`:                       "-5 C",
		`1200~_(* #,##0_);_(* \(#,##0\);_(* "-"??_);_(@_)`: "1200",
		"0.125~0%":                           "12.5%",
		"45000~d/m/yy":                       "2023-03-15",
		"45000.5~m/d/yy h:mm":                "2023-03-15 12:00:00",
		"1.5~[h]:mm":                         "36:00:00",
		"two&#10;lines":                      "two lines",
		"two_x000D_&#10;lines":               "two lines",
		"=1-1~0":                             "0",
		`t="b"><v>1</v>`:                     "TRUE",
		`t="str"><f>A1</f><v>x</v>`:          "x",
		`t="inlineStr"><is><t>3.10</t></is>`: "3.10",
		`t="inlineStr"><is><r><t>A</t></r><r><t>100</t></r></is>`: "A100",
	} {
		got, err := filetest.Attributes(workbookOf(t, testSheet{name: "S", text: "node|a\nn1|" + cell}), fleet.Update)
		filetest.Same(t, []fleet.NodeAttributes{{Node: "n1", Attributes: []fleet.Attribute{{Name: "a", Value: want}}}}, got, err)
	}
}

func TestAPathNamesASheet(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fleet.xlsx")
	book := workbookOf(t, testSheet{name: "East", text: "node\nash"}, testSheet{name: "West wing", text: "node\nelm"})
	if err := os.WriteFile(path, []byte(book), 0o600); err != nil {
		t.Fatal(err)
	}
	read := func(sheet string) ([]fleet.Node, error) {
		f, err := files.Open(path+sheet, nil)
		if err != nil {
			t.Fatal(err)
		}
		cluster, err := clusterfile.Read(f, nil)
		return cluster.Nodes, err
	}
	got, err := read("#west wing")
	filetest.Same(t, []fleet.Node{{ID: "elm"}}, got, err)
	_, err = read("")
	filetest.Refused(t, err, path+`: any of the sheets ["East" "West wing"] could be meant ... fleet.xlsx#East`)
	_, err = read("#Eest")
	filetest.Refused(t, err, path+`#Eest: there is no sheet "Eest"; did you mean "East"?`)
}

func TestRecordsComeFromTheSheetWithTheirColumns(t *testing.T) {
	book := workbookOf(t, testSheet{name: "Pods", text: "name|gpu\np|1"}, testSheet{name: "Nodes", text: "sn|gpu\nn|8~0.000"})
	f, err := files.Read("a.xlsx", strings.NewReader(book))
	if err != nil {
		t.Fatal(err)
	}
	records, err := table.Records(f, []string{"sn", "gpu"}, nil)
	filetest.Same(t, 1, len(records), err)
	gpus, err := records[0].Whole("gpu", 8)
	filetest.Same(t, int64(8), gpus, err)
}

func TestWorkbookErrorsAreNamed(t *testing.T) {
	sheet := func(text string) testSheet { return testSheet{name: "S", text: text} }
	withSheet := func(xml string) string {
		parts := workbookParts("", sheet(""))
		parts["xl/worksheets/sheet1.xml"] = xml
		return zipped(t, parts)
	}
	whole := workbookOf(t, sheet("node|a\nn1|x"))
	for _, c := range []struct{ book, want string }{
		{workbookOf(t, sheet("")), "a.xlsx: every cell is empty"},
		{workbookOf(t, sheet("node|a\nn1|=1+1~")), "a.xlsx:2: the formula in B2 has no saved result"},
		{zipped(t, workbookParts(`<calcPr fullCalcOnLoad="1"/>`, sheet("node|a\nn1|=1+1~0"))), "a.xlsx:2: the formula in B2 has no saved result"},
		{workbookOf(t, sheet("node|a\n"+`n1|t="e"><v>#REF!</v>`)), "a.xlsx:2: n1: a: ... spreadsheet's error #REF!"},
		{workbookOf(t, sheet("node|cpu\nn1|1\nTotal|=SUM(B2)~1")), "a.xlsx:3: this looks like a row of totals"},
		{whole[:len(whole)/2], "a.xlsx: the workbook is damaged or cut short"},
		{withSheet("<worksheet " + sheetNamespace + "><sheetData><row"), "a.xlsx: the workbook is damaged, or ... save it again"},
		{withSheet(strings.Repeat(" ", 64<<20)), "a.xlsx: the workbook unpacks to more than the limit of 64 MiB"},
		{zipped(t, map[string]string{"content.xml": "<office/>"}), "a.xlsx: ... another kind of spreadsheet ... save it as .xlsx or CSV"},
	} {
		_, _, err := filetest.Cluster("a.xlsx", c.book, nil)
		filetest.Refused(t, err, c.want)
	}
	_, err := filetest.Jobs("a.xlsx", whole)
	filetest.Refused(t, err, "a.xlsx: a job file is YAML or JSON")
}

func TestAFormatsUnitOutranksTheHeaders(t *testing.T) {
	for _, cell := range []string{`2~General" TB"`, `2~#" TB"`, `2~0" TB"`, `2000~0.0," TB"`} {
		got, _, err := filetest.Cluster("a.xlsx", workbookOf(t, testSheet{name: "S", text: "node|Memory (GB)\nn1|" + cell}), nil)
		filetest.Same(t, []fleet.Node{{ID: "n1", Resources: job.Resources{Memory: 2e12}}}, got.Nodes, err)
	}
}

func TestAFormatIsNeverDroppedSilently(t *testing.T) {
	for _, format := range []string{`[<10]0" TB";0" GB"`, `0.0E+00" TB"`, `0 TB`, `0,`} {
		read := func(text string) (string, error) {
			_, notes, err := filetest.Cluster("a.xlsx", workbookOf(t, testSheet{name: "S", text: text + "2~" + format}), nil)
			return notes, err
		}
		_, err := read("node|Memory (GB)\nn1|")
		filetest.Refused(t, err, "a.xlsx:2: n1: memory: the number format "+format)
		_, err = read("node\n")
		filetest.Refused(t, err, "a.xlsx:2: the node id: the number format "+format)
		notes, err := read("node|disk\nn1|")
		if err != nil || !strings.Contains(notes, "disk: the number format "+format+" is not applied, so the value is 2;") {
			t.Errorf("%s gives %q, %v", format, notes, err)
		}
	}
}

func TestAChartSheetIsSkipped(t *testing.T) {
	parts := workbookParts("", testSheet{name: "Fleet", text: "node\nash"})
	// The chart is the first sheet, and the data is in the first worksheet's file.
	parts["xl/workbook.xml"] = strings.NewReplacer(
		`sheetId="1"`, `sheetId="2"`,
		"<sheets>", `<sheets><sheet name="Chart" sheetId="1" r:id="chart"/>`,
	).Replace(parts["xl/workbook.xml"])
	link := `<Relationship Id="chart" Type="` + relationships + `/chartsheet" Target="chartsheets/sheet1.xml"/>`
	parts["xl/_rels/workbook.xml.rels"] = strings.Replace(parts["xl/_rels/workbook.xml.rels"], "</", link+"</", 1)
	got, _, err := filetest.Cluster("a.xlsx", zipped(t, parts), nil)
	filetest.Same(t, []fleet.Node{{ID: "ash"}}, got.Nodes, err)
}
