package compact

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/berth/berth/job"
)

// variants returns values of a type that differ from its zero, and from each other, in one place each.
func variants(t reflect.Type) (list []reflect.Value) {
	add := func(set func(reflect.Value)) {
		list = append(list, reflect.New(t).Elem())
		set(list[len(list)-1])
	}
	switch t.Kind() {
	case reflect.Bool:
		add(func(v reflect.Value) { v.SetBool(true) })
	case reflect.String:
		add(func(v reflect.Value) { v.SetString("a") })
		add(func(v reflect.Value) { v.SetString("b") })
	case reflect.Struct:
		for i := range t.NumField() {
			for _, inner := range variants(t.Field(i).Type) {
				add(func(v reflect.Value) { v.Field(i).Set(inner) })
			}
		}
	case reflect.Pointer:
		for _, inner := range append(variants(t.Elem()), reflect.New(t.Elem()).Elem()) {
			add(func(v reflect.Value) { v.Set(inner.Addr()) })
		}
	case reflect.Slice:
		for _, inner := range append(variants(t.Elem()), reflect.Zero(t.Elem())) {
			add(func(v reflect.Value) { v.Set(reflect.Append(v, inner)) })
			add(func(v reflect.Value) { v.Set(reflect.Append(v, inner, inner)) })
		}
	case reflect.Map:
		for _, key := range variants(t.Key()) {
			for _, inner := range variants(t.Elem()) {
				add(func(v reflect.Value) { v.Set(reflect.MakeMap(t)); v.SetMapIndex(key, inner) })
			}
		}
	default:
		add(func(v reflect.Value) { v.SetInt(1) })
		add(func(v reflect.Value) { v.SetInt(1 << 40) })
	}
	return list
}

func TestAJobThatDiffersAnywhereComesBackAsItWas(t *testing.T) {
	var table Table
	table.Share(&job.Job{})
	for _, v := range variants(reflect.TypeFor[job.Job]()) {
		j := v.Addr().Interface().(*job.Job)
		for how, kept := range map[string]*Job{"shared": table.Share(j), "alone": Alone(j)} {
			if !reflect.DeepEqual(kept.Whole(), j) {
				t.Errorf("%s, %+v came back as %+v", how, j, kept.Whole())
			}
			got := fmt.Sprint(kept.Request(), kept.Program(), kept.EffectiveStrategy(), kept.Runs(), kept.IsGang(), kept.TakesInput(), kept.FixedPorts())
			want := fmt.Sprint(j.Request(), j.Program(), j.EffectiveStrategy(), j.Runs(), j.IsGang(), j.TakesInput(), j.FixedPorts())
			if got != want {
				t.Errorf("%s, %+v answers %s, not %s", how, j, got, want)
			}
		}
	}
}

func TestLikeJobsShareATemplateThatKeepsNothingOfTheirOwn(t *testing.T) {
	var table Table
	like := func(name string, cpu int64) *Job {
		return table.Share(&job.Job{
			Name: name, Command: []string{name}, Env: map[string]string{"KEY": name}, Resources: job.Resources{CPU: cpu},
			Labels: []string{"app:web"}, Ports: map[string]int{"a": 1, "b": 2, "c": 3, "d": 4},
		})
	}
	a, b := like("a", 1), like("b", 2)
	if a.Template != b.Template {
		t.Error("they have a template each")
	}
	if own := a.Template; own.Name != "" || own.Command != nil || own.Env != nil || !own.Resources.IsZero() {
		t.Errorf("the template is %+v", own)
	}
}

func TestATableForgetsOnlyWhatIsNotUsed(t *testing.T) {
	var table Table
	usual, once := table.Share(&job.Job{Hold: true}), table.Share(&job.Job{Gang: true})
	for i := range 100 {
		table.Share(&job.Job{Workdir: fmt.Sprint(i, strings.Repeat("x", generationBytes/40))})
		if table.Share(&job.Job{Hold: true}).Template != usual.Template {
			t.Fatal("it forgot a template in use")
		}
	}
	if table.Share(&job.Job{Gang: true}).Template == once.Template {
		t.Error("it still has one that was used once")
	}
}
