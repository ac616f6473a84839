package files

import (
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// WriteClusterYAML writes a cluster file that [File.Cluster] reads back as s.
func WriteClusterYAML(w io.Writer, s fleet.Snapshot) error {
	return emit(w, clusterValue(s), yamlSyntax)
}

// WriteClusterJSON is [WriteClusterYAML] in JSON.
func WriteClusterJSON(w io.Writer, s fleet.Snapshot) error {
	return emit(w, clusterValue(s), jsonSyntax)
}

// The constructors of values give nil for a default, and with leaves nil out.

func newMap() *value             { return &value{kind: mapKind} }
func newText(text string) *value { return &value{text: text} }
func newBare(text string) *value { return &value{kind: bareKind, text: text} }

func (v *value) with(key string, item *value) *value {
	if item != nil {
		v.entries = append(v.entries, entry{key: key, value: item})
	}
	return v
}

func textValue[T ~string](text T) *value {
	if text == "" {
		return nil
	}
	return newText(string(text))
}

func flagValue(flag bool) *value {
	if !flag {
		return nil
	}
	return newBare("true")
}

func wholeValue[T int | int64](n T) *value {
	if n == 0 {
		return nil
	}
	return newBare(strconv.FormatInt(int64(n), 10))
}

func optionalValue(n *int) *value {
	if n == nil {
		return nil
	}
	return newBare(strconv.Itoa(*n))
}

func durationValue(d time.Duration) *value {
	if d == 0 {
		return nil
	}
	return newText(FormatDuration(d))
}

func listValue[T any](items []T, convert func(T) *value) *value {
	if len(items) == 0 {
		return nil
	}
	return fullList(items, convert)
}

func fullList[T any](items []T, convert func(T) *value) *value {
	v := &value{kind: listKind, items: make([]*value, len(items))}
	for i, item := range items {
		v.items[i] = convert(item)
	}
	return v
}

func mapValue[T any](items map[string]T, convert func(T) *value) *value {
	if len(items) == 0 {
		return nil
	}
	v := newMap()
	for _, key := range slices.Sorted(maps.Keys(items)) {
		v.with(key, convert(items[key]))
	}
	return v
}

func (v *value) withJob(j *job.Job) *value {
	v.with("name", textValue(j.Name)).
		with("count", wholeValue(j.Count)).
		with("command", listValue(j.Command, newText)).
		with("hold", flagValue(j.Hold)).
		with("env", mapValue(j.Env, newText)).
		with("workdir", textValue(j.Workdir)).
		with("submitDir", textValue(j.SubmitDir)).
		with("resources", resourcesValue(j.Resources)).
		with("labels", listValue(j.Labels, newText)).
		with("affinities", listValue(j.Affinities, ruleValue)).
		with("requiredPriority", flagValue(j.RequiredPriority))
	if j.PreferredPriority != nil {
		v.with("preferredPriority", newBare(strconv.FormatBool(*j.PreferredPriority)))
	}
	return v.with("preferredAntiOtherLabels", flagValue(j.PreferredAntiOtherLabels)).
		with("limits", listValue(j.Limits, limitValue)).
		with("spread", listValue(j.Spread, spreadValue)).
		with("gang", flagValue(j.Gang)).
		with("together", textValue(j.Together)).
		with("tolerate", listValue(j.Tolerate, newText)).
		with("strategy", textValue(j.Strategy)).
		with("priority", wholeValue(j.Priority)).
		with("noWait", flagValue(j.NoWait)).
		with("scheduleTimeout", durationValue(j.ScheduleTimeout)).
		with("matchTimeout", durationValue(j.MatchTimeout)).
		with("timeLimit", durationValue(j.TimeLimit)).
		with("stopGrace", durationValue(j.StopGrace)).
		with("restart", textValue(j.Restart)).
		with("replaceAfter", durationValue(j.ReplaceAfter))
}

func resourcesValue(r job.Resources) *value {
	if r.IsZero() {
		return nil
	}
	v := newMap()
	for _, name := range [...]string{"cpu", "memory", "gpu"} {
		if amount := r.Get(name); amount != 0 && name == "memory" {
			v.with(name, newText(job.FormatQuantity(name, amount)))
		} else if amount != 0 {
			v.with(name, newBare(job.FormatQuantity(name, amount)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		v.with(name, newBare(job.FormatQuantity(name, r.Named[name])))
	}
	return v
}

func ruleValue(r affinity.Rule) *value {
	return newMap().with(r.Word(), newText(r.Selector.String())).with("scope", textValue(r.Scope)).with("mutual", flagValue(r.Mutual))
}

func limitValue(l job.Limit) *value {
	return newMap().with("match", textValue(l.Match.String())).with("per", textValue(l.Per)).
		with("min", wholeValue(l.Min)).with("max", optionalValue(l.Max)).with("mutual", flagValue(l.Mutual))
}

func spreadValue(s job.Spread) *value {
	return newMap().with("over", newText(s.Over)).with("maxSkew", wholeValue(s.MaxSkew)).with("match", textValue(s.Match.String()))
}

func clusterValue(s fleet.Snapshot) *value {
	v := newMap().
		with("types", mapValue(s.Types, func(t fleet.Type) *value { return newText(string(t)) })).
		with("nodes", fullList(s.Nodes, nodeValue)).
		with("jobs", listValue(s.Jobs, func(j job.Job) *value { return newMap().withJob(&j) })).
		with("users", mapValue(s.Users, newText)).
		with("running", fullList(s.Running, runningValue))
	if r := s.Reservation; r != nil {
		v.with("reservation", newMap().with("job", textValue(r.Job)).with("nodes", listValue(r.Nodes, newText)))
	}
	if mix := newMap().with("seen", wholeValue(s.Mix.Seen)).with("demands", listValue(s.Mix.Demands, demandValue)); mix.entries != nil {
		v.with("mix", mix)
	}
	return v
}

func nodeValue(n fleet.Node) *value {
	v := newMap().with("id", newText(n.ID)).with("host", textValue(n.Host)).
		with("down", flagValue(n.Down)).with("cordoned", flagValue(n.Cordoned)).with("external", flagValue(n.External)).
		with("fault", textValue(n.Fault)).with("accounts", listValue(n.Accounts, newText)).
		with("resources", resourcesValue(n.Resources)).with("devices", devicesValue(n.Devices)).
		with("cordonedDevices", devicesValue(n.CordonedDevices))
	if len(n.Attributes) == 0 {
		return v
	}
	attributes := &value{kind: mapKind, entries: make([]entry, 0, len(n.Attributes))}
	for _, a := range n.Attributes {
		attributes.with(formatKey(a), newText(a.Value))
	}
	return v.with("attributes", attributes)
}

func devicesValue(devices map[string][]string) *value {
	return mapValue(devices, func(names []string) *value { return fullList(names, newText) })
}

// runningValue spells out a default wherever the reader would take its absence
// to mean something else.
func runningValue(r fleet.Running) *value {
	v := newMap().with("node", newText(r.Node)).with("job", textValue(r.Job)).with("index", optionalValue(r.Index)).
		with("devices", devicesValue(r.Devices)).with("lost", flagValue(r.Lost))
	if r.Spec == nil {
		return v
	}
	if r.Job == "" && r.Spec.Name != "" {
		v.with("job", newText(""))
	}
	if r.Index == nil && r.Spec.Count > 1 {
		v.with("index", newBare("null"))
	}
	if before := len(v.entries); len(v.withJob(r.Spec).entries) == before {
		v.with("labels", &value{kind: listKind})
	}
	return v
}

func demandValue(d fleet.Demand) *value {
	return newMap().with("resources", resourcesValue(d.Resources)).with("affinities", listValue(d.Rules, ruleValue)).
		with("tolerate", listValue(d.Tolerate, newText)).with("count", wholeValue(d.Count)).with("price", wholeValue(d.Price))
}
