package jobfile

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/job"
)

// Options adjusts what [Read] accepts.
type Options struct {
	// CommandOptional accepts a job that neither runs nor holds, as a plan does.
	CommandOptional bool
	// ImageFollows says that the caller will name an image, so a job needs none for its mounts, nor a command.
	ImageFollows bool
}

// Read reads a job file. There is at least one job, and each is valid.
func Read(f *files.File, options Options) ([]job.Job, error) {
	if f.Extension() == ".csv" || f.Extension() == ".tsv" || f.Workbook != nil {
		return nil, f.Errorf(0, "a job file is YAML or JSON, not a table")
	}
	// Kustomize knows its file by name, so the file needs no kind.
	if slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, filepath.Base(f.Name)) {
		return nil, f.Errorf(0, "this is Kustomize's input, not a workload; build it first: kubectl kustomize %s | berth plan --cluster DUMP -f -", filepath.Dir(f.Name))
	}
	if f.IsKubernetes() {
		return nil, f.Errorf(0, "this is a Kubernetes file, whose pods Berth cannot run; plan and explain take it, with a dump of their cluster after --cluster")
	}
	documents, err := document.Parse(f)
	if err != nil {
		return nil, err
	}
	var values []*document.Value
	for _, root := range documents {
		if root.Kind == document.ListKind {
			values = append(values, root.Items...)
		} else {
			values = append(values, root)
		}
	}
	if len(values) == 0 {
		return nil, f.Errorf(0, "the file has no job")
	}
	r := &document.Reader{File: f}
	jobs := ReadList(r, values, options)
	return jobs, r.Err
}

// ReadList reads jobs whose names must differ. It returns nil after an error.
func ReadList(r *document.Reader, values []*document.Value, options Options) []job.Job {
	var jobs []job.Job
	lineOfName := map[string]int{}
	for _, v := range values {
		o := r.Object(v, Schema.Shape)
		j := ReadJob(o, options)
		if first, ok := lineOfName[j.Name]; ok && j.Name != "" {
			r.Failf(o.LineOf("name"), "the job %q is given twice, first on line %d; rename one", j.Name, first)
		}
		if r.Err != nil {
			return nil
		}
		lineOfName[j.Name] = o.LineOf("name")
		jobs = append(jobs, j)
	}
	return jobs
}

// ReadJob reads and validates the job whose fields are among those of o.
func ReadJob(o document.Object, options Options) job.Job {
	j := Schema.ReadFields(o)
	checked := j
	if options.ImageFollows && !j.Hold {
		checked.Image = &job.Image{Name: "follows", Mounts: cmp.Or(j.Image, &job.Image{}).Mounts}
	}
	err := checked.Validate()
	excused := options.CommandOptional && errors.Is(err, job.ErrNoCommand)
	if err != nil && !excused {
		o.Failf(lineOfError(o, err), "%w", err)
	}
	return j
}

// lineOfError finds the field that validation names, such as "limits[1]".
func lineOfError(o document.Object, err error) int {
	invalid, ok := errors.AsType[*job.FieldError](err)
	if !ok {
		return o.Line
	}
	key, digits, _ := strings.Cut(strings.TrimSuffix(invalid.Field, "]"), "[")
	index, err := strconv.Atoi(digits)
	list := o.Get(key)
	if err == nil && list != nil && index < len(list.Items) {
		return list.Items[index].Line
	}
	return o.LineOf(key)
}
