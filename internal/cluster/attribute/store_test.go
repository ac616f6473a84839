package attribute_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
)

// The registry is not stored, so a store rebuilt from its sets must answer every
// step as the one that lived through the history does.
func TestAnyHistoryKeepsOneTypeForANameAndSurvivesARestart(t *testing.T) {
	random := rand.New(rand.NewPCG(3409, 0))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	part := func(holder string) string {
		for range random.IntN(3) {
			holder += fmt.Sprintf(" %s%s=%s", pick("a", "b", "c"), pick("", "", ":STRING", ":NUMBER", ":VERSION"), pick("1", "2", "1.2.3", "x"))
		}
		return holder
	}
	lived, accepted := attribute.NewStore(), 0
	for range 20_000 {
		text := pick("replace", "replace", "update", "remove") + " " + part(pick("n1", "n2")) + pick("", "; "+part("n3"))
		switch random.IntN(8) {
		case 0:
			text = "report " + part(pick("n1", "n2"))
		case 1:
			text = "retype " + pick("a", "b", "c") + " " + pick("STRING", "NUMBER", "VERSION")
		}
		before, rebuilt := state(lived), attribute.NewStore()
		for holder := range lived.Holders() {
			rebuilt.Put(attribute.Set{Holder: holder, Attributes: lived.Of(holder)})
		}
		err, again := step(lived, text), step(rebuilt, text)
		if fmt.Sprint(err) != fmt.Sprint(again) || state(lived) != state(rebuilt) || err != nil && state(lived) != before {
			t.Fatalf("%q on %q gave %q, %v, and after a restart %q, %v", text, before, state(lived), err, state(rebuilt), again)
		}
		if err == nil {
			accepted++
		}
		types := map[string]fleet.Type{}
		for holder := range lived.Holders() {
			for _, a := range lived.Of(holder) {
				if first, seen := types[a.Name]; seen && first != a.Type {
					t.Fatalf("%q on %q gave %s two types: %q", text, before, a.Name, state(lived))
				}
				types[a.Name] = a.Type
			}
		}
	}
	if accepted < 4000 {
		t.Errorf("only %d steps were accepted, so little was tested", accepted)
	}
}
