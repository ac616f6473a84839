package cluster_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func mendTexts(x report.Explanation) (texts []string) {
	for _, m := range x.Mends {
		texts = append(texts, m.Text)
	}
	return texts
}

func TestTheMendsOfAJob(t *testing.T) {
	for name, c := range map[string]struct {
		nodes, before []string
		job           string
		want          []string
	}{
		"a gang cannot free what its own members would take": {
			[]string{"a", "b"}, nil, "count: 3, gang: true, resources: {cpu: 3}",
			[]string{"lower count to 2", "ask for 2 CPU each"},
		},
		"nor is a job told to end its own instances": {
			[]string{"a", "b"}, nil, "count: 3, resources: {cpu: 3}", nil,
		},
		"a mutual rule of its own is dropped like another": {
			[]string{"a", "b"}, nil, "count: 3, labels: [db], affinities: [{not-with: db, mutual: true}]",
			[]string{"drop 'not-with db'"},
		},
		"room for all comes before room for some": {
			[]string{"a", "b"}, []string{"name: hog, count: 2, resources: {cpu: 4}"}, "count: 2, resources: {cpu: 3}",
			[]string{"free room on a, b (cpu=3 each)", "free 3 CPU on a (for 1 of its 2 waiting instances)"},
		},
		"a neighbour that it needs stays": {
			[]string{"a"}, []string{"name: db, labels: [db], resources: {cpu: 2}", "name: hog, resources: {cpu: 2}"},
			"resources: {cpu: 2}, affinities: [{with: db}]", []string{"end hog on a"},
		},
		"a share of a GPU must go from the right card": {
			[]string{"a gpu=2"}, []string{"name: big, resources: {gpu: 0.75}", "name: small, resources: {gpu: 0.25}", "name: whole, resources: {gpu: 0.7}"},
			"resources: {gpu: 0.5}", []string{"end whole on a"},
		},
		"freed room goes to the head of the queue": {
			[]string{"a"}, []string{"name: hog, resources: {cpu: 4}", "name: first, resources: {cpu: 3}"}, "resources: {cpu: 3}",
			[]string{"raise its priority above that of first and free 3 CPU on a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := labOf(t, c.nodes...)
			for _, fields := range c.before {
				l.run(fields)
			}
			l.run("name: asked, " + c.job)
			if diff := cmp.Diff(c.want, mendTexts(l.explain("asked"))); diff != "" {
				t.Fatal(diff)
			}
		})
	}
}

func TestAJobFarBackInTheQueueIsToldToPassIt(t *testing.T) {
	l := labOf(t, "a")
	l.run("name: hog, resources: {cpu: 4}")
	for i := range 300 {
		l.submit(fmt.Sprintf("name: w%d, resources: {cpu: 3}", i))
	}
	l.contains(mendTexts(l.explain("w299")), "[raise its priority above that of w0 and free 3 CPU on a]")
}

func TestNoMendAsksForWhatTheTokenForbids(t *testing.T) {
	l := labOf(t, "a berth.dedicated=lab")
	for team, want := range map[string][]string{"lab": {`tolerate "lab"`}, "other": nil} {
		ann := cluster.Caller{Name: "ann", Caps: cluster.Caps{Restricted: true, Tolerate: []string{team}}}
		x, err := l.Explain(ann, cluster.Question{Job: &l.jobs("hold: true")[0]})
		l.must(err)
		if diff := cmp.Diff(want, mendTexts(x)); diff != "" {
			t.Error(team, diff)
		}
	}
}

// The reader of these mends sees only their text, and changes a real cluster through its public calls.
func TestEveryMendCanBeCarriedOutAndThenWorks(t *testing.T) {
	followed := map[string]int{}
	for seed := range 10 * *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			d := oracle.NewDice(uint64(seed))
			l, specs := crowdedLab(t, d)
			for _, name := range slices.Sorted(maps.Keys(specs)) {
				if l.job(name).Waiting == 0 {
					continue
				}
				for _, m := range l.explain(name).Mends {
					copied := *l
					copied.Cluster = l.reloaded()
					r := &reader{lab: &copied, start: l, dice: d, spec: specs[name], original: specs[name], text: m.Text, followed: followed}
					r.followAndCheck()
				}
			}
		})
	}
	for _, step := range mendSteps {
		if followed[step.pattern.String()] == 0 && !t.Failed() {
			t.Errorf("no mend had the step %s, so it went untested", step.pattern)
		}
	}
}

