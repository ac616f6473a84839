package kube

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Role says what a file is read for.
type Role int

// The roles.
const (
	// Dump is the state of a cluster.
	Dump Role = iota
	// Manifest is work to be placed. It was typed, so its fields' spelling is checked.
	Manifest
)

// Objects is what one file holds. Give it each object with Add, and then call
// Finish, which works out what needs the whole file: a pod may come before its
// node, and a Deployment before or after its pods.
type Objects struct {
	Nodes []*Node
	// Pods are those of a Dump, bound or waiting.
	Pods []*Pod
	// Workloads are those of a Manifest.
	Workloads []*Workload
	// DaemonSets are those that a Dump lists, and Idle its CronJobs and suspended Jobs, which want no pod now.
	DaemonSets, Idle []*Workload

	// Namespaces has the labels of each namespace that the file lists.
	Namespaces map[string]Labels
	// Claims, by their titles, and Volumes, by their names, tie pods to nodes.
	Claims  map[string]Claim
	Volumes map[string]VolumeAffinity

	role Role
	// These add to the pods that a workload makes.
	limitRanges    map[string]limitRange
	runtimeClasses map[string]*runtimeClassObject

	// active are the workloads of a Dump that should have pods.
	active []*Workload
	// replicas has what each of them states, by its full name.
	replicas map[string]int
	seen     map[string]struct{}
	// specs and interned let equal pods share their memory.
	specs    map[[sha256.Size]byte]*Spec
	interned map[string]string

	skipped map[string]int
	remarks Remarks
}

// NewObjects returns an empty set.
func NewObjects(role Role) *Objects {
	return &Objects{
		Namespaces:     map[string]Labels{},
		Claims:         map[string]Claim{},
		Volumes:        map[string]VolumeAffinity{},
		role:           role,
		limitRanges:    map[string]limitRange{},
		runtimeClasses: map[string]*runtimeClassObject{},
		replicas:       map[string]int{},
		seen:           map[string]struct{}{},
		specs:          map[[sha256.Size]byte]*Spec{},
		interned:       map[string]string{},
		skipped:        map[string]int{},
	}
}

// NamespaceNameLabel is the label that the API server gives every namespace.
const NamespaceNameLabel = "kubernetes.io/metadata.name"

// groups has the API group of each kind that is read: other groups have kinds of the same names.
var groups = map[string]string{
	"Node": "", "Pod": "", "Namespace": "", "LimitRange": "", "PersistentVolume": "", "PersistentVolumeClaim": "", "ReplicationController": "",
	"Deployment": "apps", "StatefulSet": "apps", "ReplicaSet": "apps", "DaemonSet": "apps",
	"Job": "batch", "CronJob": "batch", "RuntimeClass": "node.k8s.io",
}

// Add reads one object from its JSON. kind is for one that states none, as in a PodList.
func (o *Objects) Add(data []byte, kind string) error {
	if string(data) == "null" {
		return nil // a template had nothing to write, and kubectl skips that too
	}
	version, kind, err := identify(data, kind)
	if err != nil {
		return err
	}
	group, known := groups[kind]
	own, _, grouped := strings.Cut(version, "/")
	if known && grouped && own != group && own != "extensions" {
		kind, known = kind+"."+own, false
	}
	for right := range groups {
		if !known && strings.EqualFold(strings.TrimSpace(kind), right) {
			return fmt.Errorf("there is no kind %q; write %s", kind, right)
		}
	}
	// Skipping it would plan the files beside it without its patches.
	if own == "kustomize.config.k8s.io" {
		return errors.New("this is Kustomize's input, not a workload; build it first: kubectl kustomize DIR | berth plan --cluster DUMP -f -")
	}
	// Only the cluster can say which nodes there are, and which volume a claim has.
	isState := kind == "Node" || kind == "PersistentVolume" || kind == "PersistentVolumeClaim"
	switch {
	case isList(kind):
		return o.addList(data, strings.TrimSuffix(kind, "List"))
	case !known || isState && o.role == Manifest:
		o.skipped[kind]++
	case kind == "Node":
		return add(o, data, kind, func(x *nodeObject) *metadata { return &x.Metadata }, o.addNode)
	case kind == "Pod":
		return add(o, data, kind, func(x *podObject) *metadata { return &x.Metadata }, o.addPod)
	case kind == "Namespace":
		return add(o, data, kind, func(x *nodeObject) *metadata { return &x.Metadata }, o.addNamespace)
	case kind == "LimitRange":
		return add(o, data, kind, func(x *limitRangeObject) *metadata { return &x.Metadata }, o.addLimitRange)
	case kind == "RuntimeClass":
		return add(o, data, kind, func(x *runtimeClassObject) *metadata { return &x.Metadata }, o.addRuntimeClass)
	case kind == "PersistentVolume":
		return add(o, data, kind, func(x *volumeObject) *metadata { return &x.Metadata }, o.addVolume)
	case kind == "PersistentVolumeClaim":
		return add(o, data, kind, func(x *claimObject) *metadata { return &x.Metadata }, o.addClaim)
	case kind == "CronJob":
		return add(o, data, kind, func(x *cronJobObject) *metadata { return &x.Metadata }, o.addCronJob)
	default:
		return add(o, data, kind, func(x *workloadObject) *metadata { return &x.Metadata }, func(x *workloadObject) error { return o.addWorkload(x, kind) })
	}
	return nil
}

func isList(kind string) bool {
	item, listed := strings.CutSuffix(kind, "List")
	_, known := groups[item]
	return listed && (known || item == "")
}

