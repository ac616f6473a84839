package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/internal/kube"
	kubeplan "github.com/berth/berth/internal/kube/plan"
	"github.com/berth/berth/internal/kube/read"
	"github.com/berth/berth/job"
)

const rulesHelp = `A selector is tests joined by commas, all of which must hold:
  disk=ssd   zone in (a,b)   os!=windows   cpu.cores>=16   gpu.model   !spot
Repeating a rule flag adds a rule that is ORed with the first. With -f, a rule
flag takes the place of the file's rules of its kind.`

func (f *jobFlags) given(name string) []string {
	return f.all[slices.IndexFunc(f.all, func(flag *jobFlag) bool { return flag.name == name })].texts
}

func (f *jobFlags) anyGiven() bool {
	return len(f.files) > 0 || f.mutual || slices.ContainsFunc(f.all, func(flag *jobFlag) bool { return flag.texts != nil })
}

// readJobs makes valid jobs of the files, the flags and the command. If it is only
// a question, Kubernetes files are taken too, and go to f.manifests.
func (a *app) readJobs(f *jobFlags, command []string, options jobfile.Options) ([]job.Job, error) {
	if f.mutual && f.given("not-with") == nil {
		return nil, usagef("--mutual is for --not-with, which was not given; in a file, write mutual: true on the rule or limit")
	}
	fileOptions := jobfile.Options{CommandOptional: options.CommandOptional || len(command) > 0 || f.given("hold") != nil}
	paths, err := a.expand(f.files)
	if err != nil {
		return nil, err
	}
	var jobs []job.Job
	for _, path := range paths {
		more, err := readFile(a, path, func(file *files.File) ([]job.Job, error) {
			if !options.CommandOptional || !file.IsKubernetes() {
				return jobfile.Read(file, fileOptions)
			}
			objects, err := read.Objects(file, kube.Manifest)
			f.manifests = append(f.manifests, objects)
			return nil, err
		})
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, more...)
		if len(f.manifests) > 0 && len(jobs)+len(command) > 0 {
			return nil, usagef("%s: a Kubernetes file is planned with other such files, and not with Berth's jobs or a command; ask about each apart", path)
		}
	}
	if len(f.manifests) > 0 {
		return nil, f.completeManifests()
	}
	if len(f.files) == 0 {
		jobs = make([]job.Job, 1)
	}
	if len(jobs) > 1 && f.given("name") != nil {
		return nil, usagef("--name would give %d jobs one name; drop it, or give a file with one job", len(jobs))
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
		if err := f.complete(j, options); err != nil {
			return nil, err
		}
	}
	for _, word := range affinity.Words() {
		if texts := f.given(word); len(texts) > 1 {
			a.notef("repeated --%s rules are ORed, so any one of them counts; a comma says AND: --%[1]s %s", word, shellWord(strings.Join(texts, ", ")))
		}
	}
	return jobs, nil
}

// complete applies the flags, and blames a fault on the one that could have caused it.
func (f *jobFlags) complete(j *job.Job, options jobfile.Options) error {
	for _, flag := range f.all {
		if flag.texts == nil {
			continue
		}
		if err := flag.apply(j, flag.texts); err != nil {
			return usagef("--%s: %s", flag.name, strings.TrimPrefix(err.Error(), flag.name+": "))
		}
	}
	err := j.Validate()
	switch {
	case err == nil || options.CommandOptional && errors.Is(err, job.ErrNoCommand):
		return nil
	case errors.Is(err, job.ErrNoCommand):
		return usagef("there is nothing to run; write berth run [flags] -- COMMAND, or give -f FILE, or --hold to take only capacity and labels")
	}
	if fault, ok := errors.AsType[*job.FieldError](err); ok {
		field, _, _ := strings.Cut(fault.Field, "[")
		suspects := slices.DeleteFunc(slices.Clone(f.all), func(flag *jobFlag) bool { return flag.texts == nil || flag.field != field })
		if len(suspects) == 1 {
			return usagef("--%s: %w", suspects[0].name, fault.Err)
		}
	}
	return usagef("%w", err)
}

// completeManifests applies --count, the one flag that means the same to a Kubernetes workload.
func (f *jobFlags) completeManifests() error {
	workloads := kubeplan.Cluster{Manifests: f.manifests}.Workloads()
	if len(workloads) == 0 {
		return usagef("%s: there is no %s to place; give one of those, and a cluster's dump to --cluster", strings.Join(f.files, ", "), kube.WorkloadKinds)
	}
	var counted job.Job
	for _, flag := range f.all {
		switch {
		case flag.texts == nil:
		case flag.name != "count":
			return usagef("--%s does not apply to a Kubernetes file, and only --count does; change the file instead", flag.name)
		default:
			if err := f.complete(&counted, jobfile.Options{CommandOptional: true}); err != nil {
				return err
			}
		}
	}
	if counted.Count == 0 {
		return nil
	}
	scalable := slices.DeleteFunc(workloads, (*kube.Workload).IsDaemonSet)
	if len(scalable) == 0 {
		return usagef("--count does not apply to a DaemonSet, which has one pod for each of its nodes; drop it")
	}
	for _, w := range scalable {
		w.Scale(counted.Count)
	}
	return nil
}

// expand puts a directory's files in its place.
func (a *app) expand(given []string) (paths []string, _ error) {
	for _, path := range given {
		more, notes, err := files.Expand(path)
		a.noteFile(notes)
		if err != nil {
			return nil, usagef("%w", err)
		}
		paths = append(paths, more...)
	}
	return paths, nil
}

// noteFile warns at once, as an error may follow, and keeps the notes for an answer in JSON.
func (a *app) noteFile(notes []string) {
	a.warn(notes...)
	a.fileNotes = append(a.fileNotes, notes...)
}

// readFile reads a user's file, and passes on what reading it had to assume.
func readFile[T any](a *app, path string, read func(*files.File) (T, error)) (content T, err error) {
	var stdin io.Reader
	if path == "-" {
		if stdin, a.stdin = a.stdin, nil; stdin == nil {
			return content, usagef("standard input can be read only once; give a path in place of one -")
		}
	}
	file, err := files.Open(path, stdin)
	if err == nil {
		defer file.Close()
		progress := a.progress()
		file.Progress = progress.reading
		content, err = read(file)
		progress.wipe()
		a.noteFile(file.Notes)
	}
	if err != nil {
		return content, usagef("%w", err)
	}
	return content, nil
}
