package ask

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/jobflags"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

// ExplainCommand makes 'berth explain'.
func ExplainCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [JOB[/INDEX]] [flags]",
		Short: "Say why a job waits, or why it got its node",
		Long: `Show where a job's next instance can run, why the other nodes are ruled out, and what
change would let it run. Name a submitted job, or describe a new one with the flags
and files of 'berth run'. If a file has several jobs, also name the one to explain.

` + jobflags.RulesHelp,
		Example: `  berth explain db
  berth explain db --node n7
  berth explain --gpu 8 --on gpu.model=H100 --cluster fleet.yaml
  berth explain shop/web --cluster kubectl-dump.json`,
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	var question client.Question
	cmd.Flags().BoolVar(&question.All, "all", false, "list every node, not only a representative few")
	cmd.Flags().StringSliceVar(&question.Nodes, "node", nil, "list only these `NODES`, with every condition that they fail")
	q := addQuestionFlags(cmd)
	flags := jobflags.Add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		names, command := cmdline.SplitAtDash(cmd, args)
		if err := pickSubject(sess, &question, names, command, flags, q.cluster != ""); err != nil {
			return err
		}
		question.WhatIf, err = q.whatIf()
		if err != nil {
			return err
		}
		adviser, err := openSource(sess, cmd, q, flags.Manifests)
		if err != nil {
			return err
		}
		defer adviser.Close()
		x, err := adviser.Explain(cmd.Context(), question)
		if err != nil {
			return err
		}
		if q.format.IsJSON() {
			x.Notes = append(x.Notes, sess.FileNotes...)
			return sess.Stdout.JSON(x)
		}
		show.Explanation(sess, x, question.All || len(question.Nodes) > 0)
		return nil
	}
	return cmd
}

// pickSubject fills in which job the question is about: a submitted one, or one that flags and files
// describe.
func pickSubject(sess *session.Session, question *client.Question, names, command []string, flags *jobflags.Flags, isFile bool) error {
	described := flags.AnyGiven() || len(command) > 0
	switch {
	case len(names) > 1:
		return session.Usagef("%q is one argument too many; explain takes one job", names[1])
	case len(names) == 1 && !described:
		t, err := pick.ParseTarget(names[0])
		if err != nil && isFile && strings.Index(names[0], "/") > 0 {
			t, err = pick.Target{Job: names[0]}, nil // it may be a pod's NAMESPACE/NAME
		}
		question.Name, question.Index = t.Job, t.Index
		return err
	case len(names) == 1 && len(flags.Files) == 0:
		return session.Usagef("%s is a submitted job, and the flags describe another; drop one or the other", names[0])
	case !described && isFile:
		sess.Notef("no job was named, so this explains a job with no requests or rules")
	case !described:
		sess.Notef("no job was named, so this explains a job with no requests or rules; 'berth ps' lists the jobs")
	}
	jobs, err := jobflags.Read(sess, flags, command, jobfile.Options{CommandOptional: true})
	if err != nil || flags.Manifests != nil {
		question.Name = strings.Join(names, "")
		return err
	}
	at := 0
	if len(names) == 1 {
		at = slices.IndexFunc(jobs, func(j job.Job) bool { return j.Name == names[0] })
	}
	if at < 0 || len(names) == 0 && len(jobs) > 1 {
		var known []string
		for _, j := range jobs {
			known = append(known, cmp.Or(j.Name, "(unnamed)"))
		}
		return session.Usagef("explain takes one of the file's jobs; name one of these: %.300s", strings.Join(known, ", "))
	}
	question.Job = &jobs[at]
	return nil
}
