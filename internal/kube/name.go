package kube

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// DefaultNamespace is that of an object which names none.
const DefaultNamespace = "default"

func (m *metadata) name() string      { return cmp.Or(m.Name, m.GenerateName) }
func (m *metadata) namespace() string { return cmp.Or(m.Namespace, DefaultNamespace) }

// owner names a workload within its namespace.
type owner struct{ Kind, Name string }

// controller is the owner that would make the object again, or else its first.
func (m *metadata) controller() owner {
	if len(m.OwnerReferences) == 0 {
		return owner{}
	}
	index := slices.IndexFunc(m.OwnerReferences, func(r ownerReference) bool { return bool(r.Controller) })
	r := m.OwnerReferences[max(0, index)]
	return owner{r.Kind, r.Name}
}

// cronRun is the name of a CronJob's Job: its own, then the minute of the run since 1970.
// The first two digits leave out a date, such as 20240131, and any run before 2019.
var cronRun = regexp.MustCompile(`^(.+)-(?:2[6-9]|[3-9]\d)\d{6}$`)

// root is the Deployment or CronJob behind o, if its name and its pod's labels show one; else o.
func (o owner) root(pod Labels) owner {
	switch o.Kind {
	case "ReplicaSet":
		hash, has := pod.Get(templateHash)
		name, found := strings.CutSuffix(o.Name, "-"+hash)
		if has && found {
			return owner{"Deployment", name}
		}
	case "Job":
		parts := cronRun.FindStringSubmatch(o.Name)
		if parts != nil {
			return owner{"CronJob", parts[1]}
		}
	}
	return o
}

// kindWords are what kubectl takes before a name, as in deploy/web, besides the kind itself.
var kindWords = map[string][]string{
	"Pod": {"po", "pods"}, "Deployment": {"deploy", "deployments"}, "StatefulSet": {"sts", "statefulsets"},
	"ReplicaSet": {"rs", "replicasets"}, "DaemonSet": {"ds", "daemonsets"}, "Job": {"jobs"},
	"CronJob": {"cj", "cronjobs"}, "ReplicationController": {"rc", "replicationcontrollers"},
}

// isCalled takes [KIND/][NAMESPACE/]NAME.
func (o owner) isCalled(text, namespace string) bool {
	before, name := "", text
	at := strings.LastIndex(text, "/")
	if at >= 0 {
		before, name = text[:at], text[at+1:]
	}
	if name != o.Name || name == "" {
		return false
	}
	kind, within, both := strings.Cut(before, "/")
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".") // as in deployment.apps
	ofKind := strings.EqualFold(kind, o.Kind) || slices.Contains(kindWords[o.Kind], kind)
	return before == "" || before == namespace || ofKind && (!both || within == namespace)
}

// Title is how messages name an object: after its namespace, unless that is the default one.
func Title(namespace, name string) string {
	if namespace == DefaultNamespace {
		return name
	}
	return namespace + "/" + name
}

func (o owner) fullName(namespace string) string {
	return strings.ToLower(o.Kind) + "/" + Title(namespace, o.Name)
}

// Title is the pod's name, after its namespace unless that is the default one.
func (p *Pod) Title() string { return Title(p.namespace, p.name) }

func (p *Pod) family() owner { return cmp.Or(p.workload(), owner{"Pod", p.name}) }

// Family is the title of p's workload, or its own if it has none.
func (p *Pod) Family() string { return Title(p.namespace, p.family().Name) }

// FullFamily tells p's family from one of another kind that has its title.
func (p *Pod) FullFamily() string { return p.family().fullName(p.namespace) }

// IsCalled reports whether a user could mean p by name, which is its own or its
// workload's. exactly is set if no other pod could be meant.
func (p *Pod) IsCalled(name string) (called, exactly bool) {
	own := owner{"Pod", p.name}.isCalled(name, p.namespace)
	called = own || p.owner.isCalled(name, p.namespace) || p.workload().isCalled(name, p.namespace)
	exactly = own && (name == p.Title() || name == p.namespace+"/"+p.name)
	return called, exactly
}

// Title is the workload's name, after its namespace unless that is the default one.
func (w *Workload) Title() string { return Title(w.namespace, w.self.Name) }

// FullName tells w from a workload of another kind that has its title.
func (w *Workload) FullName() string { return w.self.fullName(w.namespace) }

// IsCalled reports whether a user could mean w by name.
func (w *Workload) IsCalled(name string) bool { return w.self.isCalled(name, w.namespace) }
