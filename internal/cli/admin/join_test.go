package admin

import (
	"path/filepath"
	"testing"

	"github.com/berth/berth/internal/agent"
)

// e2e/kernel/guest/package.sh shows that systemd reads such words back as they were typed.
func TestJoinSavesTheFlagsThatWereGiven(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	config := agent.Config{Servers: []string{"s1", "s2:7421"}, CAFile: "ca.pem"}
	flags := flagSet()
	addAgentFlags(flags, &config)
	err := flags.Parse([]string{"--attr", "rack=r1", "--attr", `note=a "b" c\d`, "--attr-script", "facts.sh", "--resources", "", "--forget-missing-gpus", "--image-cache", "8Gi"})
	if err != nil {
		t.Fatal(err)
	}
	got, err := unitFlags(config, flags)
	want := "--join s1,s2:7421 --ca-file " + filepath.Join(dir, "ca.pem") + ` --attr rack=r1 --attr "note=a \\"b\\" c\\\\d" --attr-script ` +
		filepath.Join(dir, "facts.sh") + ` --resources "" --forget-missing-gpus=true --image-cache 8Gi`
	if got != want || err != nil {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}

	if err := flags.Set("attr", "a=b\nBERTH_TOKEN=c"); err != nil {
		t.Fatal(err)
	}
	if _, err := unitFlags(config, flags); err == nil {
		t.Error("a value of two lines was taken")
	}
}

func TestJoiningAgainNeedsTheSameServersAndDataDirectory(t *testing.T) {
	for _, c := range []struct {
		saved, given string
		want         bool
	}{
		{"--join head", "--join head", true},
		{"--join head --attr a=1", "--join head", true},
		{"--join head --data-dir /big --attr a=1", "--join head --data-dir /big", true},
		{"--join head --data-dir /big", "--join head", false},
		{"--join head --attr a=1", "--join head --attr a=2", false},
		{"--join head2", "--join head", false},
	} {
		if agree(c.saved, c.given) != c.want {
			t.Errorf("%q after %q: want %t", c.given, c.saved, c.want)
		}
	}
}
