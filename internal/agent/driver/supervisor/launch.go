package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// launch is the supervisor's work from an intent to a running command.
type launch struct {
	spec   Spec
	cgroup cgroup
	output *recorder
	upload *os.File // nil without one
	image  *Image   // nil but for a container

	account account
	env     map[string]string
	path    string   // of the program
	notes   []string // for the first lines of the log
	created started
	pid     int
	streams *streams
}

func (l *launch) start() (err error) {
	if len(l.spec.Command) == 0 {
		return errors.New("there is no command")
	}
	if l.account, err = l.spec.account(); err != nil {
		return err
	}
	if l.spec.Note != "" {
		l.notes = append(l.notes, l.spec.Note)
	}
	l.env = environment(l.account, l.spec.Env)
	// The command inherits the directory; the supervisor must not keep a mount busy.
	defer func() { _ = os.Chdir("/") }()
	// As the account, not as root: only that tells truly what the job can reach, on NFS above all.
	err = l.account.impersonate(l.spec.Owner.checkHome, l.enterWorkdir, l.unpack, l.writePeers, l.findProgram)
	for _, note := range l.notes {
		l.output.note(note) // only now, as the account cannot write the log
	}
	if err != nil {
		return err
	}
	return l.forkMain()
}

func (l *launch) enterWorkdir() error {
	dir, why := l.spec.Workdir, ""
	switch {
	case dir != "":
		if err := os.Chdir(dir); err != nil {
			return fmt.Errorf("workdir %s", l.whyNot(dir, err))
		}
	case l.spec.SubmitDir != "" && l.upload == nil:
		if err := os.Chdir(l.spec.SubmitDir); err != nil {
			why = l.whyNot(l.spec.SubmitDir, err)
		} else {
			dir = l.spec.SubmitDir
		}
	}
	if dir == "" {
		if err := l.enterScratch(); err != nil {
			return err
		}
		dir = l.created.Scratch
	}
	if why != "" {
		l.notes = append(l.notes, fmt.Sprintf("starting in the scratch directory %s, as %s", dir, why))
	}
	l.env["PWD"] = filepath.Join("/", dir)
	return nil
}

func (l *launch) enterScratch() error {
	err := inTemporaryDirectory(func(parent string) (err error) {
		l.created.Scratch, err = os.MkdirTemp(parent, "berth-scratch-")
		return err
	})
	if err == nil {
		err = os.Chdir(l.created.Scratch)
	}
	if err != nil {
		return nodeFault{fmt.Errorf("making a scratch directory: %w", err)}
	}
	return nil
}

func (l *launch) reenterWorkdir() error {
	if err := os.Chdir(l.env["PWD"]); err != nil {
		return fmt.Errorf("the instance's directory %s", l.whyNot(l.env["PWD"], err))
	}
	return nil
}

func (l *launch) whyNot(dir string, err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return dir + " does not exist on this node"
	case errors.Is(err, fs.ErrPermission) && l.account.other:
		return fmt.Sprintf("%s is closed to the account %q; to run as another account, use a token made with --unix-user USER, or start the agent with --run-as USER",
			dir, l.account.name)
	default:
		return fmt.Sprintf("%s cannot be entered: %v", dir, errors.Unwrap(err))
	}
}

// inTemporaryDirectory goes past a TMPDIR that is closed to the job's account.
func inTemporaryDirectory(create func(parent string) error) (err error) {
	for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp"} {
		if err = create(filepath.Join("/", parent)); err == nil {
			break
		}
	}
	return err
}

func (l *launch) writePeers() error {
	if len(l.spec.Peers) == 0 {
		return nil
	}
	err := inTemporaryDirectory(func(parent string) error {
		file, err := os.CreateTemp(parent, "berth-peers-")
		if err != nil {
			return err
		}
		_, err = file.WriteString(strings.Join(l.spec.Peers, "\n") + "\n")
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(file.Name())
			return err
		}
		l.created.PeersFile = file.Name()
		l.env["BERTH_PEERS_FILE"] = file.Name()
		return nil
	})
	if err != nil {
		return nodeFault{fmt.Errorf("writing the peers file: %w", err)}
	}
	return nil
}

