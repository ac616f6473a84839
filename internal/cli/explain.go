package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [JOB[/INDEX]] [flags]",
		Short: "Say why a job waits, or why it got its node",
		Long: `Say where a job's next instance can go, why not elsewhere, and what would help.
Name a submitted job, or describe one with the flags and files of run. With a file
of several jobs, name the one that you mean.

` + rulesHelp,
		Example: `  berth explain db
  berth explain db --node n7
  berth explain --gpu 8 --on gpu.model=H100 --cluster fleet.yaml
  berth explain shop/web --cluster kubectl-dump.json`,
		ValidArgsFunction: a.completeJobs,
	}
	var question client.Question
	cmd.Flags().BoolVar(&question.All, "all", false, "list every node, not only the most telling")
	cmd.Flags().StringSliceVar(&question.Nodes, "node", nil, "list only these `NODES`, with every condition that they fail")
	q, flags := addQuestionFlags(cmd), addJobFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		names, command := splitAtDash(cmd, args)
		if err := a.pickSubject(&question, names, command, flags, q.cluster != ""); err != nil {
			return err
		}
		if question.WhatIf, err = q.whatIf(); err != nil {
			return err
		}
		adviser, err := a.adviser(cmd, q, flags.manifests)
		if err != nil {
			return err
		}
		defer adviser.Close()
		x, err := adviser.Explain(cmd.Context(), question)
		if err != nil {
			return err
		}
		if q.format.json() {
			x.Notes = append(x.Notes, a.fileNotes...)
			return a.stdout.json(x)
		}
		a.printExplanation(x, question.All || len(question.Nodes) > 0)
		return nil
	}
	return cmd
}

// pickSubject settles which job a question is about.
func (a *app) pickSubject(question *client.Question, names, command []string, flags *jobFlags, isFile bool) error {
	described := flags.anyGiven() || len(command) > 0
	switch {
	case len(names) > 1:
		return usagef("%q is an argument too many; explain takes one job", names[1])
	case len(names) == 1 && !described:
		t, err := parseTarget(names[0])
		if err != nil && isFile && strings.Index(names[0], "/") > 0 {
			t, err = target{job: names[0]}, nil // it may be a pod's NAMESPACE/NAME
		}
		question.Name, question.Index = t.job, t.index
		return err
	case len(names) == 1 && len(flags.files) == 0:
		return usagef("%s is a submitted job, and the flags describe another; drop one or the other", names[0])
	case !described && isFile:
		a.notef("no job was named, so this is about one that asks for nothing")
	case !described:
		a.notef("no job was named, so this is about one that asks for nothing; 'berth ps' lists the jobs")
	}
	jobs, err := a.readJobs(flags, command, jobfile.Options{CommandOptional: true})
	if err != nil || flags.manifests != nil {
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
		return usagef("explain takes one of the file's jobs; name one of these: %.300s", strings.Join(known, ", "))
	}
	question.Job = &jobs[at]
	return nil
}
