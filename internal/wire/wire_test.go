package wire_test

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/affinity"
	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// words has every value of each type that travels as an enum.
var words = map[reflect.Type][]string{
	reflect.TypeFor[affinity.Kind](): {"RESOURCE", "INSTANCE"},
	reflect.TypeFor[affinity.Type](): {"REQUIRED", "REQUIRED_ANTI", "PREFERRED", "PREFERRED_ANTI"},
	reflect.TypeFor[affinity.Op](): {
		"LABEL_EXISTS", "LABEL_NOT_EXISTS", "LABEL_IN", "LABEL_NOT_IN", "LABEL_NONE_OF", "LABEL_GT", "LABEL_GE", "LABEL_LT", "LABEL_LE",
	},
	reflect.TypeFor[fleet.Type]():       {"STRING", "NUMBER", "VERSION"},
	reflect.TypeFor[report.State]():     {"PENDING", "PLACED", "RUNNING", "UNKNOWN", "SUCCEEDED", "FAILED", "STOPPED", "LOST"},
	reflect.TypeFor[report.NodeState](): {"UP", "DOWN"},
	reflect.TypeFor[report.Outcome]():   {"CREATED", "ATTACHED", "UPDATED", "ROLLING", "REPLACED"},
	reflect.TypeFor[report.Verdict]():   {"PLACED", "PLACEABLE", "WAITING", "IMPOSSIBLE"},
}

// filler gives every field a value of its own, so that a forgotten or a swapped field shows.
type filler struct{ round, next int }

func (f *filler) fill(v reflect.Value) {
	f.next++
	switch v.Kind() {
	case reflect.Bool:
		// Over the rounds, each is true at times, and any two differ at times.
		v.SetBool(f.round == 0 || f.next>>(f.round-1)&1 == 1)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(f.next))
	case reflect.Uint64:
		v.SetUint(uint64(f.next))
	case reflect.String:
		v.SetString(fmt.Sprint("text", f.next))
		if list := words[v.Type()]; list != nil {
			v.SetString(list[f.round%len(list)])
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fill(v.Index(0))
		f.fill(v.Index(1))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill(key)
		f.fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(int64(f.next), int64(f.next)).UTC()))
			return
		}
		for _, field := range v.Fields() {
			f.fill(field)
		}
	default:
		panic("the filler does not know " + v.Type().String())
	}
}

func travel[T any, M proto.Message](t *testing.T, value T, encode func(T) M, decode func(M) (T, error)) {
	t.Helper()
	sent := encode(value)
	data, err := proto.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	received := sent.ProtoReflect().New().Interface().(M)
	if err := proto.Unmarshal(data, received); err != nil {
		t.Fatal(err)
	}
	got, err := decode(received)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(value, got); diff != "" {
		t.Fatalf("%T changed on the way (-sent +received):\n%s", value, diff)
	}
}

func roundTrip[T any, M proto.Message](t *testing.T, encode func(T) M, decode func(M) (T, error)) {
	t.Helper()
	for round := range 10 {
		var value T
		(&filler{round: round}).fill(reflect.ValueOf(&value).Elem())
		travel(t, value, encode, decode)
	}
}

func sure[M, T any](decode func(M) T) func(M) (T, error) {
	return func(m M) (T, error) { return decode(m), nil }
}

func TestEveryFieldSurvives(t *testing.T) {
	roundTrip(t, wire.EncodeJob, wire.DecodeJob)
	roundTrip(t, wire.EncodeSnapshot, wire.DecodeSnapshot)
	roundTrip(t, wire.EncodeWhatIf, sure(wire.DecodeWhatIf))
	roundTrip(t, func(s report.Submission) *berthv1.Submission {
		m := wire.EncodeSubmissionWithoutSpec(s)
		m.Job.Spec = wire.EncodeJobStatus(s.Job).Spec
		return m
	}, wire.DecodeSubmission)
	roundTrip(t, wire.EncodeInstance, sure(wire.DecodeInstance))
	roundTrip(t, wire.EncodeEndpoint, sure(wire.DecodeEndpoint))
	roundTrip(t, wire.EncodeNode, sure(wire.DecodeNode))
	roundTrip(t, wire.EncodeHolder, sure(wire.DecodeHolder))
	roundTrip(t, wire.EncodeEvent, sure(wire.DecodeEvent))
	roundTrip(t, wire.EncodePlan, sure(wire.DecodePlan))
	roundTrip(t, wire.EncodeExplanation, sure(wire.DecodeExplanation))
}

