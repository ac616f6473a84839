package cli

import (
	"context"
	"os"
	"path"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	tablefile "github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/internal/kube"
	kubeplan "github.com/berth/berth/internal/kube/plan"
	"github.com/berth/berth/internal/kube/read"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// adviser answers plan and explain: a server does, or a cluster file.
type adviser interface {
	Plan(context.Context, []job.Job, fleet.WhatIf) (report.Plan, error)
	Explain(context.Context, client.Question) (report.Explanation, error)
	Close()
}

// offline runs the server's own code on a cluster file.
type offline struct{ cluster *cluster.Cluster }

var offlineCaller = cluster.Caller{Name: "admin", Admin: true}

func (o offline) Plan(_ context.Context, jobs []job.Job, whatIf fleet.WhatIf) (report.Plan, error) {
	return o.cluster.Plan(offlineCaller, jobs, whatIf)
}

func (o offline) Explain(_ context.Context, q client.Question) (report.Explanation, error) {
	return o.cluster.Explain(offlineCaller, cluster.Question(q))
}

func (offline) Close() {}

// dumped answers about a Kubernetes cluster.
type dumped struct {
	cluster   kubeplan.Cluster
	namespace string
}

func newDumped(cluster kubeplan.Cluster, namespace string) dumped {
	for _, file := range cluster.Manifests {
		if namespace != "" {
			file.DefaultTo(namespace)
		}
	}
	return dumped{cluster, namespace}
}

func (d dumped) Plan(_ context.Context, jobs []job.Job, whatIf fleet.WhatIf) (report.Plan, error) {
	return d.cluster.Plan(jobs, whatIf)
}

func (d dumped) Explain(_ context.Context, q client.Question) (report.Explanation, error) {
	if q.Index != nil {
		return report.Explanation{}, usagef("pods have names, not indexes; write NAME or NAMESPACE/NAME")
	}
	if before, name := path.Split(q.Name); d.namespace != "" && name != "" && d.cluster.Manifests == nil && path.Base(before) != d.namespace {
		q.Name = before + d.namespace + "/" + name // what comes before can only be a kind
	}
	return d.cluster.Explain(kubeplan.Question{Name: q.Name, Job: q.Job, WhatIf: q.WhatIf, All: q.All, Nodes: q.Nodes})
}

func (dumped) Close() {}

func (a *app) adviser(cmd *cobra.Command, q *questionFlags, manifests []*kube.Objects) (adviser, error) {
	noDump := usagef("a Kubernetes workload is planned on its own cluster's dump; save 'kubectl get nodes,pods -A -o json', and give that file to --cluster")
	noNamespaces := usagef("--namespace is for a Kubernetes dump, and Berth has no namespaces; drop it")
	switch {
	case cmd.Flags().Changed("cluster"):
	case q.columns != "":
		return nil, usagef("--columns is for a CSV or .xlsx file; add --cluster FILE, or drop it")
	case manifests != nil:
		return nil, noDump
	case q.namespace != "":
		return nil, noNamespaces
	default:
		return a.connect()
	}
	columns, err := tablefile.ParseColumns(q.columns)
	if err != nil {
		return nil, usagef("--columns: %w", err)
	}
	var dump *kube.Objects
	snapshot, err := readFile(a, q.cluster, func(file *files.File) (s fleet.Snapshot, err error) {
		if len(columns) > 0 || !file.IsKubernetes() {
			return clusterfile.Read(file, columns)
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(40) // a large dump's memory is nearly all kept, and would otherwise be doubled
		}
		dump, err = read.Objects(file, kube.Dump)
		return s, err
	})
	switch {
	case err != nil:
		return nil, err
	case dump != nil:
		return newDumped(kubeplan.Cluster{Dump: dump, Manifests: manifests}, q.namespace), nil
	case manifests != nil:
		return nil, noDump
	case q.namespace != "":
		return nil, noNamespaces
	}
	c, err := cluster.FromSnapshot(snapshot)
	if err != nil {
		return nil, usagef("%s: %w", q.cluster, err)
	}
	return offline{c}, nil
}
