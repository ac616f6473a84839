package jobfile

import (
	"errors"
	"strings"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/job"
)

const noZeroTimeout = "leave it out to wait without limit, or set noWait"

// Schema has every field of a job.
var Schema = document.NewSchema("a job", jobHints(),
	document.Bind("name", document.Word, func(j *job.Job) *string { return &j.Name }),
	document.Bind("count", positive("to run none, leave the job out"), func(j *job.Job) *int { return &j.Count }),
	document.Bind("indexes", indexes, func(j *job.Job) *string { return &j.Indexes }),
	document.Bind("maxRunning", positive("for no limit, leave it out"), func(j *job.Job) *int { return &j.MaxRunning }),
	document.Bind("retries", document.Int, func(j *job.Job) *int { return &j.Retries }),
	document.Bind("after", document.Words, func(j *job.Job) *[]string { return &j.After }),
	document.Bind("afterAny", document.Words, func(j *job.Job) *[]string { return &j.AfterAny }),

	document.Bind("command", command, func(j *job.Job) *[]string { return &j.Command }),
	bindImage("image", document.Word, func(i *job.Image) *string { return &i.Name }),
	bindImage("mounts", mounts, func(i *job.Image) *[]string { return &i.Mounts }),
	bindImage("imageDigest", document.Word, func(i *job.Image) *string { return &i.Digest }),
	bindImage("imagePlatforms", document.Words, func(i *job.Image) *[]string { return &i.Platforms }),
	document.Bind("hold", document.Bool, func(j *job.Job) *bool { return &j.Hold }),
	document.Bind("env", document.TextMap("NAME: value"), func(j *job.Job) *map[string]string { return &j.Env }),
	document.Bind("workdir", document.Text, func(j *job.Job) *string { return &j.Workdir }),
	document.Bind("submitDir", document.Text, func(j *job.Job) *string { return &j.SubmitDir }),
	document.Bind("upload", document.Text, func(j *job.Job) *string { return &j.Upload }),
	document.Bind("stdin", document.Bool, func(j *job.Job) *bool { return &j.Stdin }),
	document.Bind("tty", document.Bool, func(j *job.Job) *bool { return &j.TTY }),

	document.Bind("resources", Resources, func(j *job.Job) *job.Resources { return &j.Resources }),
	document.Bind("labels", labels, func(j *job.Job) *[]string { return &j.Labels }),
	document.Bind("ports", ports, func(j *job.Job) *map[string]int { return &j.Ports }),

	document.Bind("affinities", Rules, func(j *job.Job) *[]affinity.Rule { return &j.Affinities }),
	document.Bind("requiredPriority", document.Bool, func(j *job.Job) *bool { return &j.RequiredPriority }),
	document.Bind("preferredPriority", document.OptionalBool, func(j *job.Job) **bool { return &j.PreferredPriority }),
	document.Bind("preferredAntiOtherLabels", document.Bool, func(j *job.Job) *bool { return &j.PreferredAntiOtherLabels }),

	document.Bind("limits", limits, func(j *job.Job) *[]job.Limit { return &j.Limits }),
	document.Bind("spread", spreads, func(j *job.Job) *[]job.Spread { return &j.Spread }),
	document.Bind("pack", document.Words, func(j *job.Job) *[]string { return &j.Pack }),
	document.Bind("gang", document.Bool, func(j *job.Job) *bool { return &j.Gang }),
	document.Bind("together", together, func(j *job.Job) *string { return &j.Together }),
	document.Bind("group", document.Word, func(j *job.Job) *string { return &j.Group }),
	document.Bind("tolerate", document.Words, func(j *job.Job) *[]string { return &j.Tolerate }),
	document.Bind("strategy", document.Keyword[job.Strategy](strings.ToLower), func(j *job.Job) *job.Strategy { return &j.Strategy }),
	document.Bind("priority", document.Int, func(j *job.Job) *int { return &j.Priority }),

	document.Bind("preemptible", document.Bool, func(j *job.Job) *bool { return &j.Preemptible }),
	document.Bind("noWait", document.Bool, func(j *job.Job) *bool { return &j.NoWait }),
	document.Bind("scheduleTimeout", nonZeroDuration(noZeroTimeout), func(j *job.Job) *time.Duration { return &j.ScheduleTimeout }),
	document.Bind("matchTimeout", nonZeroDuration(noZeroTimeout), func(j *job.Job) *time.Duration { return &j.MatchTimeout }),
	document.Bind("timeLimit", Duration, func(j *job.Job) *time.Duration { return &j.TimeLimit }),
	document.Bind("stopGrace", nonZeroDuration("write a short time such as 1ms"), func(j *job.Job) *time.Duration { return &j.StopGrace }),
	document.Bind("restart", document.Keyword[job.Restart](strings.ToLower), func(j *job.Job) *job.Restart { return &j.Restart }),
	document.Bind("replaceAfter", replaceAfter, func(j *job.Job) *time.Duration { return &j.ReplaceAfter }),

	document.Bind("ready", ready, func(j *job.Job) *string { return &j.Ready }),
	document.Bind("readyTimeout", nonZeroDuration("leave it out for the default"), func(j *job.Job) *time.Duration { return &j.ReadyTimeout }),
	document.Bind("parallel", positive("to replace one at a time, leave it out"), func(j *job.Job) *int { return &j.Parallel }),
)

