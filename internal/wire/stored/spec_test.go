package stored

import (
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
)

func TestSpecsComeBackWholeAndShareTheirTemplates(t *testing.T) {
	var d specDecoder
	var templates []*compact.Template
	for i, j := range []job.Job{
		{Name: "a", Command: []string{"x", "1"}, Env: map[string]string{"A": "1"}, Resources: job.Resources{CPU: 500}, Labels: []string{"app:web"}},
		{Name: "b", Command: []string{"x", "2"}, Resources: job.Resources{GPU: 1000, Named: map[string]int64{"fpga": 1}}, Labels: []string{"app:web"}},
		{Name: "c", Hold: true, Resources: job.Resources{CPU: 500}, Labels: []string{"app:web"}},
		{},
	} {
		want := cluster.SpecRecord{Job: uint64(i + 1), Version: 2, Spec: compact.Alone(&j), UnixUser: "ci", Admin: true, Caps: map[string]int64{"gpu": 1}, Recovered: true, Parents: []uint64{7}}
		value, err := proto.Marshal(encodeSpec(want))
		if err != nil {
			t.Fatal(err)
		}
		got, err := d.decode(value)
		if err != nil || !reflect.DeepEqual(got.Spec.Whole(), &j) {
			t.Fatalf("stored %+v, and read %+v, %v", j, got.Spec, err)
		}
		templates = append(templates, got.Spec.Template)
		got.Spec, want.Spec = nil, nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("stored %+v, and read %+v", want, got)
		}
		if _, err := d.decode(value[:len(value)-1]); err == nil {
			t.Error("a record that was cut short was read")
		}
	}
	if templates[0] != templates[1] || templates[0] == templates[2] {
		t.Errorf("the templates are %p, %p and %p", templates[0], templates[1], templates[2])
	}
}
