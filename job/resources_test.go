package job

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestQuantities(t *testing.T) {
	for text, want := range map[string]int64{
		"cpu=2": 2000, "cpu=0.5": 500, "cpu= 500m ": 500, "cpu=010": 10_000, "gpu=0.25": 250, "gpu=2": 2000, "fpga=3": 3, "licence=2k": 2000,
		"memory=512Mi": 512 << 20, "memory=4G": 4e9, "memory=4GB": 4e9, "memory=1.5 GiB": 3 << 29, "memory=1048576": 1 << 20,
		"memory=0": 0, "memory=100B": 100, "memory=0.1Ki": 103,
	} {
		name, quantity, _ := strings.Cut(text, "=")
		var r Resources
		if err := r.Set(name, quantity); err != nil || r.Get(name) != want {
			t.Errorf("%s: got %d, %v; want %d", text, r.Get(name), err, want)
		}
	}
}

func TestQuantitiesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"cpu=": "not a number of cores", "cpu=-1": "not a number of cores", "cpu=two": "not a number of cores", "cpu=0.0001": "too fine", "cpu=1e30": "past the limit",
		"cpu=500M": "past the limit", "memory=512": "512Mi or 512Gi", "memory=512m": "did you mean 512Mi?", "memory=2Ei": "past the limit",
		"fpga=0.5": "too fine", "mem=1": `"memory"`, "CPU=1": `"cpu"`, "a b=1": "use letters",
	} {
		name, quantity, _ := strings.Cut(text, "=")
		if err := new(Resources).Set(name, quantity); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", text, err, want)
		}
	}
}

func TestFormattedQuantitiesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, c := range []struct {
			name string
			most int64
		}{{"cpu", maxCPU}, {"memory", maxMemory}, {"gpu", maxGPU}, {"fpga", maxNamed}} {
			amount := min(c.most, rapid.Int64Range(0, c.most).Draw(t, c.name)<<rapid.IntRange(0, 12).Draw(t, "shift"))
			var r Resources
			if err := r.Set(c.name, FormatQuantity(c.name, amount)); err != nil || r.Get(c.name) != amount {
				t.Fatalf("%s: %d reads back as %d, %v", c.name, amount, r.Get(c.name), err)
			}
		}
	})
}

func TestResourcesString(t *testing.T) {
	r := Resources{CPU: 1500, Memory: 4 << 30, Named: map[string]int64{"z": 1, "a": 2, "none": 0}}
	if got := r.String(); got != "cpu=1.5,memory=4Gi,a=2,z=1" {
		t.Errorf("got %s", got)
	}
}