func jobHints() map[string]string {
	hints := map[string]string{
		"cpu":         UnderResources,
		"memory":      UnderResources,
		"gpu":         UnderResources,
		"replicas":    `did you mean "count"?`,
		"affinity":    `did you mean "affinities"?`,
		"rules":       `did you mean "affinities"?`,
		"cmd":         `did you mean "command"?`,
		"volumes":     `did you mean "mounts"?`,
		"args":        "put the arguments in command, after the program",
		"environment": `did you mean "env"?`,
		"timeout":     `did you mean "timeLimit" or "scheduleTimeout"?`,
		"nodes":       "this looks like a cluster file, where a job file is needed",
		"jobs":        "write the jobs as a bare list, or as documents separated by ---",
	}
	for _, word := range []string{"readinessProbe", "readiness", "probe", "healthcheck", "check"} {
		hints[word] = "write it as ready: http:PORT/PATH, tcp:PORT or exec:COMMAND"
	}
	for _, word := range affinity.Words() {
		hints[word] = "a rule is an item of affinities, as in affinities: [{" + word + ": ...}]"
	}
	return hints
}

var (
	command  = document.Codec[[]string]{Read: readCommand, Write: document.Words.Write}
	indexes  = document.Codec[string]{Read: readIndexes, Write: document.Text.Write}
	labels   = document.Codec[[]string]{Read: readLabels, Write: document.Words.Write}
	together = document.Codec[string]{Read: readTogether, Write: document.Word.Write}
)

// positive is a count for which Go's zero means the default, which is not what someone who writes 0 wants.
func positive(advice string) document.Codec[int] {
	parse := func(text string) (int, error) {
		n, err := document.ParseInt[int](text)
		if err == nil && n < 1 {
			err = errors.New("it must be at least 1; " + advice)
		}
		return n, err
	}
	return document.Parsed(parse, document.NewInt)
}

// readCommand takes a list as it stands, and gives a string to the shell.
func readCommand(o document.Object, key string) []string {
	v := o.Get(key)
	if v == nil || v.Kind == document.ListKind {
		return document.ReadList(o, key, func(r *document.Reader, item *document.Value) string { return r.Item(key, item) })
	}
	script := document.Text.Read(o, key)
	if strings.TrimSpace(script) == "" {
		o.Failf(o.LineOf(key), "command is empty; give one, or drop the line")
	}
	return []string{"sh", "-c", script}
}

// readIndexes takes 3,7,10-20 with or without brackets.
func readIndexes(o document.Object, key string) string {
	items := document.ReadList(o, key, func(r *document.Reader, item *document.Value) string { return r.Item(key, item) })
	text := strings.Join(items, ",")
	if text == "" && o.Get(key) != nil {
		o.Failf(o.LineOf(key), "indexes is empty; give some, as in 3,7,10-20, or drop the line")
	}
	return text
}

// readLabels takes a list, a map, or a list with maps in it, which is how YAML reads [app: db].
func readLabels(o document.Object, key string) []string {
	var labels []string
	for _, item := range o.List(key) {
		if item.Kind == document.MapKind {
			for _, e := range item.Entries {
				labels = append(labels, labelsOfEntry(o.Reader, e)...)
			}
			continue
		}
		label := files.Normalize(o.Item(key, item))
		withoutBrackets := item == o.Get(key)
		if withoutBrackets && strings.Contains(label, ",") {
			o.Failf(item.Line, "labels: is %q one label or several? Put them in brackets, and quote one that has a comma", label)
		}
		labels = append(labels, label)
	}
	return labels
}

// labelsOfEntry gives one label for each of a key's values.
func labelsOfEntry(r *document.Reader, e document.Entry) []string {
	values := e.Value.Items
	if len(values) == 0 {
		values = []*document.Value{e.Value}
	}
	var labels []string
	for _, v := range values {
		label := files.Normalize(e.Key)
		value := files.Normalize(r.Scalar("labels: "+e.Key, v))
		if value != "" {
			label += ":" + value
		}
		labels = append(labels, label)
	}
	return labels
}

func readTogether(o document.Object, key string) string {
	scope := document.Word.Read(o, key)
	if scope == "true" || scope == "false" {
		o.Failf(o.LineOf(key), "together takes a scope such as rack or node; for all or none anywhere, set gang")
	}
	return scope
}