// crowdedLab has a few nodes, and more jobs than fit on them.
func crowdedLab(t *testing.T, d oracle.Dice) (*lab, map[string]job.Job) {
	l, specs := labOf(t), map[string]job.Job{}
	for i := range 1 + d.IntN(5) {
		n := d.Node(fmt.Sprint("n", i))
		l.reports[n.ID] = cluster.NodeReport{ID: n.ID, AgentID: "agent-" + n.ID, Resources: n.Resources, Devices: n.Devices, Attributes: n.Attributes}
		l.must(l.Join(l.reports[n.ID]))
	}
	jobs := 2 + d.IntN(14)
	for i := range jobs {
		if node := fmt.Sprint("n", d.IntN(len(l.reports))); i == jobs/2 && d.OneIn(3) {
			l.must(l.Cordon(admin, []string{node}, true))
		} else if i == jobs/2 && d.OneIn(3) {
			l.MarkDown([]string{node})
		}
		if node := fmt.Sprint("n", d.IntN(len(l.reports))); d.OneIn(3) {
			_ = l.CordonDevices(admin, []string{node}, d.Devices(), true) // it may have no such device
		}
		j := d.Job(fmt.Sprint("j", i))
		// A job whose hardened preference fails gives up, and does not wait.
		j.PreferredAntiOtherLabels, j.Gang, j.Priority = false, d.OneIn(3), oracle.Pick(d, 0, 0, 0, 1)
		if d.OneIn(3) {
			j.Strategy = job.StrategyThrifty
		}
		if !j.Hold && !j.IsGang() && d.OneIn(3) {
			j.Restart, j.ReplaceAfter = job.RestartAlways, job.Never
		}
		if j.IsGang() {
			j.ReplaceAfter = job.Never // or a node that is down would end it while a mend is followed
		}
		if d.OneIn(2) {
			j.Affinities = nil // so that it is short of room alone
		} else if d.OneIn(10) {
			j.Affinities = append(j.Affinities, affinity.Rule{Kind: affinity.Resource, Type: affinity.Required, Selector: affinity.Selector{{Op: affinity.Exists, Key: "rak"}}})
		}
		if _, err := l.Submit(admin, []job.Job{j}, false); err == nil {
			specs[j.Name] = j
		}
		l.obey()
	}
	if d.OneIn(2) {
		l.pass(2 * time.Minute) // long enough for a reservation
	}
	return l, specs
}

// reader follows one mend.
type reader struct {
	*lab
	start          *lab // of which lab is a copy
	dice           oracle.Dice
	spec, original job.Job
	text           string
	followed       map[string]int

	// What the steps ask of the cluster.
	revive, uncordon []string
	reopen           [][]string // pairs of devices and their node
	ending           map[string]report.Instance
}

var backfillMend = regexp.MustCompile(`^with --time-limit (\S+) it starts now$`)

var partialMend = regexp.MustCompile(` \(for (\d+) of its \d+ waiting instances\)$`)

func (r *reader) followAndCheck() {
	name, steps := r.spec.Name, r.text
	left := 0
	if m := partialMend.FindStringSubmatch(steps); m != nil {
		steps, left = strings.TrimSuffix(steps, m[0]), r.job(name).Waiting-r.number(m[1])
	}
	r.ending, r.spec.Resources = map[string]report.Instance{}, r.spec.Request()
	r.spec.Resources.Named, r.spec.Ports = maps.Clone(r.spec.Resources.Named), maps.Clone(r.spec.Ports)
	r.spec.Affinities, r.spec.Limits, r.spec.Spread = slices.Clone(r.spec.Affinities), slices.Clone(r.spec.Limits), slices.Clone(r.spec.Spread)
	for step := range strings.SplitSeq(steps, " and ") {
		if m := backfillMend.FindStringSubmatch(step); m != nil { // too rare to be among mendSteps, which must all be met
			limit, err := time.ParseDuration(m[1])
			r.must(err)
			r.spec.TimeLimit, left = limit, r.job(name).Waiting-1
			continue
		}
		i := slices.IndexFunc(mendSteps, func(s mendStep) bool { return s.pattern.MatchString(step) })
		if i < 0 {
			r.fail("there is no way to %q", step)
		}
		r.followed[mendSteps[i].pattern.String()]++
		mendSteps[i].follow(r, mendSteps[i].pattern.FindStringSubmatch(step)[1:])
	}
	r.commitSteps()
	r.obey()
	if j := r.job(name); j.Waiting > left {
		r.fail("%d instances still wait: %s", j.Waiting, j.Reason)
	}
}

