// Package kube reads Kubernetes' objects, and translates nodes and pods into
// Berth's nodes and jobs. A translated pod fits exactly the nodes that pass
// kube-scheduler's filters; what cannot be kept so is named in a caveat.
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

// Objects is what one file holds.
type Objects struct {
	Nodes []*Node
	// Pods are those of a Dump, bound or waiting.
	Pods []*Pod
	// Workloads are those of a Manifest.
	Workloads []*Workload
	// DaemonSets are those that a Dump lists, and Idle its CronJobs and suspended Jobs, which want no pod now.
	DaemonSets, Idle []*Workload

	role       Role
	namespaces map[string]labels
	// These add to new pods, and the next two tie pods to nodes.
	limitRanges    map[string]limitRange
	runtimeClasses map[string]*runtimeClassObject
	claims         map[string]claim
	volumes        map[string]tie

	// wanted are the workloads of a Dump that should have pods.
	wanted []*Workload
	// replicas has what each of them states, by its full name.
	replicas map[string]int
	seen     map[string]struct{}
	// needs and texts let like pods share their memory.
	needs map[[sha256.Size]byte]*needs
	texts map[string]string

	passedOver map[string]int
	remarks    Remarks
}

// NewObjects returns an empty set.
func NewObjects(role Role) *Objects {
	return &Objects{
		role: role, namespaces: map[string]labels{}, replicas: map[string]int{}, seen: map[string]struct{}{},
		needs: map[[sha256.Size]byte]*needs{}, texts: map[string]string{}, passedOver: map[string]int{},
		limitRanges: map[string]limitRange{}, runtimeClasses: map[string]*runtimeClassObject{}, claims: map[string]claim{}, volumes: map[string]tie{},
	}
}

// groups has the API group of each kind that is read: other groups have kinds of the same names.
var groups = map[string]string{
	"Node": "", "Pod": "", "Namespace": "", "LimitRange": "", "PersistentVolume": "", "PersistentVolumeClaim": "", "ReplicationController": "",
	"Deployment": "apps", "StatefulSet": "apps", "ReplicaSet": "apps", "DaemonSet": "apps",
	"Job": "batch", "CronJob": "batch", "RuntimeClass": "node.k8s.io",
}

// Add reads one object from its JSON. kind is for one that states none, as in a PodList.
func (o *Objects) Add(data []byte, kind string) error {
	if string(data) == "null" {
		return nil // a template had nothing to write, and kubectl passes over that too
	}
	version, kind, err := identify(data, kind)
	if err != nil {
		return err
	}
	group, known := groups[kind]
	if own, _, grouped := strings.Cut(version, "/"); known && grouped && own != group && own != "extensions" {
		kind, known = kind+"."+own, false
	}
	for right := range groups {
		if !known && strings.EqualFold(strings.TrimSpace(kind), right) {
			return fmt.Errorf("there is no kind %q; write %s", kind, right)
		}
	}
	// Only the cluster can say which nodes there are, and which volume a claim has.
	isState := kind == "Node" || kind == "PersistentVolume" || kind == "PersistentVolumeClaim"
	switch {
	case isList(kind):
		return o.addList(data, strings.TrimSuffix(kind, "List"))
	case !known || isState && o.role == Manifest:
		o.passedOver[kind]++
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

func add[T any](o *Objects, data []byte, kind string, about func(*T) *metadata, keep func(*T) error) error {
	object := new(T)
	err := decode(data, object)
	m := about(object)
	name := strings.TrimSpace(kind + " " + title(m.namespace(), m.name()))
	if _, twice := o.seen[name]; err == nil && twice && m.Name != "" {
		if o.role == Dump {
			o.remarks.Add(name, "is listed twice, and only the first is read")
			return nil
		}
		err = errors.New("it is given twice; rename or drop one")
	}
	if o.seen[name] = struct{}{}; err == nil && m.name() == "" {
		err = errors.New("it has no metadata.name; give one")
	}
	if err == nil && o.role == Manifest {
		for _, field := range unknownFields(data, object) {
			o.remarks.Add(name, "has a field that Berth does not know, and passes over: "+field)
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
	pairs := map[string]string{namespaceName: x.Metadata.Name}
	maps.Copy(pairs, x.Metadata.Labels)
	o.namespaces[x.Metadata.Name] = labelsOf(pairs)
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
	if _, stated := n.allocatable.Named[podSlot]; !stated {
		n.allocatable.Named[podSlot] = defaultPodSlots
		o.remarks.Add("Node "+n.Name, fmt.Sprintf("states no limit on pods, so the usual %d is taken", defaultPodSlots))
	}
	if x.allocatable()[gpuResource].units() > mostGPUs {
		o.remarks.Add("Node "+n.Name, fmt.Sprintf("has over %d of %s, and only that many are counted", mostGPUs, gpuResource))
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
	p := &Pod{Node: o.shared(x.Spec.NodeName), name: m.name(), namespace: o.shared(m.namespace()), terminating: m.DeletionTimestamp != ""}
	if x.Status.Phase == "Succeeded" || x.Status.Phase == "Failed" || p.terminating && p.Node == "" {
		return nil
	}
	controller := m.controller()
	p.owner = owner{o.shared(controller.Kind), o.shared(controller.Name)}
	p.labels = labelsOf(m.Labels)
	for i, label := range p.labels {
		p.labels[i] = o.shared(label)
	}
	x.Spec.dropLabelKeys()
	own, err := x.Spec.needs(p.labels)
	if err != nil {
		return fmt.Errorf("spec.%w", err)
	}
	if p.Node != "" {
		own.Held = x.held()
	} else {
		p.Nominated = x.Status.NominatedNodeName
	}
	if p.IsDaemon() {
		p.Pin = o.shared(own.takePin())
	}
	p.claims = x.Spec.claimNames()
	key := digest(own)
	if o.needs[key] == nil {
		o.needs[key] = own
	}
	p.needs, o.Pods = o.needs[key], append(o.Pods, p)
	return nil
}

func digest(value any) [sha256.Size]byte {
	data, err := json.Marshal(value, json.Deterministic(true), lenient)
	if err != nil {
		panic(err) // the types have only text and numbers
	}
	return sha256.Sum256(data)
}

func (o *Objects) shared(text string) string {
	if known, ok := o.texts[text]; ok {
		return known
	}
	o.texts[text] = text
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
		o.wanted, o.replicas[w.FullName()] = append(o.wanted, w), w.replicas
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
	switch stated, listed := o.replicas[w.FullName()]; {
	case w.statesReplicas || !listed && present == 0:
		return w.replicas, false
	case listed: // a rollout may have more pods for a time
		return stated, true
	default:
		return present, true
	}
}
