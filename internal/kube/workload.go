package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/job"
)

const templateHash = "pod-template-hash"

// WorkloadKinds names, for messages, the kinds that are planned.
const WorkloadKinds = "Pod, Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController, Job or CronJob"

// Workload is an object of one of the WorkloadKinds, as work to be placed. A CronJob stands for its next run.
type Workload struct {
	self, controller owner
	namespace        string
	// replicas is how many pods it runs at once, unless it is a DaemonSet.
	replicas int
	// targets picks a DaemonSet's nodes.
	targets NodeRules
	// Either of these may be left for the cluster to decide.
	statesNamespace, statesReplicas bool
	// indexed is set if each pod has its number, from firstIndex on, in its labels.
	indexed    bool
	firstIndex int
	// overlaps is set for a CronJob whose next run may start beside the last.
	overlaps         bool
	named, suspended bool

	template podObject
	// claimTemplates name the claims that a StatefulSet makes for each pod.
	claimTemplates []string
	caveats        []string
	first          *Pod
}

func newWorkload(kind string, m *metadata, template podObject) *Workload {
	return &Workload{
		self: owner{kind, m.name()}, controller: m.controller(), namespace: m.namespace(), statesNamespace: m.Namespace != "",
		replicas: 1, statesReplicas: true, template: template, named: m.Name != "",
	}
}

func (o *workloadObject) workload(kind string) (*Workload, error) {
	s := &o.Spec
	replicas := *cmp.Or(s.Replicas, s.Parallelism, new(integer(1)))
	if s.Completions != nil {
		replicas = min(replicas, *s.Completions)
	}
	w := newWorkload(kind, &o.Metadata, s.Template)
	w.replicas = int(replicas)
	w.statesReplicas = s.Replicas != nil || kind == "Job" || kind == "CronJob"
	w.indexed = kind == "StatefulSet" || s.CompletionMode == "Indexed"
	w.firstIndex = int(s.Ordinals.Start)
	w.suspended = bool(s.Suspend)
	if o.isFinished() {
		w.caveats = append(w.caveats, "is finished, and is taken as if it were to run again")
	}
	if s.Scheduling != nil {
		w.caveats = append(w.caveats, groupCaveat)
	}
	for _, claim := range s.VolumeClaimTemplates {
		w.claimTemplates = append(w.claimTemplates, claim.Metadata.Name)
	}
	path := "spec.template.spec"
	if kind == "CronJob" {
		path = "spec.jobTemplate." + path
	}
	switch {
	case replicas < 0 || replicas > job.MaxCount:
		return nil, fmt.Errorf("it has %d pods; keep that between 0 and the limit of %d", replicas, job.MaxCount)
	case len(s.Template.Spec.Containers) == 0:
		return nil, fmt.Errorf("%s has no containers; check its indentation, and that the file is whole", path)
	}
	if w.IsDaemonSet() {
		spec := &w.template.Spec
		spec.Tolerations = Tolerations(spec.Tolerations).ofDaemon(bool(spec.HostNetwork))
	}
	if err := w.start(); err != nil {
		return nil, fmt.Errorf("%s.%w", path, err)
	}
	w.targets = w.first.Spec.NodeRules
	return w, nil
}

func (o *cronJobObject) workload() (*Workload, error) {
	policy := cmp.Or(o.Spec.ConcurrencyPolicy, "Allow")
	if !slices.Contains([]string{"Allow", "Forbid", "Replace"}, policy) {
		return nil, fmt.Errorf("spec.concurrencyPolicy: %q is not a policy; use Allow, Forbid or Replace", policy)
	}
	run := workloadObject{Metadata: o.Metadata, Spec: o.Spec.JobTemplate.Spec}
	run.Spec.Suspend = run.Spec.Suspend || o.Spec.Suspend
	w, err := run.workload("CronJob")
	if err != nil {
		return nil, err
	}
	w.overlaps = policy == "Allow"
	return w, nil
}

// isFinished reports whether o is a Job that is to make no more pods.
func (o *workloadObject) isFinished() bool {
	return slices.ContainsFunc(o.Status.Conditions, func(c condition) bool {
		return c.Status == "True" && slices.Contains([]string{"Complete", "SuccessCriteriaMet", "Failed", "FailureTarget"}, c.Type)
	})
}

