package ask

import (
	"context"
	"os"
	"path"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/internal/kube"
	kubeplan "github.com/berth/berth/internal/kube/plan"
	"github.com/berth/berth/internal/kube/read"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// source answers plan, explain and queue. It is a server, a cluster file or a Kubernetes dump.
type source interface {
	Plan(context.Context, []job.Job, fleet.WhatIf) (report.Plan, error)
	Explain(context.Context, client.Question) (report.Explanation, error)
	Queue(context.Context, client.QueueQuery) (report.Queue, error)
	Close()
}

// clusterFile runs the server's own code on a cluster file.
type clusterFile struct{ cluster *cluster.Cluster }

var offlineCaller = cluster.Caller{Name: "admin", Admin: true}

func (o clusterFile) Plan(_ context.Context, jobs []job.Job, whatIf fleet.WhatIf) (report.Plan, error) {
	return o.cluster.Plan(offlineCaller, jobs, whatIf)
}

func (o clusterFile) Explain(_ context.Context, q client.Question) (report.Explanation, error) {
	return o.cluster.Explain(offlineCaller, cluster.Question(q))
}

// Queue leaves out the owners and the times, which a file does not have.
func (o clusterFile) Queue(_ context.Context, q client.QueueQuery) (report.Queue, error) {
	queue := o.cluster.Queue(offlineCaller, cluster.QueueQuery(q))
	for i := range queue.Jobs {
		j := &queue.Jobs[i]
		j.Owner, j.Since, j.StartsBy, j.StartsAbout, j.Blind = "", time.Time{}, nil, nil, false
	}
	return queue, nil
}

func (clusterFile) Close() {}

// kubeDump answers about a Kubernetes cluster.
type kubeDump struct {
	cluster   kubeplan.Cluster
	namespace string
}

func newKubeDump(cluster kubeplan.Cluster, namespace string) kubeDump {
	for _, file := range cluster.Manifests {
		if namespace != "" {
			file.DefaultTo(namespace)
		}
	}
	return kubeDump{cluster, namespace}
}

func (d kubeDump) Plan(_ context.Context, jobs []job.Job, whatIf fleet.WhatIf) (report.Plan, error) {
	return d.cluster.Plan(jobs, whatIf)
}

func (d kubeDump) Explain(_ context.Context, q client.Question) (report.Explanation, error) {
	if q.Index != nil {
		return report.Explanation{}, session.Usagef("pods have names, not indexes; write NAME or NAMESPACE/NAME")
	}
	before, name := path.Split(q.Name)
	if d.namespace != "" && name != "" && d.cluster.Manifests == nil && path.Base(before) != d.namespace {
		q.Name = before + d.namespace + "/" + name // what comes before can only be a kind
	}
	return d.cluster.Explain(kubeplan.Question{Name: q.Name, Job: q.Job, WhatIf: q.WhatIf, All: q.All, Nodes: q.Nodes})
}

func (kubeDump) Queue(context.Context, client.QueueQuery) (report.Queue, error) {
	return report.Queue{}, session.Usagef("a Kubernetes dump has no Berth queue; 'berth plan' shows where its pending pods would go")
}

func (kubeDump) Close() {}

func openSource(sess *session.Session, cmd *cobra.Command, q *questionFlags, manifests []*kube.Objects) (source, error) {
	noDump := session.Usagef("a Kubernetes workload is planned on its own cluster's dump; save 'kubectl get nodes,pods -A -o json', and give that file to --cluster")
	noNamespaces := session.Usagef("--namespace is for a Kubernetes dump, and Berth has no namespaces; drop it")
	switch {
	case cmd.Flags().Changed("cluster"):
	case q.columns != "":
		return nil, session.Usagef("--columns is for a CSV or .xlsx file; add --cluster FILE, or drop it")
	case manifests != nil:
		return nil, noDump
	case q.namespace != "":
		return nil, noNamespaces
	default:
		return sess.Connect()
	}
	columns, err := table.ParseColumns(q.columns)
	if err != nil {
		return nil, session.Usagef("--columns: %w", err)
	}
	var dump *kube.Objects
	snapshot, err := session.ReadFile(sess, q.cluster, func(file *files.File) (s fleet.Snapshot, err error) {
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
		return newKubeDump(kubeplan.Cluster{Dump: dump, Manifests: manifests}, q.namespace), nil
	case manifests != nil:
		return nil, noDump
	case q.namespace != "":
		return nil, noNamespaces
	}
	c, err := cluster.FromSnapshot(snapshot)
	if err != nil {
		return nil, session.Usagef("%s: %w", q.cluster, err)
	}
	return clusterFile{c}, nil
}
