package jobflags

import (
	"errors"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/internal/kube"
	kubeplan "github.com/berth/berth/internal/kube/plan"
	"github.com/berth/berth/internal/kube/read"
	"github.com/berth/berth/job"
)

// RulesHelp is the part of a command's help that explains selectors and scopes.
const RulesHelp = `A SELECTOR is a list of tests joined by commas, all of which must hold:
  disk=ssd   zone in (a,b)   os!=windows   cpu.cores>=16   gpu.model   !spot
A name alone tests that the attribute or label exists, and !name that it does not.
Repeat a rule flag to give alternatives: --on a --on b means a OR b. With -f, a rule
flag replaces the file's rules of the same kind.

A SCOPE is node, or an attribute such as rack or zone. The nodes that have the same
value of it form a domain.`

func (f *Flags) given(name string) []string {
	return f.all[slices.IndexFunc(f.all, func(flag *flagValue) bool { return flag.name == name })].texts
}

// AnyGiven reports whether the command line has any job flag or file.
func (f *Flags) AnyGiven() bool {
	return len(f.Files) > 0 || f.mutual || slices.ContainsFunc(f.all, func(flag *flagValue) bool { return flag.texts != nil })
}

// Read makes valid jobs from the files, the flags and the command. Where the command is optional, as
// for plan and explain, Kubernetes files are accepted too, and go to f.Manifests.
func Read(sess *session.Session, f *Flags, command []string, options jobfile.Options) ([]job.Job, error) {
	if f.mutual && f.given("not-with") == nil {
		return nil, session.Usagef("--mutual is for --not-with, which was not given; in a file, write mutual: true on the rule or limit")
	}
	fileOptions := jobfile.Options{CommandOptional: options.CommandOptional || len(command) > 0 || f.given("hold") != nil}
	fileOptions.ImageFollows = f.given("image") != nil
	paths, err := expand(sess, f.Files)
	if err != nil {
		return nil, err
	}
	var jobs []job.Job
	for _, path := range paths {
		more, err := session.ReadFile(sess, path, func(file *files.File) ([]job.Job, error) {
			if !options.CommandOptional || !file.IsKubernetes() {
				return jobfile.Read(file, fileOptions)
			}
			objects, err := read.Objects(file, kube.Manifest)
			f.Manifests = append(f.Manifests, objects)
			return nil, err
		})
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, more...)
		if len(f.Manifests) > 0 && len(jobs)+len(command) > 0 {
			return nil, session.Usagef("%s: Kubernetes files cannot be mixed with Berth's jobs or a command; ask about them separately", path)
		}
	}
	if len(f.Manifests) > 0 {
		return nil, f.applyToManifests()
	}
	if len(f.Files) == 0 {
		jobs = make([]job.Job, 1)
	}
	if len(jobs) > 1 && f.given("name") != nil {
		return nil, session.Usagef("--name would give %d jobs one name; drop it, or give a file with one job", len(jobs))
	}
	here, _ := os.Getwd() // without one, the job starts in a scratch directory
	for i := range jobs {
		j := &jobs[i]
		if len(command) > 0 {
			j.Command = command
		}
		if j.SubmitDir == "" && utf8.ValidString(here) {
			j.SubmitDir = here
		}
		if err := f.applyTo(j, options); err != nil {
			return nil, err
		}
	}
	for _, word := range affinity.Words() {
		texts := f.given(word)
		if len(texts) > 1 {
			sess.Notef("repeated --%s rules are ORed, so any one of them counts; a comma says AND: --%[1]s %s", word, terminal.ShellWord(strings.Join(texts, ", ")))
		}
	}
	return jobs, nil
}

// applyTo applies the flags, and blames a fault on the one that could have caused it.
func (f *Flags) applyTo(j *job.Job, options jobfile.Options) error {
	for _, flag := range f.all {
		if flag.texts == nil {
			continue
		}
		if err := flag.apply(j, flag.texts); err != nil {
			// Some parsers begin their error with the same name, which need not be printed twice.
			return session.Usagef("--%s: %s", flag.name, strings.TrimPrefix(err.Error(), flag.name+": "))
		}
	}
	err := j.Validate()
	switch {
	case err == nil || options.CommandOptional && errors.Is(err, job.ErrNoCommand):
		return nil
	case errors.Is(err, job.ErrNoCommand):
		return session.Usagef("there is nothing to run; write berth run [flags] -- COMMAND, or give -f FILE or --image NAME, or --hold to take only capacity and labels")
	}
	if fault, ok := errors.AsType[*job.FieldError](err); ok {
		field, _, _ := strings.Cut(fault.Field, "[")
		suspects := slices.DeleteFunc(slices.Clone(f.all), func(flag *flagValue) bool { return flag.texts == nil || flag.field != field })
		if len(suspects) == 1 {
			return session.Usagef("--%s: %w", suspects[0].name, fault.Err)
		}
	}
	return session.Usagef("%w", err)
}

// applyToManifests applies --count, the one flag that means the same to a Kubernetes workload.
func (f *Flags) applyToManifests() error {
	workloads := kubeplan.Cluster{Manifests: f.Manifests}.Workloads()
	if len(workloads) == 0 {
		return session.Usagef("%s: there is no %s to place; give one of those, and a cluster's dump to --cluster", strings.Join(f.Files, ", "), kube.WorkloadKinds)
	}
	var counted job.Job
	for _, flag := range f.all {
		switch {
		case flag.texts == nil:
		case flag.name != "count":
			return session.Usagef("--%s does not apply to a Kubernetes file, and only --count does; change the file instead", flag.name)
		default:
			if err := f.applyTo(&counted, jobfile.Options{CommandOptional: true}); err != nil {
				return err
			}
		}
	}
	if counted.Count == 0 {
		return nil
	}
	scalable := slices.DeleteFunc(workloads, (*kube.Workload).IsDaemonSet)
	if len(scalable) == 0 {
		return session.Usagef("--count does not apply to a DaemonSet, which has one pod for each of its nodes; drop it")
	}
	for _, w := range scalable {
		w.Scale(counted.Count)
	}
	return nil
}

// expand puts a directory's files in its place.
func expand(sess *session.Session, given []string) (paths []string, _ error) {
	for _, path := range given {
		more, notes, err := files.Expand(path)
		sess.NoteFile(notes)
		if err != nil {
			return nil, session.Usagef("%w", err)
		}
		paths = append(paths, more...)
	}
	return paths, nil
}
