package jobs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/jobflags"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/report"
)

// UploadCommand makes 'berth upload'.
func UploadCommand(sess *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:   "upload DIR",
		Short: "Upload a directory for a job that a program will submit",
		Long: `Upload what git does not ignore in DIR, and print its digest. Give that as a job's upload
within ten minutes, in an SDK or the API. 'berth run --upload DIR' does both steps.`,
		Args: cmdline.ArgsBetween(1, 1),
		RunE: sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			digest, err := jobflags.UploadDirectory(ctx, sess, c, args[0])
			if err == nil {
				sess.Stdout.Linef("%s", digest)
			}
			return err
		}),
	}
}

// CopyCommand makes 'berth cp'.
func CopyCommand(sess *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:   "cp JOB[/INDEX]:PATH LOCAL",
		Short: "Copy a job's files to this machine",
		Long: `Copy a file or a directory from an instance that runs or has ended. PATH may be relative
to its working directory. If LOCAL is a directory, the copy is put in it. If the job has
several instances and no INDEX is given, each one's goes into LOCAL/JOB-INDEX.
Only the job's owner and admins may, and 'berth events' shows it.

` + pick.JobHelp,
		Example: `  berth cp train:checkpoints/last.pt .
  berth cp sweep:metrics.json results`,
		Args: cmdline.ArgsBetween(2, 2),
		RunE: sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			return copyFiles(ctx, sess, c, args[0], args[1])
		}),
	}
}

func copyFiles(ctx context.Context, sess *session.Session, c *client.Client, source, local string) error {
	text, remote, _ := strings.Cut(source, ":")
	if remote == "" || local == "" {
		return session.Usagef("write berth cp JOB[/INDEX]:PATH LOCAL; to send files to a job, use berth run --upload")
	}
	target, err := pick.ParseTarget(text)
	if err != nil {
		return err
	}
	j, err := c.Job(ctx, client.Named(target.Job))
	if err != nil {
		return err
	}
	instances, err := lastRuns(ctx, c, j, target)
	if err != nil {
		return err
	}
	if len(instances) == 0 {
		return fmt.Errorf("%s has not started, so it has no files; see 'berth ps %s'", target, j.Name)
	}
	ctx, stop := session.Interruptible(ctx) // so that no half-written file is left
	defer stop()
	d := client.Download{Path: remote, Dir: local, Name: baseName(remote)}
	several := target.Index == nil && j.Count > 1
	if info, err := os.Stat(local); !several && !strings.HasSuffix(local, "/") && (err != nil || !info.IsDir()) {
		// A download takes the place of what is there, which must not be the likes of /dev/stdout.
		if entry, err := os.Lstat(local); local == "-" || err == nil && !entry.Mode().IsRegular() {
			return session.Usagef("%s is neither a plain file nor a directory; give one, or use 'berth exec %s -- cat PATH'", local, target)
		}
		d.Dir, d.Name = filepath.Dir(local), filepath.Base(local)
	}
	return downloadAll(ctx, sess, c, instances, []client.Download{d}, several)
}

// baseName is "." for a path that does not end in a name, whose contents are then copied.
func baseName(remote string) string {
	name := path.Base(path.Clean(remote))
	if name == "/" || name == ".." {
		return "."
	}
	return name
}

// lastRuns gives, for each index, the latest instance that has started.
func lastRuns(ctx context.Context, c *client.Client, j report.Job, target pick.Target) ([]report.Instance, error) {
	latest := map[int]report.Instance{}
	for instance, err := range c.Instances(ctx, client.InstanceQuery{Job: client.ByID(j.ID)}) {
		if err != nil {
			return nil, err
		}
		if target.Has(instance.Index) && (!instance.Started.IsZero() || instance.State == report.Placed) {
			latest[instance.Index] = instance
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b report.Instance) int { return a.Index - b.Index }), nil
}

// downloadResults is run's --download. began is when the uploads were read. It prints what goes
// wrong itself, as a job's own failure comes first in run's status.
func downloadResults(ctx context.Context, sess *session.Session, c *client.Client, answers []report.Submission, paths []string, began time.Time) (failure error) {
	ctx, stop := session.Interruptible(ctx)
	defer stop()
	for _, answer := range answers {
		err := downloadJob(ctx, sess, c, answer.Job.ID, paths, began, len(answers) > 1)
		if _, told := errors.AsType[session.Exit](err); err != nil && !told {
			sess.Notef("cannot download: %s; see 'berth cp --help'", err)
		}
		if ctx.Err() != nil {
			return session.Exit{Status: statusInterrupted}
		}
		if err != nil {
			failure = session.Exit{Status: statusBerthFailed}
		}
	}
	return failure
}

func downloadJob(ctx context.Context, sess *session.Session, c *client.Client, id string, paths []string, began time.Time, apart bool) error {
	j, err := c.Job(ctx, client.ByID(id))
	if err != nil {
		return err
	}
	if !j.State.Final() {
		return fmt.Errorf("%s has not ended", j.Name)
	}
	instances, err := lastRuns(ctx, c, j, pick.Target{})
	if err != nil {
		return err
	}
	downloads := make([]client.Download, len(paths))
	for i, remote := range paths {
		downloads[i] = client.Download{Path: remote, Dir: ".", Name: path.Clean(remote)}
		if !filepath.IsLocal(remote) {
			downloads[i].Name = baseName(remote)
		}
		// The job's copy of a file must not undo an edit that was made here while it ran.
		if j.Spec.Upload != "" {
			downloads[i].KeepAfter = began
		}
	}
	err = downloadAll(ctx, sess, c, instances, downloads, apart || j.Count > 1)
	if j.Forgotten > 0 && len(instances) < j.Count {
		return fmt.Errorf("%d instances of %s have aged out of the history", j.Forgotten, j.Name)
	}
	return err
}

// downloadAll goes on past a failure, and reports each. With apart, each instance gets a folder.
func downloadAll(ctx context.Context, sess *session.Session, c *client.Client, instances []report.Instance, downloads []client.Download, apart bool) error {
	const atOnce = 8
	var mu sync.Mutex
	var received int64
	var failure error
	bar := sess.Stderr.NewProgress()
	defer bar.Wipe()
	progress := func(bytes int) {
		mu.Lock()
		defer mu.Unlock()
		received += int64(bytes)
		bar.Count("downloading", received)
	}
	tell := func(name string, notes []string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			notes, failure = append(notes, err.Error()), session.Exit{Status: session.StatusFailed}
		}
		for _, note := range notes {
			bar.Wipe()
			sess.Notef("%s: %s", name, note)
		}
	}
	var all errgroup.Group
	all.SetLimit(atOnce)
	for _, instance := range instances {
		all.Go(func() error {
			for _, d := range downloads {
				if apart {
					d.Dir = filepath.Join(d.Dir, fmt.Sprintf("%s-%d", instance.Job, instance.Index))
				}
				d.Progress = progress
				notes, err := c.Download(ctx, instance.ID, d)
				if errors.Is(err, client.ErrUnreachable) { // the agent or the leader may just have restarted
					notes, err = c.Download(ctx, instance.ID, d)
				}
				if ctx.Err() != nil {
					return session.Exit{Status: statusInterrupted}
				}
				tell(show.Instance(instance.Job, instance.Index)+":"+d.Path, notes, err)
			}
			return nil
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	return failure
}