func (o *podObject) workload() (*Workload, error) {
	w := newWorkload("Pod", &o.Metadata, *o)
	// A pod that was copied from a cluster has its scheduler's choice. One from a dry run is Pending, with no conditions.
	s := &o.Status
	if len(s.Conditions) > 0 || s.Phase != "" && s.Phase != "Pending" {
		w.template.Spec.NodeName = ""
	}
	if len(o.Spec.Containers) == 0 {
		return nil, errors.New("spec has no containers; check its indentation, and that the file is whole")
	}
	if err := w.start(); err != nil {
		return nil, fmt.Errorf("spec.%w", err)
	}
	return w, nil
}

func (w *Workload) start() (err error) {
	w.first, err = w.makePod(0)
	return err
}

// Replicas is how many pods w runs at once in a cluster that is new to it.
func (w *Workload) Replicas() int { return w.replicas }

// Scale sets the number of pods.
func (w *Workload) Scale(replicas int) { w.replicas, w.statesReplicas = replicas, true }

// IsPod reports whether w is a lone pod.
func (w *Workload) IsPod() bool { return w.self.Kind == "Pod" }

// IsSuspendedCronJob reports whether w stands for a run that will not come.
func (w *Workload) IsSuspendedCronJob() bool { return w.IsCronJob() && w.suspended }

// IsNamed reports whether w has a name of its own. With only a generateName, each copy is another workload.
func (w *Workload) IsNamed() bool { return w.named }

// IsCronJob reports whether w stands for a CronJob's next run.
func (w *Workload) IsCronJob() bool { return w.self.Kind == "CronJob" }

// Owns reports whether p, in a cluster, is w's.
func (w *Workload) Owns(p *Pod) bool { return p.namespace == w.namespace && w.wouldOwn(p) }

// Replaces reports whether p, in a cluster, makes way for w's new pods. A suspended CronJob leaves its last run alone.
func (w *Workload) Replaces(p *Pod) bool {
	return w.Owns(p) && !w.overlaps && !w.IsSuspendedCronJob()
}

func (w *Workload) wouldOwn(p *Pod) bool {
	return p.owner == w.self || p.workload() == w.self || w.self == owner{"Pod", p.name}
}

// Pod is the pod with an index. Only a StatefulSet's and an indexed Job's differ.
func (w *Workload) Pod(index int) *Pod {
	if index == 0 || !w.indexed {
		return w.first
	}
	p, _ := w.makePod(index) // what could be wrong was found in the first
	return p
}

// makePod adds the labels that the workload's controller would. Those that name a
// revision get a value that no running pod has.
func (w *Workload) makePod(index int) (*Pod, error) {
	const fresh = "(new)"
	name := w.self.Name
	number := strconv.Itoa(w.firstIndex + index)
	pairs := map[string]string{}
	maps.Copy(pairs, w.template.Metadata.Labels)
	switch w.self.Kind {
	case "Deployment":
		pairs[templateHash] = fresh + name
	case "StatefulSet":
		pairs["controller-revision-hash"] = fresh + name
		pairs["apps.kubernetes.io/pod-index"] = number
		pairs["statefulset.kubernetes.io/pod-name"] = name + "-" + number
	case "DaemonSet":
		pairs["controller-revision-hash"], pairs["pod-template-generation"] = fresh+name, fresh+name
	case "Job", "CronJob":
		jobName := name
		if w.IsCronJob() {
			jobName = fresh + name
		}
		for _, prefix := range []string{"", "batch.kubernetes.io/"} {
			pairs[prefix+"job-name"], pairs[prefix+"controller-uid"] = jobName, fresh+name
		}
		if w.indexed {
			pairs["batch.kubernetes.io/job-completion-index"] = number
		}
	}
	p := &Pod{name: name, namespace: w.namespace, Labels: labelsOf(pairs), owner: w.self, Claims: w.template.Spec.claimNames()}
	for _, claim := range w.claimTemplates {
		p.Claims = append(p.Claims, claim+"-"+name+"-"+number)
	}
	var err error
	p.Spec, err = w.template.Spec.schedulingSpec(p.Labels)
	if err != nil {
		return nil, err
	}
	p.Spec.NodeName = w.template.Spec.NodeName
	p.Spec.Suspended = w.suspended
	p.Spec.Caveats = slices.Concat(w.caveats, p.Spec.Caveats, w.template.Spec.admissionCaveats())
	return p, nil
}
