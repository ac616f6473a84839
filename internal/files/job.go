package files

import (
	"errors"
	"strconv"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

var jobShape = shape{
	name: "a job",
	fields: []string{
		"name", "count", "command", "hold", "env", "workdir", "submitDir", "resources", "labels",
		"affinities", "requiredPriority", "preferredPriority", "preferredAntiOtherLabels",
		"limits", "spread", "gang", "together", "tolerate", "strategy", "priority",
		"noWait", "scheduleTimeout", "matchTimeout", "timeLimit", "stopGrace", "restart", "replaceAfter",
	},
	mends: jobMends(),
}

const underResources = "it goes under resources, as in resources: {cpu: 2, memory: 4Gi}"

func jobMends() map[string]string {
	mends := map[string]string{
		"cpu": underResources, "memory": underResources, "gpu": underResources,
		"replicas": `did you mean "count"?`, "affinity": `did you mean "affinities"?`, "rules": `did you mean "affinities"?`,
		"cmd": `did you mean "command"?`, "args": "put the arguments in command, after the program",
		"environment": `did you mean "env"?`, "timeout": `did you mean "timeLimit" or "scheduleTimeout"?`,
		"nodes": "this looks like a cluster file, where a job file is needed",
		"jobs":  "write the jobs as a bare list, or as documents separated by ---",
	}
	for _, word := range affinity.Words() {
		mends[word] = "a rule is an item of affinities, as in affinities: [{" + word + ": ...}]"
	}
	return mends
}

// JobOptions adjusts what [File.Jobs] accepts.
type JobOptions struct {
	// CommandOptional accepts a job that neither runs nor holds, as a plan does.
	CommandOptional bool
}

// Jobs reads a job file. There is at least one job, and each is valid.
func (f *File) Jobs(options JobOptions) ([]job.Job, error) {
	if ext := f.extension(); ext == ".csv" || ext == ".tsv" || f.workbook != nil {
		return nil, f.fault(0, "a job file is YAML or JSON, not a table")
	}
	if f.IsKubernetes() {
		return nil, f.fault(0, "this is a Kubernetes file, whose pods Berth cannot run; plan and explain take it, with a dump of their cluster after --cluster")
	}
	documents, err := f.documents()
	if err != nil {
		return nil, err
	}
	var values []*value
	for _, document := range documents {
		if document.kind == listKind {
			values = append(values, document.items...)
		} else {
			values = append(values, document)
		}
	}
	if len(values) == 0 {
		return nil, f.fault(0, "the file has no job")
	}
	r := &reader{File: f}
	jobs := r.jobs(values, options)
	if r.err != nil {
		return nil, r.err
	}
	return jobs, nil
}

func (r *reader) jobs(values []*value, options JobOptions) []job.Job {
	var jobs []job.Job
	lines := map[string]int{}
	for _, v := range values {
		o := r.object(v, jobShape)
		j := o.job(options)
		if first, ok := lines[j.Name]; ok && j.Name != "" {
			r.fail(o.lineOf("name"), "the job %q is given twice, first on line %d; rename one", j.Name, first)
		}
		if r.err != nil {
			return nil
		}
		lines[j.Name] = o.lineOf("name")
		jobs = append(jobs, j)
	}
	return jobs
}

func (o object) job(options JobOptions) job.Job {
	j := job.Job{
		Name:      o.word("name"),
		Count:     orZero(parsed(o, "count", positive("to run none, leave the job out"))),
		Command:   o.command(),
		Hold:      o.flag("hold"),
		Env:       o.env(),
		Resources: o.resources(),
		Labels:    o.labels(),

		Affinities:               each(o, "affinities", (*reader).rule),
		RequiredPriority:         o.flag("requiredPriority"),
		PreferredPriority:        parsed(o, "preferredPriority", parseFlag),
		PreferredAntiOtherLabels: o.flag("preferredAntiOtherLabels"),

		Limits:   each(o, "limits", (*reader).limit),
		Spread:   each(o, "spread", (*reader).spread),
		Gang:     o.flag("gang"),
		Together: o.word("together"),
		Tolerate: o.words("tolerate"),
		Strategy: job.Strategy(strings.ToLower(o.word("strategy"))),
		Priority: o.whole("priority"),

		NoWait:          o.flag("noWait"),
		ScheduleTimeout: orZero(parsed(o, "scheduleTimeout", nonZero("leave it out to wait without limit, or set noWait"))),
		MatchTimeout:    orZero(parsed(o, "matchTimeout", nonZero("leave it out to wait without limit, or set noWait"))),
		TimeLimit:       orZero(parsed(o, "timeLimit", ParseDuration)),
		StopGrace:       orZero(parsed(o, "stopGrace", nonZero("write a short time such as 1ms"))),
		Restart:         job.Restart(strings.ToLower(o.word("restart"))),
		ReplaceAfter:    orZero(parsed(o, "replaceAfter", ParseReplaceAfter)),
	}
	j.Workdir, _ = o.verbatim("workdir")
	j.SubmitDir, _ = o.verbatim("submitDir")
	if j.Together == "true" || j.Together == "false" {
		o.fail(o.lineOf("together"), "together takes a scope such as rack or node; for all or none anywhere, set gang")
	}
	if err := j.Validate(); err != nil && (!options.CommandOptional || !errors.Is(err, job.ErrNoCommand)) {
		o.fail(o.lineOfFault(err), "%w", err)
	}
	return j
}

func each[T any](o object, key string, read func(*reader, *value) T) []T {
	var list []T
	for _, item := range o.list(key) {
		if o.err != nil {
			return nil
		}
		list = append(list, read(o.reader, item))
	}
	return list
}

// positive reads a count for which Go's zero means something else.
func positive(mend string) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := parseWhole(text)
		if err == nil && n < 1 {
			err = errors.New("it must be at least 1; " + mend)
		}
		return n, err
	}
}