// commitSteps makes the steps count at one moment, by keeping every node closed until the last is done.
func (r *reader) commitSteps() {
	nodes, _, err := r.Nodes("", cluster.Page{})
	r.must(err)
	var open []string
	for _, n := range nodes {
		if !n.Cordoned {
			open = append(open, n.ID)
		}
	}
	reopen := r.CordonForAWhile(open)
	for _, pair := range r.reopen {
		r.must(r.cordonDevices(pair[1], pair[0], false))
	}
	for _, id := range r.revive {
		r.must(r.Join(r.reports[id]))
	}
	if r.spec.Resources.String() == r.original.Request().String() {
		r.spec.Resources = r.original.Resources
	}
	r.spec.Affinities = slices.DeleteFunc(r.spec.Affinities, func(rule affinity.Rule) bool { return len(rule.Selector) == 0 })
	r.spec.Limits = slices.DeleteFunc(r.spec.Limits, func(l job.Limit) bool { return l.Min == 0 && l.Max == nil })
	replace := r.spec.Restart != job.RestartAlways // a service rolls over
	if _, err := r.Submit(admin, []job.Job{r.spec}, replace); err != nil {
		r.fail("the mended job is refused: %v", err)
	}
	for _, id := range slices.Sorted(maps.Keys(r.ending)) {
		in := r.ending[id]
		if j := r.job(in.Job); !j.Spec.IsGang() {
			r.must(r.Stop(admin, in.Job, &in.Index))
		} else if len(r.live(in.Job)) > 0 {
			r.must(r.Stop(admin, in.Job, nil))
		}
	}
	r.obey()
	if slices.ContainsFunc(r.instances(cluster.InstanceQuery{LiveOnly: true}), isLeaving) {
		r.pass(cluster.LeaveDelay)
		r.obey()
	}
	reopen(r.uncordon)
}

func isLeaving(in report.Instance) bool { return in.Stopping && in.State == report.Running }

func (r *reader) fail(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s, after %q: %s\nbefore:%s\nafter:%s", r.spec.Name, r.text, fmt.Sprintf(format, args...), r.start.sketch(), r.sketch())
}

// sketch shows the nodes and the live jobs.
func (l *lab) sketch() (text string) {
	nodes, _, err := l.Nodes("", cluster.Page{})
	l.must(err)
	for _, n := range nodes {
		text += fmt.Sprintf("\n%s %s cordoned=%t %s", n.ID, n.State, n.Cordoned, l.reports[n.ID].Resources)
	}
	jobs, _ := l.Jobs(admin, true, nil, cluster.Page{})
	for _, j := range jobs {
		text += fmt.Sprintf("\n%s %s gang=%t priority=%d:", j.Name, j.Spec.Resources, j.Spec.IsGang(), j.Spec.Priority)
		for _, in := range l.live(j.Name) {
			text += fmt.Sprintf(" %s@%s", in.State, in.Node)
		}
	}
	return text
}

func (r *reader) number(text string) int {
	n, err := strconv.Atoi(text)
	r.must(err)
	return n
}

func (r *reader) others(node string) []report.Instance {
	return slices.DeleteFunc(r.instances(cluster.InstanceQuery{Node: node, LiveOnly: true}), func(in report.Instance) bool { return in.Job == r.spec.Name })
}

// free ends other jobs' instances, picked at random, until they have left the amount.
func (r *reader) free(node, resource, quantity string) {
	var room job.Resources
	resource = strings.ToLower(resource)
	r.must(room.Set(resource, quantity))
	lack, others := room.Get(resource), r.others(node)
	r.dice.Shuffle(len(others), func(i, k int) { others[i], others[k] = others[k], others[i] })
	for _, in := range others {
		spec := r.job(in.Job).Spec
		if held := spec.Request().Get(resource) + in.NodeShare.Get(resource); lack > 0 && held > 0 {
			r.ending[in.ID], lack = in, lack-held
		}
	}
	if lack > 0 {
		r.fail("other jobs do not hold that much %s on %s", resource, node)
	}
}

func (r *reader) dropRules(text string) {
	for i, rule := range r.spec.Affinities {
		isMeant := slices.Contains(strings.Split(text, " or "), rule.String())
		if cut, isCut := strings.CutSuffix(text, "..."); isCut {
			first := slices.IndexFunc(r.original.Affinities, func(o affinity.Rule) bool {
				return strings.HasPrefix(cut, o.String()) || strings.HasPrefix(o.String(), cut)
			})
			isMeant = rule.Word() == r.original.Affinities[first].Word()
		}
		r.spec.Affinities[i].Selector = slices.DeleteFunc(slices.Clone(rule.Selector), func(o affinity.Operator) bool {
			part := rule
			part.Selector = affinity.Selector{o}
			return isMeant || part.String() == text
		})
	}
}

// limits yields those of the job that words such as "app=db per rack" describe.
func (r *reader) limits(words string) (list []*job.Limit) {
	for i, l := range r.spec.Limits {
		if words == subject(l.Match)+" per "+l.Per {
			list = append(list, &r.spec.Limits[i])
		}
	}
	return list
}

func subject(match affinity.Selector) string {
	if len(match) == 0 {
		return "this job"
	}
	return match.String()
}

type mendStep struct {
	pattern *regexp.Regexp
	follow  func(r *reader, words []string)
}

