package table_test

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/filetest"
	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/job"
)

func TestTablesAsPeopleKeepThem(t *testing.T) {
	want := fleet.Snapshot{Nodes: []fleet.Node{
		{ID: "n1", Resources: job.Resources{CPU: 8000, Memory: 32 << 30}, Attributes: []fleet.Attribute{
			{Name: "driver", Value: "3.10", Type: fleet.Version}, {Name: "disk", Value: `2.5" ssd`},
		}},
		{ID: "007", Resources: job.Resources{CPU: 500, Memory: 1 << 30}, Attributes: []fleet.Attribute{{Name: "disk", Value: "hdd"}}},
	}}
	const header, rows = "node,cpu,memory,driver:VERSION,disk\n", "n1,8,32Gi,3.10,2.5\" ssd\n007,0.5,1Gi,,hdd\n"
	other := strings.Replace(header, "node", "box", 1)
	for how, c := range map[string]struct{ text, note string }{
		"clean":              {header + rows, ""},
		"sep line":           {"sep=,\n" + header + rows, ""},
		"header case":        {"Node,CPU,Memory,driver:version,disk\n" + rows, ""},
		"other id header":    {other + rows, `the first, "box", names the nodes`},
		"commented header":   {"# " + header + rows, ""},
		"spaces":             {strings.ReplaceAll(header+rows, ",", " , "), ""},
		"no-break spaces":    {header + strings.ReplaceAll(rows, " ", "\u00a0"), ""},
		"empty rows":         {"\n,,,,\n" + header + " \n" + rows + ",,,,\n,,,,\n", ""},
		"empty last column":  {strings.ReplaceAll(header+rows, "\n", ",\n"), ""},
		"empty first column": {"," + strings.ReplaceAll(header+rows, "\n", "\n,"), ""},
		"quotes":             {header + `"n1", "8" ,32Gi,"3.10","2.5"" ssd" ` + "\n" + `"007",0.5,1Gi,"",hdd`, ""},
		"kept as text":       {header + "n1,'8,32Gi,'3.10,2.5\" ssd\n=\"007\",0.5,1Gi,,hdd\n", ""},
		"unit in the header": {"node,CPU (cores),Memory (GiB),driver:VERSION,disk\n" + strings.ReplaceAll(rows, "Gi", ""), ""},
		"title":              {"Our machines\n" + header + rows, ":2: this is taken as the header"},
		"padded title":       {"Our machines,,,,\n,,,,\n" + other + rows, ":3: this is taken as the header"},
		"export details":     {"Name,Inventory\nExported,2026-01-02\n" + header + rows, ":3: this is taken as the header"},
		"details and a gap":  {"Exported,2026-01-02\n\n" + other + rows, ":3: this is taken as the header"},
		"group names":        {",Size,,Kit,\n" + header + rows, ":2: this is taken as the header"},
		"comment":            {header + "# spare\n" + rows, ":2: rows that start with #"},
		"joined files":       {header + rows + "\ufeff" + header, ":4: rows that repeat the header"},
	} {
		for _, separator := range []string{",", ";", "\t", "|"} {
			t.Run(how+separator, func(t *testing.T) {
				got, notes, err := filetest.Cluster("a.csv", strings.ReplaceAll(c.text, ",", separator), nil)
				filetest.Same(t, want, got, err)
				if !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
					t.Errorf("notes are %q; want %q", notes, c.note)
				}
			})
		}
	}
}