func (o object) lineOfFault(err error) int {
	fault, ok := errors.AsType[*job.FieldError](err)
	if !ok {
		return o.line
	}
	key, digits, _ := strings.Cut(strings.TrimSuffix(fault.Field, "]"), "[")
	if index, err := strconv.Atoi(digits); err == nil {
		if v := o.get(key); v != nil && index < len(v.items) {
			return v.items[index].line
		}
	}
	return o.lineOf(key)
}

func (o object) command() []string {
	if v := o.get("command"); v != nil && v.kind != listKind {
		script, _ := o.verbatim("command")
		if strings.TrimSpace(script) == "" {
			o.fail(o.lineOf("command"), "command is empty; give one, or drop the line")
		}
		return []string{"sh", "-c", script}
	}
	return each(o, "command", func(r *reader, v *value) string { return r.item("command", v) })
}

func (o object) env() map[string]string {
	var env map[string]string
	for _, e := range o.pairs("env", "NAME: value") {
		if env == nil {
			env = map[string]string{}
		}
		env[e.key] = o.reader.text("env: "+e.key, e.value)
	}
	return env
}

func (o object) resources() job.Resources {
	var resources job.Resources
	for _, e := range o.pairs("resources", "cpu: 2, memory: 4Gi") {
		if e.key == "requests" || e.key == "limits" {
			o.fail(e.line, "resources has no %s; list the amounts straight under it, as in {cpu: 2, memory: 4Gi}", e.key)
		}
		o.checkSplit("resources", e)
		o.check(e.line, "resources", resources.Set(clean(e.key), o.reader.text("resources: "+e.key, e.value)))
	}
	return resources
}

// checkSplit catches {cpu: 1,5}, which YAML reads as cpu: 1 and a key 5.
func (r *reader) checkSplit(what string, e entry) {
	if e.value.kind == blankKind && e.key != "" && e.key[0] >= '0' && e.key[0] <= '9' {
		r.fail(e.line, "%s: %q stands alone; inside { } a comma ends a value, so write decimals with a point, and quote text that has a comma", what, e.key)
	}
}

// labels takes a list, a map, or a list with maps in it: YAML reads [app: db] so.
func (o object) labels() []string {
	var labels []string
	for _, item := range o.list("labels") {
		if item.kind != mapKind {
			label := clean(o.item("labels", item))
			if item == o.get("labels") && strings.Contains(label, ",") {
				o.fail(item.line, "labels: is %q one label or several? Put them in brackets, and quote one that has a comma", label)
			}
			labels = append(labels, label)
		}
		for _, e := range item.entries {
			values := []*value{e.value}
			if len(e.value.items) > 0 {
				values = e.value.items
			}
			for _, v := range values {
				label := clean(e.key)
				if text := clean(o.reader.text("labels: "+e.key, v)); text != "" {
					label += ":" + text
				}
				labels = append(labels, label)
			}
		}
	}
	return labels
}