func TestEdgesSurvive(t *testing.T) {
	travel(t, fleet.Snapshot{}, wire.EncodeSnapshot, wire.DecodeSnapshot)
	for _, j := range []job.Job{
		{},
		{ReplaceAfter: job.Never, PreferredPriority: new(false), Limits: []job.Limit{{Max: new(0)}}},
		{Resources: job.Resources{CPU: 999_999_999, Memory: 1<<50 - 1, GPU: 1, Named: map[string]int64{"fpga": 0}}},
		{TimeLimit: math.MaxInt64, Priority: math.MinInt32},
	} {
		travel(t, j, wire.EncodeJob, wire.DecodeJob)
	}
}

func TestReportsHaveNoNullLists(t *testing.T) {
	submission, _ := wire.DecodeSubmission(nil)
	for _, value := range []any{
		submission, wire.DecodeInstance(nil), wire.DecodeNode(nil), wire.DecodeHolder(nil), wire.DecodeEvent(nil),
		wire.DecodePlan(&berthv1.Plan{Placements: []*berthv1.Plan_Placement{{}}}),
		wire.DecodeExplanation(&berthv1.Explanation{Nodes: []*berthv1.Explanation_NodeVerdict{{}}}),
	} {
		text, err := json.Marshal(value)
		if err != nil || strings.Contains(strings.ReplaceAll(string(text), `"exitCode":null`, ""), "null") {
			t.Errorf("%T gives %s, %v", value, text, err)
		}
	}
}

func TestWhatDoesNotFitIsNeverTakenForSomethingValid(t *testing.T) {
	if got := wire.DecodeType(wire.EncodeType("NUMBR")); got == "" {
		t.Error("a misspelt type became the default")
	}
	if j, _ := wire.DecodeJob(wire.EncodeJob(job.Job{Hold: true, Count: 1<<32 + 1})); j.Validate() == nil {
		t.Errorf("a huge count became %d", j.Count)
	}
}

func TestTheServerParsesSelectorText(t *testing.T) {
	got, err := wire.DecodeJob(&berthv1.Job{
		Affinities: []*berthv1.Rule{{Kind: berthv1.Rule_INSTANCE, Type: berthv1.Rule_REQUIRED_ANTI, Selector: "app:db @rack", Mutual: true}},
		Limits:     []*berthv1.Limit{{Selector: "app=db", Min: 1}},
	})
	db := affinity.Selector{{Op: affinity.In, Key: "app", Values: []string{"db"}}}
	want := job.Job{
		Affinities: []affinity.Rule{{Kind: affinity.Instance, Type: affinity.RequiredAnti, Selector: db, Scope: "rack", Mutual: true}},
		Limits:     []job.Limit{{Match: db, Min: 1}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestBadTextIsRefusedWithItsPlace(t *testing.T) {
	with := func(selector, scope string, operators ...*berthv1.Operator) *berthv1.Job {
		return &berthv1.Job{Affinities: []*berthv1.Rule{{
			Kind: berthv1.Rule_INSTANCE, Type: berthv1.Rule_REQUIRED, Selector: selector, Scope: scope, Operators: operators,
		}}}
	}
	for want, m := range map[string]*berthv1.Job{
		"jobs[1]: affinities[0]: column 5 of 'a=1 and b'":   with("a=1 and b", ""),
		"jobs[1]: affinities[0]: the selector says @rack":   with("a @rack", "zone"),
		"jobs[1]: affinities[0]: it has both operators and": with("a", "", &berthv1.Operator{}),
		`jobs[1]: affinities[0]: "" is not a kind`:          {Affinities: []*berthv1.Rule{{Selector: "a"}}},
		"jobs[1]: limits[0]: it has both match and":         {Limits: []*berthv1.Limit{{Selector: "a", Match: []*berthv1.Operator{{}}}}},
		`jobs[1]: resources: memory: "512" is only bytes`:   {Resources: map[string]string{"memory": "512"}},
		"jobs[1]: replaceAfter: neverReplace":               {NeverReplace: true, ReplaceAfter: wire.EncodeDuration(time.Second)},
	} {
		if _, err := wire.DecodeJobs([]*berthv1.Job{{}, m}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRememberedQuantitiesAreNeverMixedUp(t *testing.T) {
	for i := range int64(2000) {
		for _, r := range []job.Resources{{CPU: i % 700}, {GPU: i % 700}, {CPU: i % 700, Named: map[string]int64{"fpga": i}}} {
			if got, err := wire.DecodeQuantities(wire.EncodeQuantities(r)); err != nil || !cmp.Equal(got, r) {
				t.Fatalf("%v became %v, %v", r, got, err)
			}
		}
	}
	if _, err := wire.DecodeQuantities(map[string]string{"cpu": "0.001", "gpu": ""}); err == nil {
		t.Error("an empty quantity was read")
	}
}