func TestTheColumnOfNodesIsFoundByItsHeader(t *testing.T) {
	for text, c := range map[string]struct{ attribute, columns, note string }{
		"Rack,Name,CPU,Memory\nr1,ash,4,8Gi\nr2,elm,16,64Gi":                       {attribute: "Rack=r2"},
		"Fleet\n\nRack,Host name,CPU,Memory\nr1,ash,4,8Gi\nr2,elm,16,64Gi":         {attribute: "Rack=r2", note: "as a title"},
		"By,Al\nRack,CPU,Memory,Node\nr1,4,8Gi,ash\n#spare\nr2,16,64Gi,elm":        {attribute: "Rack=r2", note: "start with #"},
		"ID,Hostname,cpu,memory\n1,ash,4,8Gi\n2,elm,16,64Gi":                       {attribute: "ID=2", note: `"Hostname" names the nodes`},
		"ID,Device,cpu,memory\n1,ash,4,8Gi\n2,elm,16,64Gi":                         {attribute: "ID=2", note: `"Device" names the nodes`},
		"Rack,Hostname (FQDN),cpu,memory\nr1,ash,4,8Gi\nr2,elm,16,64Gi":            {attribute: "Rack=r2"},
		"Rack,Device Name,cpu,memory\nr1,ash,4,8Gi\nr2,elm,16,64Gi":                {attribute: "Rack=r2"},
		"Rack,node:STRING,cpu,memory\nr1,ash,4,8Gi\nr2,elm,16,64Gi":                {attribute: "Rack=r2"},
		"Rack,Device,cpu,memory\nr1,ash,4,8Gi\nr1,elm,16,64Gi":                     {attribute: "Rack=r1"},
		"id,device,cpu,memory\nash,sda,4,8Gi\nelm,sdb,16,64Gi":                     {attribute: "device=sdb"},
		"box,device,cpu,memory\nash,sda,4,8Gi\nelm,sda,16,64Gi":                    {attribute: "device=sda", note: `the first, "box"`},
		"id,tag:STRING,cpu,memory\n1,ash,4,8Gi\n2,elm,16,64Gi":                     {attribute: "id=2", columns: "node=tag"},
		"node,cpu,memory,gpu,region\nash,4,8Gi,1,EU\nelm,16,64Gi,NA,NA":            {attribute: "region=NA"},
		"node,cpu,memory,notes\nash,4,8Gi,\nelm,16,64Gi,\"fans 1,2\nports 3,4,5\"": {attribute: "notes=fans 1,2 ports 3,4,5"},
		"node,cpu,memory,notes\nash,4,8Gi,\nelm,16,64Gi,\"ports\na,b,c,d\"":        {attribute: "notes=ports a,b,c,d"},
		"Name,Node,cpu,memory\nAl,ash,4,8Gi\nBo,elm,16,64Gi":                       {attribute: "Name=Bo", note: `"Node" names the nodes`},
		"host,node,cpu,memory\nash,0,4,8Gi\nelm,1,16,64Gi":                         {attribute: "node=1"},
		"node,host,cpu,memory\nash,a.lan,4,8Gi\nelm,e.lan,16,64Gi":                 {attribute: "host=e.lan"},
		"host,name,cpu,memory\nash,Al,4,8Gi\nelm,Bo,16,64Gi":                       {attribute: "name=Bo"},
		"Name,Tag,cpu,memory\nAl,ash,4,8Gi\nBo,elm,16,64Gi":                        {attribute: "Name=Bo", columns: "node=tag"},
		",node,cpu,memory\n0,ash,4,8Gi\n1,elm,16,64Gi":                             {},
		",Unnamed: 0,node,cpu,memory\n0,0,ash,4,8Gi\n1,1,elm,16,64Gi":              {},
		"#,Name,cpu,memory\n1,ash,4,8Gi\n2,elm,16,64Gi\n3,,,":                      {},
		",cpu,memory,role\nash,4,8Gi,server\nelm,16,64Gi,server":                   {attribute: "role=server"},
		"Sent,by,Name\n\nnode,cpu,memory\nash,4,8Gi\nelm,16,64Gi":                  {note: "as a title"},
		"Type,Name,cpu,memory\n\nserver,ash,4,8Gi\nserver,elm,16,64Gi":             {attribute: "Type=server"},
		"Tag,Name,cpu,memory\nA1,ash,4,8Gi\n#17,elm,16,64Gi":                       {attribute: "Tag=#17"},
		"Row,Name,cpu,memory\n1,ash,4,8Gi\n#2,oak,4,8Gi\n3,elm,16,64Gi":            {attribute: "Row=3", note: "start with #"},
		"node,cpu,memory,role\nrole,,,server\nelm,16,64Gi,":                        {note: "role has no cpu"},
		"NODE,CPU,MEMORY (GIB)\nash,4,8\nelm,16,64":                                {},
		"node,CPU (CORES),memory\nash,4000m,8 GIB\nelm,16,65536mib":                {},
		"node,cpu,RAM\nash,4,8\nelm,16,64":                                         {attribute: "RAM=64", columns: "memory=ram:GIB"},
		"node,cpu,\"Memory\n(GiB)\",notes\nash,4,8,\nelm,16,64,\"new fan,\nMay\"":  {attribute: "notes=new fan, May"},
	} {
		t.Run(text, func(t *testing.T) {
			columns, err := table.ParseColumns(c.columns)
			if err != nil {
				t.Fatal(err)
			}
			want := fleet.Node{ID: "elm", Resources: job.Resources{CPU: 16000, Memory: 64 << 30}}
			if name, value, ok := strings.Cut(c.attribute, "="); ok {
				want.Attributes = []fleet.Attribute{{Name: name, Value: value}}
			}
			got, notes, err := filetest.Cluster("a.csv", text, columns)
			filetest.Same(t, 2, len(got.Nodes), err)
			filetest.Same(t, want, got.Nodes[1], nil)
			if !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
				t.Errorf("notes are %q; want %q", notes, c.note)
			}
		})
	}
}

