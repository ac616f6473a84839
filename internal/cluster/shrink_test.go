package cluster_test

import (
	"testing"

	"github.com/berth/berth/internal/cluster"
)

// shrinkingLab has begun to scale 12 processes on 3 nodes down to 3, one in each slice.
func shrinkingLab(t *testing.T, restart string) *lab {
	l := newLab(t, cluster.Config{SliceEffort: 1})
	for _, node := range []string{"n1", "n2", "n3"} {
		l.join(node)
	}
	l.submit("name: web, count: 12, resources: {cpu: 1}, restart: " + restart)
	l.catchUp()
	l.obey()
	l.catchUp()
	l.must(l.Scale(admin, "web", 3))
	if !l.Busy() {
		t.Fatal("the scaling took one slice, so nothing here is tested")
	}
	return l
}

func (l *lab) expectShape(name, want string) {
	l.t.Helper()
	l.catchUp()
	l.obey()
	l.catchUp()
	if got := l.shape(name); got != want {
		l.t.Fatalf("%s is spread %s; want %s", name, got, want)
	}
}

func TestScalingDownInSlicesKeepsTheSpreadAcrossARestart(t *testing.T) {
	for _, restart := range []string{"always", "never"} {
		l := shrinkingLab(t, restart)
		l.obeyOn("n3")
		l.restart()
		l.expectShape("web", "1/1/1")
	}
}

func TestScalingUpAgainCancelsWhatIsLeftOfAScalingDown(t *testing.T) {
	for _, restart := range []string{"always", "never"} {
		l := shrinkingLab(t, restart)
		l.must(l.Scale(admin, "web", 9))
		l.expectShape("web", "3/3/3")
		if all := l.instances(cluster.InstanceQuery{Job: "web"}); len(all) != 12 {
			t.Errorf("with restart: %s there have been %d instances; want none beyond the first 12", restart, len(all))
		}
	}
}