// nodeFault is a failure that the job is not to blame for, and that another node might not have.
type nodeFault struct{ error }

// notFound is a failure that shells report as 127 and not 126.
type notFound struct{ error }

func (l *launch) findProgram() error {
	name := l.spec.Command[0]
	// Only for this search: the supervisor runs programs as root too, and later instances inherit its PATH.
	defer restoreVariable("PATH")()
	if err := os.Setenv("PATH", l.env["PATH"]); err != nil {
		return fmt.Errorf("PATH: %w", err)
	}
	where, whose := "on this node", "this node's"
	if l.image != nil {
		where, whose = "in the image", "the image's"
	}
	path, err := exec.LookPath(name)
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
		l.path = path
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return notFound{fmt.Errorf("%.200q does not exist %s (the job starts in %s)", name, where, l.env["PWD"])}
	case errors.Is(err, exec.ErrNotFound) && strings.Contains(name, " "):
		return notFound{fmt.Errorf("%.200q is not a program; to run a command line, put sh -c before it", name)}
	case errors.Is(err, exec.ErrNotFound):
		return notFound{fmt.Errorf("%.200q is not on %s PATH (%.300s)", name, whose, l.env["PATH"])}
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the account %q may not execute %.200q; check its mode and its directories'", l.account.name, name)
	default:
		return fmt.Errorf("%.200q cannot be executed: %w", name, errors.Unwrap(err))
	}
}

func (l *launch) forkMain() (err error) {
	if l.spec.TTY {
		l.streams, err = openTerminal(l.account, takeWindowSize(l.env))
	} else {
		l.streams, err = openPipes(l.account, l.spec.Stdin)
	}
	if err != nil {
		return nodeFault{err}
	}
	defer l.streams.closeTheirs()
	for s, from := range l.streams.outputs {
		l.output.capture(stream(s), from)
	}
	if err := l.cgroup.create(l.spec); err != nil {
		return nodeFault{fmt.Errorf("setting up a cgroup: %w", err)}
	}
	return l.fork()
}

func (l *launch) fork() error {
	attributes := commandAttributes()
	attributes.Credential, attributes.Setctty = l.account.credential(), l.streams.terminal
	release, err := l.cgroup.receive(attributes)
	if err != nil {
		return nodeFault{fmt.Errorf("setting up a cgroup: %w", err)}
	}
	defer release()
	l.pid, err = syscall.ForkExec(l.path, l.spec.Command, &syscall.ProcAttr{Env: l.environ(), Files: l.streams.descriptors(), Sys: attributes})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOENT):
		return notFound{fmt.Errorf("the interpreter of %.200q is missing on this node; check its #! line, and that it has no Windows line ends", l.path)}
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.ENOMEM) && l.spec.Memory == 0:
		return nodeFault{fmt.Errorf("making a process: %w", err)}
	case errors.Is(err, syscall.ENOEXEC):
		return notAProgram(l.path)
	default:
		return fmt.Errorf("%.200q cannot be executed: %w", l.path, err)
	}
}

func notAProgram(path string) error {
	return fmt.Errorf("%.200q is not a program that this machine can run; a script needs a first line such as #!/bin/sh", path)
}

func (l *launch) environ() (env []string) {
	for _, name := range slices.Sorted(maps.Keys(l.env)) {
		env = append(env, name+"="+l.env[name])
	}
	return env
}

func cannotStart(err error) Outcome {
	code := 126
	if _, ok := errors.AsType[notFound](err); ok {
		code = 127
	}
	return Outcome{ExitCode: &code, Reason: "could not start: " + oneLine(err)}
}

func declined(err error) Outcome { return Outcome{Declined: true, Reason: oneLine(err)} }

func oneLine(err error) string {
	return fmt.Sprintf("%.600s", strings.ReplaceAll(err.Error(), "\n", "; "))
}