func TestNumbersMayNameNodes(t *testing.T) {
	for _, text := range []string{"node,rack\n1,r1\n2,r2", "id,rack,memory\n1,r1,8Gi\n2,r1,64 gb"} {
		got, _, err := filetest.Cluster("a.csv", text, nil)
		filetest.Same(t, 2, len(got.Nodes), err)
		filetest.Same(t, "2", got.Nodes[1].ID, nil)
	}
}

func TestAnIndexAndNamesAloneAreATable(t *testing.T) {
	got, _, err := filetest.Cluster("a.csv", ",node\n0,ash\n1,elm\n", nil)
	filetest.Same(t, []fleet.Node{{ID: "ash"}, {ID: "elm"}}, got.Nodes, err)
}

func TestTheSeparatorIsNotOneInsideCells(t *testing.T) {
	for text, value := range map[string]string{
		"Racks, east, and west\nnode;tags\nn1;a,b,c\n": "a,b,c",
		"node,tags\nn1,a;b;c\n":                        "a;b;c",
		"node\ttags\nn1\ta|b;c,d\n":                    "a|b;c,d",
		"Exported,today\n\nnode,tags\nn1,a\n":          "a",
	} {
		got, err := filetest.Attributes(text, fleet.Update)
		filetest.Same(t, []fleet.NodeAttributes{{Node: "n1", Attributes: []fleet.Attribute{{Name: "tags", Value: value}}}}, got, err)
	}
}

func TestAHeaderIsToldFromANodeThatIsNamedLikeOne(t *testing.T) {
	rack := []fleet.Attribute{{Name: "rack", Value: "r1"}}
	want := []fleet.NodeAttributes{{Node: "n1", Attributes: rack}, {Node: "server", Attributes: rack}, {Node: "node", Attributes: rack}}
	var written strings.Builder
	if err := table.WriteAttributes(&written, want); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"node,rack\nn1,r1\nNode,Rack,\nserver,r1\n'node,r1\n", written.String()} {
		got, err := filetest.Attributes(text, fleet.Update)
		filetest.Same(t, want, got, err)
	}
}

