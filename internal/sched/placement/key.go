package placement

import (
	"encoding/binary"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
)

// Keys are equal only for things that place alike. Every part has its length
// before it, so no user's text can imitate another key.

func appendInt(key []byte, x int64) []byte { return binary.AppendUvarint(key, uint64(x)) }

func appendText(key []byte, text string) []byte {
	return append(appendInt(key, int64(len(text))), text...)
}

func appendFlag(key []byte, flag bool) []byte {
	if flag {
		return append(key, 1)
	}
	return append(key, 0)
}

func appendTexts(key []byte, texts []string) []byte {
	key = appendInt(key, int64(len(texts)))
	for _, text := range texts {
		key = appendText(key, text)
	}
	return key
}

func appendSelector(key []byte, s affinity.Selector) []byte {
	key = appendInt(key, int64(len(s)))
	for _, o := range s {
		key = appendTexts(appendText(appendText(key, string(o.Op)), o.Key), o.Values)
	}
	return key
}

func appendPorts(key []byte, j *compact.Job) []byte {
	for _, number := range j.FixedPorts() {
		key = appendInt(key, int64(number))
	}
	return append(key, 0)
}

// appendWork covers whether j runs nothing, a process or an image. The image's digest is
// left out: it only breaks ties, so jobs of different images wait in one class.
func appendWork(key []byte, j *compact.Job) []byte {
	if j.Image == nil {
		return appendFlag(key, j.Runs())
	}
	return appendTexts(append(key, 'i'), j.Image.Platforms)
}

func inFilter(r *affinity.Rule) bool {
	return r.Kind == affinity.Resource && (r.Type == affinity.Required || r.Type == affinity.RequiredAnti)
}

// appendFilter covers what decides the nodes that j could ever use.
func appendFilter(key []byte, j *compact.Job) []byte {
	key = appendTexts(appendFlag(appendWork(append(key, 'f'), j), j.Hold), j.Tolerate)
	key = appendPorts(key, j)
	for i := range j.Affinities {
		r := &j.Affinities[i]
		if inFilter(r) {
			key = appendSelector(appendText(key, string(r.Type)), r.Selector)
		}
	}
	return key
}

// appendShape covers all that placement reads of j, but for its name and labels.
func appendShape(key []byte, j *compact.Job) []byte { return appendTerms(appendSizing(key, j), j) }

// appendSizing covers the part of a request that says how much.
func appendSizing(key []byte, j *compact.Job) []byte {
	need := j.Request()
	key = appendInt(appendInt(appendInt(key, need.CPU), need.Memory), need.GPU)
	key = appendInt(key, int64(len(need.Named)))
	if len(need.Named) > 0 {
		for _, name := range need.Names() {
			key = appendInt(appendText(key, name), need.Get(name))
		}
	}
	return appendText(appendFlag(key, isLasting(j)), string(j.Strategy))
}

// appendTerms covers the part of a request that says where, and not how much.
func appendTerms(key []byte, j *compact.Job) []byte {
	key = appendWork(key, j)
	for _, flag := range [...]bool{j.Hold, j.RequiredPriority, preferredPriority(j), j.PreferredAntiOtherLabels, j.Gang || j.Group != ""} {
		key = appendFlag(key, flag)
	}
	key = appendPorts(appendTexts(appendText(key, j.Together), j.Tolerate), j)
	for i := range j.Affinities {
		r := &j.Affinities[i]
		key = appendFlag(append(key, 'r', byte(groupOf(r))), r.Mutual)
		key = appendSelector(appendText(key, r.Scope), r.Selector)
	}
	for _, l := range j.Limits {
		key = appendSelector(appendText(append(key, 'l'), l.Per), l.Match)
		key = appendFlag(appendFlag(appendInt(key, int64(l.Min)), l.Mutual), l.Max != nil)
		if l.Max != nil {
			key = appendInt(key, int64(*l.Max))
		}
	}
	for _, s := range j.Spread {
		key = appendInt(appendSelector(appendText(append(key, 's'), s.Over), s.Match), int64(s.MaxSkew))
	}
	for _, scope := range j.Pack {
		key = appendText(append(key, 'p'), scope)
	}
	return key
}

func preferredPriority(j *compact.Job) bool {
	return j.PreferredPriority == nil || *j.PreferredPriority
}

// isLasting reports whether j's instances are not expected to end by themselves.
func isLasting(j *compact.Job) bool { return j.Restart == job.RestartAlways && j.TimeLimit == 0 }
