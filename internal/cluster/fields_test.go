package cluster

import (
	"reflect"
	"slices"
	"testing"

	"github.com/berth/berth/job"
)

// These tests go through the fields by reflection, so that they cover one which is added later.

func withField(t *testing.T, field reflect.StructField) job.Job {
	var spec job.Job
	switch value := reflect.ValueOf(&spec).Elem().FieldByIndex(field.Index); value.Kind() {
	case reflect.String:
		value.SetString("secret")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(7)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(field.Type, 2, 2))
	case reflect.Map:
		value.Set(reflect.MakeMap(field.Type))
		value.SetMapIndex(reflect.Zero(field.Type.Key()), reflect.Zero(field.Type.Elem()))
	case reflect.Pointer:
		value.Set(reflect.New(field.Type.Elem()))
		if spec.Image != nil {
			spec.Image.Mounts = []string{"secret"}
		}
	case reflect.Struct:
		value.Field(0).SetInt(7)
	default:
		t.Fatalf("teach this test to fill in %s", field.Name)
	}
	return spec
}

func TestOnlyListedFieldsAreShownToOthers(t *testing.T) {
	public := []string{
		"Indexes", "MaxRunning", "Retries", "After", "AfterAny",
		"Name", "Count", "Hold", "Resources", "Labels", "Affinities", "RequiredPriority", "PreferredPriority",
		"PreferredAntiOtherLabels", "Limits", "Spread", "Pack", "Gang", "Together", "Ports", "Group", "Tolerate", "Strategy", "Priority", "Preemptible",
		"NoWait", "ScheduleTimeout", "MatchTimeout", "TimeLimit", "StopGrace", "Restart", "ReplaceAfter", "Parallel",
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[job.Job]()) {
		spec := withField(t, field)
		shown := spec
		hide(&shown, "program")
		if isShown := reflect.DeepEqual(shown, spec); isShown != slices.Contains(public, field.Name) {
			t.Errorf("%s is shown: %v", field.Name, isShown)
		}
	}
}

func TestAFieldThatNobodyComparesIsADifference(t *testing.T) {
	comparedByMeaning := []string{
		"Indexes", "After", "AfterAny",
		"Command", "Image", "Env", "Workdir", "SubmitDir", "Resources", "Labels", "Restart", "Affinities", "RequiredPriority",
		"PreferredPriority", "PreferredAntiOtherLabels", "Limits", "Spread", "Pack", "Gang", "Together", "Tolerate", "Strategy",
	}
	mayChange := []string{"Count", "Priority", "MaxRunning", "Parallel", "NoWait", "ScheduleTimeout", "MatchTimeout"}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[job.Job]()) {
		isListed := slices.Contains(comparedByMeaning, field.Name) || slices.Contains(mayChange, field.Name)
		if difference := otherDifference(job.Job{}, withField(t, field)); (difference == "") != isListed {
			t.Errorf("a change to %s gives the difference %q", field.Name, difference)
		}
	}
}