func TestAPointThatMayGroupThousandsIsNoCount(t *testing.T) {
	f, err := files.Read("a.csv", strings.NewReader("name;cpu_milli\na;64.0\nb;64.000\n"))
	if err != nil {
		t.Fatal(err)
	}
	records, err := table.Records(f, []string{"name", "cpu_milli"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := records[0].Whole("cpu_milli", 1e6)
	filetest.Same(t, int64(64), got, err)
	_, err = records[1].Whole("cpu_milli", 1e6)
	filetest.Refused(t, err, "a.csv:3: cpu_milli: the point in 64.000 may group thousands")
}

func TestTableErrorsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		",,\n":                               "a.csv: every cell is empty",
		"node,a\n":                           "a.csv:1: there is a header but no node",
		"n1,r1\nn2,r2":                       "a.csv:1: this looks like a node, not a header",
		"node rack\nn1 r1":                   "a.csv:1: no separator",
		"Name,Hostname\nAlice,ash":           `a.csv:1: either "Name" or "Hostname" could name the nodes ... --columns node=COLUMN`,
		"ID,Host\nA-17,ash":                  `a.csv:1: either "ID" or "Host" could name the nodes`,
		"Sent,by,Name\nhost,a,b\nn1,x,y":     "a.csv:2: is this the header, or line 1?",
		"id,label\n1,ash\n2,elm":             `a.csv:1: either "id" or "label" could name the nodes ... --columns node=COLUMN`,
		"No,label\n1,ash\n2,elm":             `a.csv:1: either "No" or "label" could name the nodes`,
		"Node ID,label\n1,ash\n2,elm":        `a.csv:1: either "Node ID" or "label" could name the nodes`,
		"box,device\nash,sda\nelm,sdb":       `a.csv:1: either "box" or "device" could name the nodes`,
		"Host (IP),Hostname\n10.0.0.1,ash":   `a.csv:1: either "Host (IP)" or "Hostname" could name the nodes`,
		"node,a,b\nn1,\"ssd,x\nn2,2.5\",y":   "a.csv:2: a quote opens here, and takes in what looks like the next row",
		"box,ID\nash,1":                      `a.csv:1: either "box" or "ID" could name the nodes`,
		",cpu,memory\n0,4,8Gi":               "a.csv:1: no column seems to name the nodes",
		"rack,node,cpu\nr1,n1,1\nTotal,1,1":  "a.csv:3: this looks like a row of totals",
		"rack,node\nr1,n1\nnode,rack\nn2,r2": "a.csv:3: ... the header of a second table",
		"node,a,b\nn1,\",x\nn2,\",y":         "a.csv:2: a quote opens here, and takes in what looks like the next row",
		"Exported,today\nnode,a\nn1,x":       "a.csv:2: is this the header, or line 1?",
		"node,a,a:NUMBER\nn1,1,2":            `a.csv:1: two columns are headed "a"`,
		"node,cpu,CPU\nn1,1,2":               `a.csv:1: two columns are headed "cpu"`,
		"node,a:int\nn1,1":                   `a.csv:1: ... "int" is not a type`,
		"node,memory (lots)\nn1,1":           `a.csv:1: ... "lots" is not a unit`,
		"node,a\nn1,x\nn1,y":                 `a.csv:3: the node "n1" is given twice, first on line 2`,
		"A, b, c\nbox;tags\nn1;a,b,c":        "a.csv:2: ... has a separator in it",
		"node,a,b\nn1,x,y\nnode,b,a\nn2,y,x": "a.csv:3: ... the header of a second table ... line 1",
		"node,a\nn1,x\n\nHost,b\nn2,y":       "a.csv:4: ... the header of a second table",
		"node,a\nn1,x\n\nNode,b,c\nn2,y,z":   "a.csv:4: ... the header of a second table",
		"node,a(NUMBER)\nn1,1":               "a.csv:1: ... has '('",
		"node,a\n,x":                         "a.csv:2: this row has no node id",
		"node,a\nn1,x\nChecked by Al":        "a.csv:3: ... is not a node id",
		"node,cpu\nn1,1\nTotal,1":            "a.csv:3: this looks like a row of totals",
		"node,cpu\nn1,1,5":                   `a.csv:2: "5" is in column 3, which has no header`,
		"node;cpu\nn1;1,5":                   "a.csv:2: n1: cpu: ... decimal comma",
		"node;a:NUMBER\nn1;1.234,5":          "a.csv:2: n1: a: ... decimal comma",
		"node;python\nn1;3,10":               "a.csv:2: n1: python: ... decimal comma ... python:STRING",
		"node,a\nn1,#N/A":                    "a.csv:2: n1: a: ... spreadsheet's error",
		"node,a\n#REF!,x":                    "a.csv:2: the node id is the spreadsheet's error",
		"node,a:VERSION\nn1,latest":          `a.csv:2: n1: a: "latest" is not a VERSION`,
		"node,memory\nn1,64":                 "a.csv:2: n1: memory: ... --columns memory=memory:Gi",
		"node,gpu\nn1,A100":                  "a.csv:2: n1: gpu: ... rename the column",
		"node,a\nn1,\"x\nn2,y\n":             "a.csv:2: a quote opens here",
		"node,a\nn1,\"x\" y\n":               "a.csv:2: text follows the quote",
		"\"A\ntitle\"\nnode,a\nn1,\"x\ay\"":  "a.csv:4: n1: a: ... control character",
	} {
		_, _, err := filetest.Cluster("a.csv", text, nil)
		filetest.Refused(t, err, want)
	}
}

