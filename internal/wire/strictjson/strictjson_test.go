package strictjson_test

import (
	"strings"
	"testing"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire/strictjson"
)

func TestFaultsNamePlaceAndMend(t *testing.T) {
	for text, want := range map[string]string{
		`{"jobs": [{}, {"afinities": []}]}`:                  `jobs[1]: no field "afinities"; did you mean "affinities"?`,
		`{"colour": 1}`:                                      `no field "colour"; use one of jobs, replace, requestId, dryRun`,
		`{"jobs": [{"affinities": [{"kind": "resource"}]}]}`: `jobs[0].affinities[0].kind: no value "resource"; did you mean "RESOURCE"?`,
		`{"jobs": [{"affinities": [{"kind": "machine"}]}]}`:  `jobs[0].affinities[0].kind: no value "machine"; use one of RESOURCE, INSTANCE`,
		`{"jobs": [{"resources": {"cpu": 2}}]}`:              `jobs[0].resources.cpu: expected text; write the value in double quotes`,
		`{"jobs": [{"timeLimit": "2h"}]}`:                    `jobs[0].timeLimit: "2h" is not a duration; write seconds, such as "90s"`,
		`{"jobs": [{"command": "echo hi"}]}`:                 `jobs[0].command: expected a list in [ ]`,
		`{"jobs": [{"env": ["A=1"]}]}`:                       `jobs[0].env: expected an object in { }`,
		`[]`:                                                 `expected an object in { }`,
		"{\"replace\": true,\n \"replace\": false}":          `bad JSON: (line 2:2): duplicate field "replace"`,
		`{"jobs": [{"name": "a"},]}`:                         `bad JSON at line 1, column 25: invalid character ']'`,
		"{\"jobs\":\n [{'name': 1}]}":                        `bad JSON at line 2, column 4: invalid character '\'' looking for beginning of object key string; names and text take double quotes`,
		`{"jobs": [`:                                         `bad JSON at line 1, column 10: it ends too soon`,
		`{"jobs": [{"count": 1.5}]}`:                         `jobs[0].count: 1.5 is not a whole number up to 2147483647`,
		`{"jobs": [{"count": 3000000000}]}`:                  `jobs[0].count: 3000000000 is not a whole number up to 2147483647`,
		`{"replace": "yes"}`:                                 `replace: expected true or false`,
	} {
		if err := strictjson.Unmarshal([]byte(text), &berthv1.SubmitRequest{}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestTextAsPeopleSaveItIsRead(t *testing.T) {
	var request berthv1.SubmitRequest
	err := strictjson.Unmarshal([]byte("\uFEFF{\"dry_run\": true,\r\n\"requestId\": \"r\"}\r\n"), &request)
	if err != nil || !request.DryRun || request.RequestId != "r" {
		t.Errorf("got %v, %v", &request, err)
	}
	if err := strictjson.Unmarshal(nil, &berthv1.GetInfoRequest{}); err != nil {
		t.Errorf("an empty body: %v", err)
	}
}