var mendSteps = []mendStep{
	{regexp.MustCompile(`^bring (\S+) back$`), func(r *reader, w []string) { r.revive = append(r.revive, w[0]) }},
	{regexp.MustCompile(`^uncordon (\S+)$`), func(r *reader, w []string) { r.uncordon = append(r.uncordon, w[0]) }},
	{regexp.MustCompile(`^uncordon (.+=.+) on (\S+)$`), func(r *reader, w []string) { r.reopen = append(r.reopen, w) }},
	{regexp.MustCompile(`^free room on (.*)$`), func(r *reader, w []string) {
		for group := range strings.SplitSeq(w[0], "; ") {
			nodes, amounts, _ := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(group, ")"), " each"), " (")
			for node := range strings.SplitSeq(nodes, ", ") {
				for amount := range strings.SplitSeq(amounts, ",") {
					resource, quantity, _ := strings.Cut(amount, "=")
					r.free(node, resource, quantity)
				}
			}
		}
	}},
	{regexp.MustCompile(`^free (\S+) (\S+) on (\S+)$`), func(r *reader, w []string) { r.free(w[2], w[1], w[0]) }},
	{regexp.MustCompile(`^end (.*)$`), func(r *reader, w []string) {
		for item := range strings.SplitSeq(w[0], ", ") {
			name, node, _ := strings.Cut(item, " on ")
			meant := slices.DeleteFunc(r.others(node), func(in report.Instance) bool { return in.Job != name })
			if len(meant) == 0 {
				r.fail("no other job is %s", item)
			}
			for _, in := range meant {
				r.ending[in.ID] = in
			}
		}
	}},
	{regexp.MustCompile(`^raise its priority above that of (\S+)$`), func(r *reader, w []string) { r.spec.Priority = r.job(w[0]).Spec.Priority + 1 }},
	{regexp.MustCompile(`^tolerate "(.*)"$`), func(r *reader, w []string) { r.spec.Tolerate = slices.Concat(r.spec.Tolerate, w) }},
	{regexp.MustCompile(`^lower count to (\d+)$`), func(r *reader, w []string) { r.spec.Count = r.number(w[0]) }},
	{regexp.MustCompile(`^ask for (\S+) (\S+) (?:or less|each)$`), func(r *reader, w []string) {
		r.must(r.spec.Resources.Set(strings.ToLower(w[1]), w[0]))
	}},
	{regexp.MustCompile(`^do without \S+ (\S+)$`), func(r *reader, w []string) {
		r.must(r.spec.Resources.Set(strings.ToLower(w[0]), "0"))
		delete(r.spec.Resources.Named, w[0])
	}},
	{regexp.MustCompile(`^take any free port for \S+, with --port (\S+)$`), func(r *reader, w []string) { r.spec.Ports[w[0]] = job.AnyPort }},
	{regexp.MustCompile(`^drop the port (\S+)$`), func(r *reader, w []string) { delete(r.spec.Ports, w[0]) }},
	{regexp.MustCompile(`^use gang in place of together`), func(r *reader, _ []string) { r.spec.Gang, r.spec.Together = true, "" }},
	{regexp.MustCompile(`^drop '(.*)'$`), func(r *reader, w []string) { r.dropRules(w[0]) }},
	{regexp.MustCompile(`^write "(.*)" for "(.*)"$`), func(r *reader, w []string) {
		for i, rule := range r.spec.Affinities {
			r.spec.Affinities[i].Selector = slices.Clone(rule.Selector)
			for k, o := range rule.Selector {
				if o.Key == w[1] {
					r.spec.Affinities[i].Selector[k].Key = w[0]
				}
			}
		}
	}},
	{regexp.MustCompile(`^drop the limit of at least \d+ of (.*)$`), func(r *reader, w []string) {
		for _, l := range r.limits(w[0]) {
			l.Min = 0
		}
	}},
	{regexp.MustCompile(`^drop the limit of at most (\d+) of (.*)$`), func(r *reader, w []string) {
		for _, l := range r.limits(w[1]) {
			if l.Max != nil && *l.Max == r.number(w[0]) {
				l.Max, l.Mutual = nil, false
			}
		}
	}},
	{regexp.MustCompile(`^raise the limit of at most (\d+) of (.*) to (\d+)$`), func(r *reader, w []string) {
		for _, l := range r.limits(w[1]) {
			if l.Max != nil && *l.Max == r.number(w[0]) {
				l.Max = new(r.number(w[2]))
			}
		}
	}},
	{regexp.MustCompile(`^drop maxSkew from the spread (?:of (.*) )?over (\S+)$`), func(r *reader, w []string) {
		for i, s := range r.spec.Spread {
			if s.Over == w[1] && s.Match.String() == w[0] {
				r.spec.Spread[i].MaxSkew = 0
			}
		}
	}},
}
