package supervisor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/input/refusal"
)

// helperName, as a process's first argument, makes it a helper. A helper does one thing to an
// instance's files, also after its supervisor has gone. It first becomes the instance's account
// for good, so whatever links the job has made, it can reach only what the job could.
const helperName = "berth-files"

// What a helper can do.
const (
	helpPack = "pack"
	helpTrim = "trim"
)

// helperClasses are the refusals that a helper's exit status stands for.
var helperClasses = map[int]refusal.Class{helperNotFound: refusal.NotFound, helperDenied: refusal.Denied}

const helperNotFound, helperDenied = 3, 4

// Pack writes the archive of a path, which may be relative to the instance's working directory.
func (p *Process) Pack(ctx context.Context, path string, to io.Writer) error {
	status, err := p.Await(ctx, func(s Status) bool { return s.Started })
	if err != nil {
		return err
	}
	if !status.Started {
		return refusal.New(refusal.NotFound, "the instance never started, so it has no files")
	}
	p.downloads.RLock()
	defer p.downloads.RUnlock()
	return p.runHelper(ctx, to, helpPack, path)
}

func (p *Process) runHelper(ctx context.Context, output io.Writer, task, path string) error {
	var complaint bytes.Buffer
	helper := exec.CommandContext(ctx, ownBinary())
	helper.Args, helper.Env, helper.Dir = []string{helperName, p.dir, task}, inheritedEnvironment(), "/"
	helper.SysProcAttr = &syscall.SysProcAttr{}
	p.Spec().Container.isolate(helper.SysProcAttr)
	// Not as an argument, which every account could read.
	helper.Stdin, helper.Stdout, helper.Stderr = bytes.NewBufferString(path), output, &complaint
	err := helper.Run()
	if err == nil || complaint.Len() == 0 {
		return err
	}
	return refusal.New(cmp.Or(helperClasses[helper.ProcessState.ExitCode()], refusal.Conflict), "%s", complaint.String())
}

// helperMain returns the exit status.
func helperMain(dir, task string) int {
	err := help(dir, task)
	if err == nil {
		return 0
	}
	fmt.Fprint(os.Stderr, oneLine(err))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return helperNotFound
	case errors.Is(err, fs.ErrPermission):
		return helperDenied
	default:
		return 1
	}
}

func help(dir, task string) error {
	var in intent
	var created started
	if err := errors.Join(readRecord(dir, intentFile, &in), readRecord(dir, startedFile, &created)); err != nil {
		return err
	}
	upload, noUpload := os.Open(filepath.Join(dir, uploadFile))
	account, err := in.Spec.account()
	if err != nil {
		return err
	}
	workdir := cmp.Or(created.Scratch, in.Spec.Workdir, in.Spec.SubmitDir)
	if in.Spec.Container != nil && task == helpPack {
		workdir = created.Workdir
		if err := in.Spec.Container.enterFiles(dir, account, created); err != nil {
			return err
		}
	}
	if err := account.become(); err != nil {
		return err
	}
	if task == helpTrim {
		if noUpload != nil {
			return noUpload
		}
		return archive.RemoveUnchanged(upload, workdir)
	}
	upload.Close()
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	path := string(text)
	if !filepath.IsAbs(path) {
		path = workdir + "/" + path
	}
	output := bufio.NewWriterSize(os.Stdout, maxFrameData)
	return cmp.Or(archive.PackDownload(output, path), output.Flush())
}

// become gives up root for good.
func (a account) become() error {
	if !a.other {
		return nil
	}
	if err := errors.Join(syscall.Setgroups(a.groups), syscall.Setgid(a.gid), syscall.Setuid(a.uid)); err != nil {
		return fmt.Errorf("becoming the account %q: %w", a.name, err)
	}
	return nil
}