// addList is for a list within a list, and for one whose items are null or missing: a file's own list is streamed.
func (o *Objects) addList(data []byte, kind string) error {
	var list struct {
		Items []jsontext.Value `json:"items"`
	}
	if err := decode(data, &list); err != nil {
		return err
	}
	for _, item := range list.Items {
		if err := o.Add(item, kind); err != nil {
			return err
		}
	}
	return nil
}

// add decodes one object, checks its name, and gives it to keep. An error names the object.
func add[T any](o *Objects, data []byte, kind string, about func(*T) *metadata, keep func(*T) error) error {
	object := new(T)
	err := decode(data, object)
	m := about(object)
	name := strings.TrimSpace(kind + " " + Title(m.namespace(), m.name()))
	_, twice := o.seen[name]
	if err == nil && twice && m.Name != "" {
		if o.role == Dump {
			o.remarks.Add(name, "is listed twice, and only the first is read")
			return nil
		}
		err = errors.New("it is given twice; rename or drop one")
	}
	o.seen[name] = struct{}{}
	if err == nil && m.name() == "" {
		err = errors.New("it has no metadata.name; give one")
	}
	if err == nil && o.role == Manifest {
		for _, field := range unknownFields(data, object) {
			o.remarks.Add(name, "has a field that Berth does not know, and ignores: "+field)
		}
	}
	if err == nil {
		err = keep(object)
	}
	if err != nil {
		return fmt.Errorf("%.300s: %w", name, err)
	}
	return nil
}

func (o *Objects) addNamespace(x *nodeObject) error {
	pairs := map[string]string{NamespaceNameLabel: x.Metadata.Name}
	maps.Copy(pairs, x.Metadata.Labels)
	o.Namespaces[x.Metadata.Name] = labelsOf(pairs)
	return nil
}

func (o *Objects) addNode(x *nodeObject) error {
	n, err := x.node()
	if err != nil {
		return err
	}
	if x.allocatable() == nil {
		o.remarks.Add("Node "+n.Name, "has no status.allocatable, and so no CPU or memory")
	}
	_, stated := n.Allocatable.Named[PodSlot]
	if !stated {
		n.Allocatable.Named[PodSlot] = defaultPodSlots
		o.remarks.Add("Node "+n.Name, fmt.Sprintf("states no limit on pods, so the usual %d is taken", defaultPodSlots))
	}
	if x.allocatable()[GPUResource].units() > MaxGPUs {
		o.remarks.Add("Node "+n.Name, fmt.Sprintf("has over %d of %s, and only that many are counted", MaxGPUs, GPUResource))
	}
	o.Nodes = append(o.Nodes, n)
	return nil
}

func (o *Objects) addPod(x *podObject) error {
	if o.role == Manifest {
		w, err := x.workload()
		o.Workloads = append(o.Workloads, w)
		return err
	}
	m := &x.Metadata
	p := &Pod{Node: o.intern(x.Spec.NodeName), name: m.name(), namespace: o.intern(m.namespace()), terminating: m.DeletionTimestamp != ""}
	if x.Status.Phase == "Succeeded" || x.Status.Phase == "Failed" || p.terminating && p.Node == "" {
		return nil
	}
	controller := m.controller()
	p.owner = owner{o.intern(controller.Kind), o.intern(controller.Name)}
	p.Labels = labelsOf(m.Labels)
	for i, label := range p.Labels {
		p.Labels[i] = o.intern(label)
	}
	x.Spec.dropLabelKeys()
	spec, err := x.Spec.schedulingSpec(p.Labels)
	if err != nil {
		return fmt.Errorf("spec.%w", err)
	}
	if p.Node != "" {
		spec.Held = x.held()
	} else {
		p.Nominated = x.Status.NominatedNodeName
	}
	if p.IsDaemon() {
		p.Pin = o.intern(spec.takePin())
	}
	p.Claims = x.Spec.claimNames()
	key := Digest(spec)
	if o.specs[key] == nil {
		o.specs[key] = spec
	}
	p.Spec = o.specs[key]
	o.Pods = append(o.Pods, p)
	return nil
}

// Digest identifies a value that is too large or too nested to be the key of a map.
func Digest(value any) [sha256.Size]byte {
	data, err := json.Marshal(value, json.Deterministic(true), lenient)
	if err != nil {
		panic(err) // the types have only text and numbers
	}
	return sha256.Sum256(data)
}

func (o *Objects) intern(text string) string {
	if known, ok := o.interned[text]; ok {
		return known
	}
	o.interned[text] = text
	return text
}

func (o *Objects) addWorkload(x *workloadObject, kind string) error {
	w, err := x.workload(kind)
	switch {
	case err != nil:
	case o.role == Manifest:
		o.Workloads = append(o.Workloads, w)
	case x.isFinished() || x.Metadata.DeletionTimestamp != "" || w.controller.Kind == "Deployment":
	case w.IsDaemonSet():
		o.DaemonSets = append(o.DaemonSets, w)
	case w.suspended:
		o.Idle = append(o.Idle, w)
	default:
		o.active = append(o.active, w)
		o.replicas[w.FullName()] = w.replicas
	}
	return err
}

func (o *Objects) addCronJob(x *cronJobObject) error {
	w, err := x.workload()
	switch {
	case err != nil:
	case o.role == Manifest:
		o.Workloads = append(o.Workloads, w)
	default:
		o.Idle = append(o.Idle, w)
	}
	return err
}

// Replicas is how many pods w would run in this dump, which has some of them present.
// With no number of its own, as under an autoscaler, it keeps the dump's.
func (o *Objects) Replicas(w *Workload, present int) (replicas int, kept bool) {
	stated, listed := o.replicas[w.FullName()]
	switch {
	case w.statesReplicas || !listed && present == 0:
		return w.replicas, false
	case listed: // a rollout may have more pods for a time
		return stated, true
	default:
		return present, true
	}
}
