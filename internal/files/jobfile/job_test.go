package jobfile_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/filetest"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

func has(key, value string) affinity.Selector {
	return affinity.Selector{{Op: affinity.In, Key: key, Values: []string{value}}}
}

func TestJobFile(t *testing.T) {
	got, err := filetest.Jobs("a.yaml", `
name: db
count: 3
command: [./db, --port, 5432, no, 007, ~, ""]
env: {PYTHON: 3.10, EMPTY: , PADDED: " x "}
workdir: /srv
resources: {cpu: 500m, memory: 4Gi, gpu: 0.25, fpga: 2}
labels: [app:db, stateful, tier: back]
restart: always
requiredPriority: true
preferredPriority: no
affinities:
  - on: disk=ssd, !spot
  - not-with: app=db
    scope: rack
    mutual: true
  - prefer-with: app:web @zone
  - kind: RESOURCE
    type: PREFERRED
    operators: [{op: LABEL_IN, key: zone, values: [a, 1.0]}]
limits: [{match: app=db, per: rack, max: 0}]
spread: [zone, {over: rack, maxSkew: 2, match: app=db}]
tolerate: team-x
priority: -5
scheduleTimeout: 90s
timeLimit: 3d
stopGrace: 2h
replaceAfter: never
`)
	filetest.Same(t, []job.Job{{
		Name: "db", Count: 3, Command: []string{"./db", "--port", "5432", "no", "007", "~", ""},
		Env: map[string]string{"PYTHON": "3.10", "EMPTY": "", "PADDED": " x "}, Workdir: "/srv",
		Resources: job.Resources{CPU: 500, Memory: 4 << 30, GPU: 250, Named: map[string]int64{"fpga": 2}},
		Labels:    []string{"app:db", "stateful", "tier:back"}, Restart: job.RestartAlways,
		RequiredPriority: true, PreferredPriority: new(false),
		Affinities: []affinity.Rule{
			{Kind: affinity.Resource, Type: affinity.Required, Selector: append(has("disk", "ssd"), affinity.Operator{Op: affinity.NotExists, Key: "spot"})},
			{Kind: affinity.Instance, Type: affinity.RequiredAnti, Selector: has("app", "db"), Scope: "rack", Mutual: true},
			{Kind: affinity.Instance, Type: affinity.Preferred, Selector: has("app", "web"), Scope: "zone"},
			{Kind: affinity.Resource, Type: affinity.Preferred, Selector: affinity.Selector{{Op: affinity.In, Key: "zone", Values: []string{"a", "1.0"}}}},
		},
		Limits:   []job.Limit{{Match: has("app", "db"), Per: "rack", Max: new(0)}},
		Spread:   []job.Spread{{Over: "zone"}, {Over: "rack", MaxSkew: 2, Match: has("app", "db")}},
		Tolerate: []string{"team-x"}, Priority: -5,
		ScheduleTimeout: 90 * time.Second, TimeLimit: 72 * time.Hour, StopGrace: 2 * time.Hour, ReplaceAfter: job.Never,
	}}, got, err)
}

func TestWaysToWriteJobs(t *testing.T) {
	two := []job.Job{{Name: "a", Count: 2}, {Name: "b", Count: 2}}
	for text, want := range map[string][]job.Job{
		"---\nname: a\ncount: 2\n---\n# none\n---\nname: b\ncount: 2\n---\n":   two,
		"- {name: a, count: 2}\n- {name: b, count: 2.0}":                       two,
		`[{"name": "a", "count": 2}, {"name": "b", "count": "2"}]`:             two,
		`{"name": "a", "count": 2}` + "\n" + `{"name": "b", "count": 2}`:       two,
		"- &a {name: a, count: 2}\n- {<<: *a, name: b}":                        two,
		"- {name: a, count: &n 2}\n- {<<: [{count: *n}, {count: 9, name: b}]}": two,
		"command: echo $HOME | wc":                                             {{Command: []string{"sh", "-c", "echo $HOME | wc"}}},
		"command: |\n  ! false\n":                                              {{Command: []string{"sh", "-c", "! false\n"}}},
		"labels: {app: db, actor: , v: [3.10, no]}":                            {{Labels: []string{"app:db", "actor", "v:3.10", "v:no"}}},
		`{"command": ["\ud83d\ude00"], "workdir": null}`:                       {{Command: []string{"😀"}}},
		"name: !!str 007": {{Name: "007"}},
	} {
		t.Run(text, func(t *testing.T) {
			got, err := filetest.Jobs("a", text)
			filetest.Same(t, want, got, err)
		})
	}
}

func TestJobErrorsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nafinities: []":                              `a:2: no field "afinities"; did you mean "affinities"?`,
		"name: a\ntime_limit: 2h":                             `a:2: no field "time_limit"; did you mean "timeLimit"?`,
		"name: a\ncpu: 2":                                     "a:2: ... under resources",
		"name: a\non: ssd":                                    "a:2: ... item of affinities",
		"name: a\ncount: 0":                                   "a:2: count: it must be at least 1",
		"name: a\ncount:\n":                                   "a:2: count has no value",
		"name: a\ncount: 2k":                                  `a:2: count: "2k" is not a whole number`,
		"name: a\ncount: 100001":                              "a:2: count: ... limit",
		"name: a\ngang: maybe":                                "a:2: gang: ... neither true nor false",
		"name: a\ntogether: true":                             "a:2: together takes a scope",
		"name: a\nspread: true":                               "a:2: spread takes a scope",
		"name: a\ntimeLimit: 30":                              "a:2: timeLimit: ... no unit",
		"name: a\nstopGrace: 0s":                              "a:2: stopGrace: it cannot be 0",
		"name: a\nreplaceAfter: 0":                            "a:2: replaceAfter: it cannot be 0",
		"name: a\nrestart: sometimes":                         "a:2: restart: ",
		"name: a\nlabels: a:b, c":                             "a:2: labels: ... one label or several",
		"name: a\nname: b":                                    `a:2: "name" is given twice, first on line 1`,
		"name: a\n---\nname: a":                               `a:3: the job "a" is given twice, first on line 1`,
		"name:a":                                              "a:1: ... space after the colon",
		"name:\u00a0a":                                        "a:1: there is a no-break space",
		"# nothing":                                           "a: the file has no job",
		"nodes: []":                                           "a:1: ... cluster file",
		"apiVersion: v1\nkind: Pod":                           "a: this is a Kubernetes file, whose pods Berth cannot run",
		"env: [A=1]":                                          "a:1: env: expected a map",
		"command: [echo, a: b]":                               "a:1: command: expected text, not a map",
		"command:\n- echo\n-\n":                               "a:3: command: an item is empty",
		"resources: {cpu: 1,5}":                               "a:1: resources: ... decimals with a point",
		"resources:\n  memory: 512":                           "a:2: resources: memory: ... 512Mi",
		"labels:\n- a\n- berth.x:y":                           "a:3: labels[1]: ",
		"spread: [{over: a, maxSkew: 0}]":                     "a:1: maxSkew: it must be at least 1",
		"limits:\n- {max: 1}\n- {per: rack}":                  "a:3: limits[1]: it bounds nothing",
		"affinities:\n- on: a\n- on: b\n  mutual: true":       "a:3: affinities[1]: only a not-with",
		"affinities:\n- on: a\n  with: b":                     "a:3: on and with are two rules",
		"affinities:\n- on: a\n  kind: RESOURCE":              "a:2: ... keep one form",
		"affinities:\n- with: a @rack\n  scope: zone":         "a:3: the rule has two scopes",
		"affinities:\n- on: [a, b]":                           "a:2: on takes one selector",
		"affinities:\n- on:":                                  "a:2: on: ... expected a key",
		"affinities:\n- scope: rack":                          "a:2: this rule says nothing",
		"affinities:\n- on: a=b,c":                            "a:2: on: column 5 ",
		"affinities:\n- {on: a=b, c>=16}":                     `a:2: no field "c>=16" ... quotes`,
		"affinities:\n- {kind: RESOURCE, type: REQUIRED}":     "a:2: affinities[0]: there is no operator",
		"name: a\nresources:\n\tcpu: 1":                       "a:3: YAML is indented with spaces",
		"name: a\ncommand: echo a: b":                         "a:2: put quotes around",
		"name: a\ncount: 1\nenv:\n    A: 1\n    C: 1\n  B: 2": "a:6: this is not YAML",
		"name: a\ncount: 1\nhold: *nothing\ngang: true":       "a:3: this is not YAML: unknown anchor",
		"env: &e {A: *e}":                                     "a:1: *e is used inside its own anchor",
	} {
		_, err := filetest.Jobs("a", text)
		filetest.Refused(t, err, want)
	}
}

func TestJSONErrorsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\"name\": \"a\",\n\"name\": \"b\"}": `a.json:2: "name" is given twice`,
		"{\n\"name\": \"a\",\n}":              "a.json:2: JSON allows no comma",
		"{\n// why\n}":                        "a.json:2: JSON has no comments",
		"{\n'name': 1}":                       "a.json:2: JSON takes only straight double quotes",
		"{\n\"name\": \"a\"\n\"count\": 1}":   "a.json:3: this is not JSON",
		"{\n\"name\": [":                      "a.json:2: the JSON ends too soon",
		"{\n\"env\": {\"A\": null}}":          "a.json:2: env: A: null is not a value",
		strings.Repeat("[", 100_000):          "a.json:1: lists and maps are nested past the limit",
	} {
		_, err := filetest.Jobs("a.json", text)
		filetest.Refused(t, err, want)
	}
}

func TestUnquotedNegationIsNeverDropped(t *testing.T) {
	for _, rule := range []string{
		"on: !spot", "on: !spot, ssd", "on: ! spot", "on: &a ! spot", "on: !!spot", "on: !spot ssd",
		"{on: !spot}", "{on: !spot }", "{on: ! spot}", "{on: ssd, !spot }", "{scope: é, with: ! db}", "on: !gpu.model",
	} {
		_, err := filetest.Jobs("a", "name: a\naffinities:\n  - "+rule+"\n")
		filetest.Refused(t, err, "a:3: YAML reads an unquoted ! ... quotes")
	}
}

func TestAliasesCannotMultiply(t *testing.T) {
	for _, level := range []string{"[*a%[1]d, *a%[1]d, *a%[1]d, *a%[1]d]", "{<<: [*a%[1]d, *a%[1]d], x: *a%[1]d}"} {
		text := "a0: &a0 {k: v}\n"
		for i := range 40 {
			text += fmt.Sprintf("a%d: &a%[1]d %s\n", i+1, fmt.Sprintf(level, i))
		}
		_, err := filetest.Jobs("a", text)
		filetest.Refused(t, err, "a: ... past the limit of 64 MiB")
	}
}

func TestCommandIsNeededUnlessOptional(t *testing.T) {
	f, err := files.Read("a", strings.NewReader("- {name: a, hold: true}\n- name: b"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = jobfile.Read(f, jobfile.Options{})
	filetest.Refused(t, err, "a:2: command: ")
	if !errors.Is(err, job.ErrNoCommand) {
		t.Errorf("%v is not ErrNoCommand", err)
	}
}