func TestDoubtsAreNoted(t *testing.T) {
	for text, want := range map[string]string{
		"node,cores\nn1,8":                 "a.csv:1: no column is headed cpu ... --columns cpu=COLUMN",
		"node,cpu,a\nn1,,x":                "a.csv:2: n1 has no cpu",
		"node,a,b\nn1,x":                   "a.csv:2: this row has fewer cells",
		"node,a\nn1,\"1,200\"":             `a.csv:2: a: "1,200" is kept as text`,
		"node,memory\nn1,3.43597E+10":      "a.csv:2: memory: a spreadsheet may have rounded",
		"node,Disk size (GB):NUMBER\nn1,4": "is the attribute Disk_size_GB",
		"node;memory (MiB)\nn1;262.144":    "a.csv:2: ... 262.144 ... if it groups thousands",
		"node,GPUs\nn1,2":                  "a.csv:1: no column is headed gpu ... gpu=GPUs",
		"nodes: [{id: a, attributes: {driver: 1}}]\ntypes: {drivr: VERSION}": `a.yaml:2: types: no node in this file has "drivr" ... did you mean "driver"?`,
		"node,GPU model\nn1,A100":          "is the attribute GPU_model",
		"nodes: [{id: a, host: a\u00a0b}]": "no-break space",
	} {
		name := "a.csv"
		if strings.HasPrefix(text, "nodes:") {
			name = "a.yaml"
		}
		_, notes, err := filetest.Cluster(name, text, nil)
		for part := range strings.SplitSeq(want, " ... ") {
			if err != nil || !strings.Contains(notes, part) {
				t.Errorf("%q gives %q, %v; want %q", text, notes, err, want)
			}
		}
	}
}

func TestColumnsNameCapacityAndStayAttributes(t *testing.T) {
	const text = "node,cpu,Cores,ram (GiB),boards\nn1,Xeon,8,32,2\n"
	columns, err := table.ParseColumns("cpu=cores, memory=ram:Gi,fpga=boards")
	if err != nil {
		t.Fatal(err)
	}
	got, _, err := filetest.Cluster("a.csv", text, columns)
	filetest.Same(t, []fleet.Node{{
		ID: "n1", Resources: job.Resources{CPU: 8000, Memory: 32 << 30, Named: map[string]int64{"fpga": 2}},
		Attributes: []fleet.Attribute{{Name: "cpu", Value: "Xeon"}, {Name: "Cores", Value: "8"}, {Name: "ram_GiB", Value: "32"}, {Name: "boards", Value: "2"}},
	}}, got.Nodes, err)

	_, _, err = filetest.Cluster("a.csv", text, table.Columns{"cpu": {Header: "core"}})
	filetest.Refused(t, err, `a.csv:1: --columns names "core" ... did you mean "Cores"?`)
	_, _, err = filetest.Cluster("a.yaml", "nodes: []", columns)
	filetest.Refused(t, err, "a.yaml: only a CSV or .xlsx file has columns")
	for text, want := range map[string]string{
		"cpu": `"cpu" names no column`, "mem=a": `"mem" ... "memory"`, "cpu=a:x": `"x" is not a unit`, "cpu=a,cpu=b": "cpu is given twice",
	} {
		_, err := table.ParseColumns(text)
		filetest.Refused(t, err, want)
	}
}

