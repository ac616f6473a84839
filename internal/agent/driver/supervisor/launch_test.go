package supervisor

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestExitStatus(t *testing.T) {
	dir := t.TempDir()
	for name, file := range map[string]struct {
		text string
		mode os.FileMode
	}{
		"plain": {"#!/bin/sh\n", 0o644}, "bare": {"echo hi\n", 0o755}, "windows": {"#!/bin/sh\r\nexit 0\r\n", 0o755}, "good": {"#!/bin/sh\nexit 9\n", 0o755},
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(file.text), file.mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		name   string
		spec   Spec
		code   int
		reason string
	}{
		{"success", Spec{Command: []string{"true"}}, 0, ""},
		{"failure", shell("exit 3"), 3, ""},
		{"signal", shell("kill -KILL $$"), 137, "SIGKILL"},
		{"no signal is ignored", shell("kill -HUP $$; sleep 600"), 129, "SIGHUP"},
		{"its group does not hold the supervisor", shell("kill -KILL 0"), 137, "SIGKILL"},
		{"relative to its directory", Spec{Command: []string{"./good"}, Workdir: dir}, 9, ""},
		{"on the job's PATH", Spec{Command: []string{"good"}, Env: map[string]string{"PATH": dir}}, 9, ""},
		{"not on PATH", Spec{Command: []string{"no-such-program"}}, 127, `"no-such-program" is not on this node's PATH`},
		{"a command line", Spec{Command: []string{"echo hi"}}, 127, "sh -c"},
		{"missing", Spec{Command: []string{"./gone"}, Workdir: dir}, 127, "starts in " + dir},
		{"missing interpreter", Spec{Command: []string{dir + "/windows"}}, 127, "Windows line ends"},
		{"not executable", Spec{Command: []string{dir + "/plain"}}, 126, "may not execute"},
		{"no #! line", Spec{Command: []string{dir + "/bare"}}, 126, "#!/bin/sh"},
		{"a directory", Spec{Command: []string{dir}}, 126, "is a directory"},
		{"missing workdir", Spec{Command: []string{"true"}, Workdir: dir + "/gone", SubmitDir: dir}, 126, "workdir " + dir + "/gone does not exist"},
		{"unknown account", Spec{Command: []string{"true"}, Account: "no-such-account"}, 126, `no Unix account "no-such-account"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := start(t, c.spec)
			o := wantExit(t, p, c.code)
			if !strings.Contains(o.Reason, c.reason) || (c.reason == "") != (o.Reason == "") || o.Stopped {
				t.Errorf("outcome %+v, want a reason with %q", o, c.reason)
			}
			if _, stderr := output(t, p); !p.Status().Started && stderr != "berth: "+o.Reason+"\n" {
				t.Errorf("the log says %q, not why it could not start", stderr)
			}
		})
	}
}

func TestStartsWhereItWasSubmitted(t *testing.T) {
	submitted, stated := t.TempDir(), t.TempDir()
	for want, spec := range map[string]Spec{submitted: {SubmitDir: submitted}, stated: {SubmitDir: submitted, Workdir: stated}} {
		spec.Command = []string{"sh", "-c", "touch here; printenv PWD"}
		p := start(t, spec)
		wantExit(t, p, 0)
		if stdout, stderr := output(t, p); stdout != want+"\n" || stderr != "" {
			t.Errorf("printed %q and %q, want only %s", stdout, stderr, want)
		}
		if _, err := os.Stat(filepath.Join(want, "here")); err != nil {
			t.Error(err)
		}
	}
}

func TestScratchIsAnnouncedAndKeptOnlyWithResults(t *testing.T) {
	table := open(t, t.TempDir())
	for id, script := range map[string]string{"empty": "pwd", "results": "pwd; touch result"} {
		spec := shell(script)
		spec.SubmitDir = "/no/such/directory"
		p := table.Start(id, spec)
		wantExit(t, p, 0)
		scratch, first := lines(t, p, 1)[0], chunks(t, p, Offsets{}, false)[0]
		if want := "berth: starting in the scratch directory " + scratch + ", as /no/such/directory does not exist on this node\n"; !first.Stderr || string(first.Data) != want {
			t.Errorf("the log starts with %q, want %q", first.Data, want)
		}
		if _, err := os.Stat(scratch); (err == nil) != (id == "results") {
			t.Errorf("%s: after the end, stat gives %v", id, err)
		}
		eventually(t, "the supervisor has exited", func() bool { return !p.supervised() })
		if err := table.Remove(id); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(scratch); err == nil {
			t.Errorf("%s: the scratch directory outlived the record", id)
		}
	}
}

func TestInheritsNoSecretAndNoDescriptor(t *testing.T) {
	t.Setenv("BERTH_TOKEN", "secret")
	t.Setenv("JOIN", "secret")
	t.Setenv("LC_TIME", "C")
	p := start(t, Spec{Command: []string{"env"}, Env: map[string]string{"MINE": "a b=c"}})
	wantExit(t, p, 0)
	env, _ := output(t, p)
	for text, want := range map[string]bool{
		"secret": false, "GOMAXPROCS": false, "MINE=a b=c\n": true, "LC_TIME=C\n": true, "PATH=" + os.Getenv("PATH") + "\n": true, "HOME=/": true,
	} {
		if strings.Contains(env, text) != want {
			t.Errorf("has %q: %v, in\n%s", text, !want, env)
		}
	}
	wantExit(t, start(t, shell(`for fd in 3 4 5 6 7 8 9; do [ ! -e /dev/fd/$fd ] || exit 1; done; [ -z "$(cat)" ]`)), 0)
}

func TestPeersFileLastsAsLongAsTheJob(t *testing.T) {
	spec := shell(`echo $BERTH_PEERS_FILE; cat $BERTH_PEERS_FILE`)
	spec.Peers = []string{"a", "b"}
	p := start(t, spec)
	wantExit(t, p, 0)
	stdout, _ := output(t, p)
	path, peers, _ := strings.Cut(stdout, "\n")
	if _, err := os.Stat(path); peers != "a\nb\n" || err == nil {
		t.Errorf("peers %q; after the end, stat gives %v", peers, err)
	}
}

func TestRunsAsAnotherAccountOnlyUnderRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		if o := wantExit(t, start(t, Spec{Command: []string{"true"}, Account: "root"}), 126); !strings.Contains(o.Reason, "runs as root") {
			t.Errorf("reason %q", o.Reason)
		}
		return
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Fatal(err)
	}
	private := t.TempDir()
	if err := os.Chmod(private, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", private)
	spec := shell(`set -e; echo $(id -u) $(id -ru) $(id -G) $USER $HOME "[$TMPDIR]"; touch mine; cat $BERTH_PEERS_FILE >/dev/stdout; ! kill -0 $PPID 2>/dev/null`)
	spec.Account, spec.SubmitDir, spec.Peers = "nobody", private, []string{"a"}
	p := open(t, filepath.Join(private, "data")).Start("1", spec)
	wantExit(t, p, 0)
	stdout, stderr := output(t, p)
	if want := strings.Join([]string{nobody.Uid, nobody.Uid, nobody.Gid, "nobody", nobody.HomeDir, "[]\na\n"}, " "); stdout != want {
		t.Errorf("printed %q, want %q", stdout, want)
	}
	if !strings.Contains(stderr, private+` is closed to the account "nobody"`) || !strings.Contains(stderr, "--run-as") {
		t.Errorf("the log does not say why it is in a scratch directory: %q", stderr)
	}
}

// The directory is played by a getent and an id that know more than the files do.
func TestAccountsKeepTheGroupsThatADirectoryGivesThem(t *testing.T) {
	bin := t.TempDir()
	for name, script := range map[string]string{
		"getent": fmt.Sprintf(`[ "$3" = ann ] && echo 'ann:*:%d:500:Ann:/home/ann:/bin/sh'`, os.Geteuid()),
		"id":     "echo 500 7001 7002",
	} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	local, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"ann", local.Username} {
		if a, err := lookupAccount(name); err != nil || !slices.Contains(a.groups, 7001) || !slices.Contains(a.groups, 7002) {
			t.Errorf("%s has the groups %v: %v", name, a.groups, err)
		}
	}
}
