package ports

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/berth/berth/job"
)

func newKeeper(t *testing.T) *Keeper {
	k := NewKeeper()
	t.Cleanup(k.Close)
	return k
}

func keep(t *testing.T, k *Keeper, instance string) int {
	t.Helper()
	numbers, err := k.Keep(instance, map[string]int{"p": job.AnyPort})
	if err != nil {
		t.Fatal(err)
	}
	return numbers["p"]
}

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port))
}

func TestChoicesAvoidTheKernelsRange(t *testing.T) {
	for _, kernel := range [][2]int{{32768, 60999}, {25000, 65000}, {10000, 65535}} {
		choices := outside(kernel[0], kernel[1])
		isKernels := func(port int) bool { return kernel[0] <= port && port <= kernel[1] }
		if len(choices) < 1000 || slices.ContainsFunc(choices, isKernels) {
			t.Errorf("beside %v, there are %d choices from %d to %d", kernel, len(choices), choices[0], choices[len(choices)-1])
		}
	}
}

func TestAPortIsBoundUntilItsInstanceStarts(t *testing.T) {
	k := newKeeper(t)
	port := keep(t, k, "1")
	if again := keep(t, k, "1"); again != port {
		t.Errorf("asking again gave %d after %d", again, port)
	}
	if l, err := listen(port); err == nil {
		l.Close()
		t.Error("another process could listen on a kept port")
	}
	k.HandOver("1")
	l, err := listen(port)
	if err != nil {
		t.Fatalf("the job cannot listen: %v", err)
	}
	l.Close()
}

func TestASecondAgentLeavesAPortThatNothingListensOnYet(t *testing.T) {
	first, restarted, second := newKeeper(t), newKeeper(t), newKeeper(t)
	port := keep(t, first, "1")
	first.HandOver("1")
	second.choices = []int{port}
	refuse := func() {
		t.Helper()
		if numbers, err := second.Keep("2", map[string]int{"p": job.AnyPort}); err == nil {
			t.Fatalf("the second agent gave out %v too", numbers)
		}
	}
	refuse()
	first.Close()
	restarted.Resume("1", map[string]int{"p": port})
	refuse()
	restarted.Release("1")
	keep(t, second, "2")
}

func TestAPortInUseIsReportedUntilItIsFree(t *testing.T) {
	k := newKeeper(t)
	port := keep(t, k, "1")
	k.Release("1")
	stranger, err := listen(port)
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	_, err = k.Keep("2", map[string]int{"db": port, "other": job.AnyPort})
	k.recheck()
	if !errors.Is(err, ErrTaken) || !slices.Equal(k.Taken(), []int{port}) || len(k.kept) > 0 {
		t.Fatalf("got %v, with %v taken and %v kept", err, k.Taken(), k.kept)
	}
	stranger.Close()
	k.recheck()
	if len(k.Taken()) > 0 {
		t.Errorf("%v is still taken", k.Taken())
	}
}