func TestImport(t *testing.T) {
	const text = "node;cpu;gpus:STRING\nn1;8;0,1\nn2;;\n"
	n1 := fleet.NodeAttributes{Node: "n1", Attributes: []fleet.Attribute{{Name: "cpu", Value: "8"}, {Name: "gpus", Value: "0,1", Type: fleet.String}}}
	got, err := filetest.Attributes(text, fleet.Update)
	filetest.Same(t, []fleet.NodeAttributes{n1}, got, err)
	got, err = filetest.Attributes(text, fleet.Replace)
	filetest.Same(t, []fleet.NodeAttributes{n1, {Node: "n2"}}, got, err)
	_, err = filetest.Attributes("node\nn1\n", fleet.Replace)
	filetest.Refused(t, err, "a.csv:1: there is only the column of nodes")
	_, err = filetest.Attributes("node,a\nn1,\n", fleet.Update)
	filetest.Refused(t, err, "a.csv: every attribute's cell is empty")
}

func TestWrittenCellsStayText(t *testing.T) {
	for value, cell := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-x": "'-x", "@sum": "'@sum", "3.10": "'3.10", "007": "'007", "$5": "'$5", "1,5": "'1,5",
		"true": "'true", "SEPT2": "'SEPT2", "#N/A": "'#N/A", "": "'", "'1": "''1", `="1"`: `'="1"`,
		"ssd": "ssd", "'quoted'": "'quoted'", `a, "b"; c`: `a, "b"; c`, "Zoë": "Zoë",
	} {
		want := []fleet.NodeAttributes{{Node: "10.0.0.1", Attributes: []fleet.Attribute{{Name: "-a", Value: value}}}}
		var out bytes.Buffer
		if err := table.WriteAttributes(&out, want); err != nil {
			t.Fatal(err)
		}
		records, err := csv.NewReader(bytes.NewReader(out.Bytes())).ReadAll()
		filetest.Same(t, [][]string{{"\ufeffnode", "'-a"}, {"'10.0.0.1", cell}}, records, err)
		got, err := filetest.Attributes(out.String(), fleet.Update)
		filetest.Same(t, want, got, err)
	}
	err := table.WriteAttributes(new(bytes.Buffer), []fleet.NodeAttributes{{Node: "n1", Attributes: []fleet.Attribute{{Name: "a"}, {Name: "a"}}}})
	filetest.Refused(t, err, `n1 has "a" twice`)
}

// FuzzCSV holds that a table is refused with its name, or else survives being written and read again.
func FuzzCSV(f *testing.F) {
	f.Add("node,cpu,memory,driver:VERSION\nn1,8,32Gi,3.10\n")
	f.Add("sep=;\r\nTitle;;\r\n\r\nHost;a b;c\r\n'007;\"x\"\"y\" ;=\"1\"\r\n")
	f.Add("\xff\xfen\x00,\x00a\x00\n\x00x\x00,\x00'\x00")
	f.Add("box\tMemory (GB)\n#c\nn\xe9\t1\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := filetest.Cluster("a.csv", text, nil); err != nil {
			filetest.Refused(t, err, "a.csv:")
		}
		want, err := filetest.Attributes(text, fleet.Update)
		if err != nil {
			filetest.Refused(t, err, "a.csv:")
			return
		}
		for _, n := range want {
			slices.SortFunc(n.Attributes, func(a, b fleet.Attribute) int { return strings.Compare(a.Name, b.Name) })
		}
		var out bytes.Buffer
		if err := table.WriteAttributes(&out, want); err != nil {
			t.Fatal(err)
		}
		got, err := filetest.Attributes(out.String(), fleet.Update)
		filetest.Same(t, want, got, err)
	})
}
