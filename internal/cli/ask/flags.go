package ask

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/files/nodetext"
)

// questionFlags say which cluster a question is about, and what to suppose of it.
type questionFlags struct {
	cluster, columns, where string
	namespace               string
	without, set            []string
	format                  *cmdline.Format
}

func addQuestionFlags(cmd *cobra.Command) *questionFlags {
	q, f := &questionFlags{}, cmd.Flags()
	f.StringVar(&q.cluster, "cluster", "", "use a cluster `FILE` instead of a server: YAML, JSON, CSV, .xlsx, or a dump from kubectl")
	f.StringVar(&q.columns, "columns", "", "the `COLUMNS` of a CSV or .xlsx file that hold node names and capacity: node=asset,cpu=cores,memory=ram_gib:Gi")
	f.StringArrayVar(&q.without, "without", nil, "suppose that the nodes matching `SELECTOR` are gone, and their instances must be placed again")
	f.StringArrayVar(&q.set, "set", nil, "suppose that the nodes matching --where have the attribute `NAME=VALUE`")
	f.StringVar(&q.where, "where", "", "apply --set to the nodes that match `SELECTOR`")
	f.StringVarP(&q.namespace, "namespace", "n", "", "the `NAMESPACE` of Kubernetes workloads that name none (default: default)")
	q.format = cmdline.AddFormatFlag(cmd)
	return q
}

func (q *questionFlags) whatIf() (fleet.WhatIf, error) {
	whatIf := fleet.WhatIf{Without: q.without}
	if (q.set == nil) != (q.where == "") {
		return whatIf, session.Usagef("--set and --where go together, as in --set disk=ssd --where rack=r1; --where NODE_ID picks every node")
	}
	if q.set == nil {
		return whatIf, nil
	}
	nodes := fleet.NodeAttributes{Where: q.where}
	for _, text := range q.set {
		attribute, err := nodetext.ParseAttribute(text)
		if err != nil {
			return whatIf, session.Usagef("--set: %w", err)
		}
		nodes.Attributes = append(nodes.Attributes, attribute)
	}
	whatIf.Changes = []fleet.Change{{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{nodes}}}
	return whatIf, nil
}
