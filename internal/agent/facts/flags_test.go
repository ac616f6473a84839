package facts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
)

func describe(set []fleet.Attribute, err error) string {
	if err != nil {
		return err.Error()
	}
	var texts []string
	for _, a := range set {
		texts = append(texts, fmt.Sprintf("%s:%s=%s", a.Name, a.Type, a.Value))
	}
	return strings.Join(texts, " ")
}

func TestLabelsFromTheSettingOrTheEnvironment(t *testing.T) {
	for text, want := range map[string]string{
		`"{\"Product\":\"Yuanrong\", \"NodeType\":\"worker\"}"`: "Product:=Yuanrong NodeType:=worker",
		` {"py": 3.10, "ssd": true, " e\u0301 ": " x=y "} `:     "py:=3.10 ssd:=true é:=x=y",
		`{}`: "", ``: "",
	} {
		t.Setenv("INIT_LABELS", `{"overridden":"yes"}`)
		if got := describe(statedLabels([]string{"function_agent.env.INIT_LABELS=" + text})); got != want {
			t.Errorf("-s with %s gave %s", text, got)
		}
		t.Setenv("INIT_LABELS", text)
		if got := describe(statedLabels(nil)); got != want {
			t.Errorf("INIT_LABELS=%s gave %s", text, got)
		}
	}
}

func TestAttrForms(t *testing.T) {
	got := describe(parseAttrs([]string{"ssd", " rack = r1 ", "driver:version=550.9", "url=http://h:1/?a=b", "list=a,b", `dn="cn=a,ou=b"`}))
	if want := "ssd:= rack:=r1 driver:VERSION=550.9 url:=http://h:1/?a=b list:=a,b dn:=cn=a,ou=b"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestDeviceForms(t *testing.T) {
	for text, want := range map[string]string{
		"gpu=0,1":                  "map[gpu:[0 1]]",
		"gpu=0,gpu=1":              "map[gpu:[0 1]]",
		"board=x,fpga=y":           "map[board:[x] fpga:[y]]",
		"board=x, y, gpu = 0:1, 2": "map[board:[x y] gpu:[0:1 2]]",
	} {
		stated, err := Parse(Flags{Devices: []string{text}})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got := fmt.Sprint(stated.devices); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}

func TestBadFlagsNamePlaceAndCause(t *testing.T) {
	plain := filepath.Join(t.TempDir(), "plain")
	if err := os.WriteFile(plain, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	labels := func(text string) Flags { return Flags{Settings: []string{labelsSetting + "=" + text}} }
	for want, flags := range map[string]Flags{
		"INIT_LABELS: at position 2 of {a:b}":       labels(`{a:b}`),
		`position 10 of {"a":"b"}x`:                 labels(`{"a":"b"}x`),
		`["a"] is not an object`:                    labels(`["a"]`),
		`the value of "a" is not text`:              labels(`{"a":{"b":1}}`),
		`the value of "n" is not text`:              labels(`{"n":null}`),
		"INIT_LABELS: a is given twice":             labels(`{"a":"1"," a":"2"}`),
		"NODE_ID is always the node's id":           labels(`{"NODE_ID":"x"}`),
		"not UTF-8":                                 labels("{\"a\":\"\xe9\"}"),
		`no setting "INIT_LABELS"; the only one is`: {Settings: []string{"INIT_LABELS={}"}},
		"INIT_LABELS has no value":                  {Settings: []string{labelsSetting}},
		"put all labels in one object":              {Settings: []string{labelsSetting + "={}", labelsSetting + "={}"}},
		`--attr "a=1,b=2": this looks like several`: {Attrs: []string{"a=1,b=2"}},
		`--attr "rack:r1": "r1" is not a type`:      {Attrs: []string{"rack:r1"}},
		`--attr "a b=1": the name "a b" has ' '`:    {Attrs: []string{"a b=1"}},
		`--attr "=1": the name is empty`:            {Attrs: []string{"=1"}},
		`"x" is not a VERSION`:                      {Attrs: []string{"v:VERSION=x"}},
		`--attr "a=2": a is given twice`:            {Attrs: []string{"a=1", "a=2"}},
		`--resources: "cpu" has no amount`:          {Resources: "cpu"},
		"--resources: cpu is given twice":           {Resources: "cpu=1,cpu=2"},
		`--resources: memory: "lots"`:               {Resources: "memory=lots"},
		"a node has whole devices":                  {Resources: "gpu=0.5"},
		`did you mean the built-in "gpu"`:           {Devices: []string{"GPUs=0"}},
		`--device: "board" lacks a resource`:        {Devices: []string{"board"}},
		`the name "0 gpu=1" has an equals sign`:     {Devices: []string{"gpu=0 gpu=1"}},
		`"gpu=0,board=" lacks a resource or a`:      {Devices: []string{"gpu=0,board="}},
		"--device: memory has no devices":           {Devices: []string{"gpu=0,memory=1"}},
		`the name "a" is given twice`:               {Devices: []string{"board=a", "board=a"}},
		"--device: cpu has no devices":              {Devices: []string{"cpu=0"}},
		"gpu has 1 names, but --resources says 2":   {Devices: []string{"gpu=0"}, Resources: "gpu=2"},
		"no such file":                              {Script: plain + ".sh"},
		"permission denied":                         {Script: plain},
		"cannot be negative":                        {ScriptInterval: -1},
	} {
		if _, err := Parse(flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %s", flags, err, want)
		}
	}
}
