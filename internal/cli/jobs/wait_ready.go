package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/report"
)

const (
	// lastLines and lastBytes bound what is shown of a failed instance's output.
	lastLines = 20
	lastBytes = 16 << 10
	// asideTime bounds a call that only adds to an answer, so that a node that is down cannot hold the answer up.
	asideTime = 10 * time.Second
)

// waitReady waits for a job's newest version. If that will not be ready, it says why, and the result is an exit status.
func waitReady(ctx context.Context, sess *session.Session, c *client.Client, j report.Job) (_ report.Job, result, err error) {
	ref, name := client.ByID(j.ID), j.Name // a wait that times out early has no job to return
	noting, stopNoting := context.WithCancel(ctx)
	var notes sync.WaitGroup
	notes.Go(func() { noteObstacles(noting, sess, c, ref) })
	j, err = c.WaitReady(ctx, ref)
	stopNoting()
	notes.Wait()

	aside, cancel := context.WithTimeout(context.WithoutCancel(ctx), asideTime)
	defer cancel()
	if failed, ok := errors.AsType[*client.NotReadyError](err); ok {
		sess.Notef("%s did not become ready: %s", j.Name, failed.Reason)
		printLastLines(aside, sess, c, j.Name, instanceAtFault(aside, c, failed))
		return j, session.Exit{Status: session.StatusFailed}, nil
	}
	if _, ok := errors.AsType[*client.UnschedulableError](err); ok {
		noteEnd(sess, j)
		return j, session.Exit{Status: session.StatusFailed}, nil
	}
	if errors.Is(err, client.ErrTimeout) {
		why := cmp.Or(obstacle(aside, c, ref), "'berth ps "+name+"' shows how far it has got")
		err = fmt.Errorf("the time ran out before %s was ready; %s", name, why)
	}
	return j, nil, err
}

// noteObstacles says what keeps a job from being ready, whenever that changes. It looks ever less often.
func noteObstacles(ctx context.Context, sess *session.Session, c *client.Client, ref client.Ref) {
	last := ""
	for pause := time.Second; ; pause = min(2*pause, quietPeriod) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		text := obstacle(ctx, c, ref)
		if text != "" && text != last {
			sess.Notef("%s", text)
			last = text
		}
	}
}

// obstacle is empty if the job is only taking its time. A failed call is not reported here, as the wait meets it too.
func obstacle(ctx context.Context, c *client.Client, ref client.Ref) string {
	j, err := c.Job(ctx, ref)
	if err != nil {
		return ""
	}
	if isHeldUp(j) {
		return j.Name + ": " + j.Reason
	}
	for in, err := range c.Instances(ctx, client.InstanceQuery{Job: ref, LiveOnly: true}) {
		if err == nil && !in.Ready && !in.Stopping && in.Reason != "" {
			return show.Instance(j.Name, in.Index) + ": " + in.Reason
		}
	}
	return ""
}

// instanceAtFault is the one that the server names or, for a job that has failed, its latest that did. It may be "".
func instanceAtFault(ctx context.Context, c *client.Client, failed *client.NotReadyError) (id string) {
	if failed.Job.State != report.Failed {
		return failed.FailedInstance
	}
	q := client.InstanceQuery{Job: client.ByID(failed.Job.ID), Filter: client.Filter{States: []report.State{report.Failed}}}
	for in, err := range c.Instances(ctx, q) {
		if err == nil {
			id = in.ID
		}
	}
	return id
}

// printLastLines puts the end of an instance's output on standard error, or says why it cannot.
func printLastLines(ctx context.Context, sess *session.Session, c *client.Client, name, instance string) {
	if instance == "" {
		return
	}
	var text []byte
	var last client.Output
	for piece, err := range c.Logs(ctx, client.LogQuery{Instance: instance, Tail: new(lastLines)}) {
		if err != nil {
			piece.Problem = err.Error()
		}
		if piece.Problem != "" {
			sess.Notef("the failed instance's output cannot be shown: %s", piece.Problem)
			break
		}
		last = piece
		text = append(text, piece.Data...)
		text = text[max(0, len(text)-lastBytes):]
	}
	if len(text) == 0 {
		return
	}
	sess.Notef("the last lines of %s on %s:", show.Instance(name, last.Index), last.Node)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		sess.Stderr.Linef("  %s", strings.ReplaceAll(line, "\t", "    "))
	}
}
