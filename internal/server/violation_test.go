package server

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
)

func TestARefusalGivesItsFieldApartFromItsText(t *testing.T) {
	c, err := cluster.FromSnapshot(fleet.Snapshot{Nodes: []fleet.Node{
		{ID: "n1", Attributes: []fleet.Attribute{{Name: "slot", Value: "1", Type: fleet.Number}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	on := func(selector string) *berthv1.Rule {
		return &berthv1.Rule{Kind: berthv1.Rule_RESOURCE, Type: berthv1.Rule_REQUIRED, Selector: selector}
	}
	for field, spec := range map[string]*berthv1.Job{
		"jobs[0].resources.memory": {Resources: map[string]string{"memory": "x"}},
		"jobs[0].affinities[0]":    {Affinities: []*berthv1.Rule{on("slot=")}},
		"affinities[1]":            {Affinities: []*berthv1.Rule{on("slot=1"), on("slot>v1.2.3")}},
		"count":                    {Count: 100_001},
	} {
		jobs, err := wire.DecodeJobs([]*berthv1.Job{spec})
		if err == nil {
			_, err = c.Plan(cluster.Caller{}, jobs, fleet.WhatIf{})
		}
		got := violationOf(err)
		if got.GetField() != field || !strings.HasSuffix(fmt.Sprint(err), got.GetDescription()) || strings.Contains(got.GetDescription(), field+":") {
			t.Errorf("%v: got {%v}; want the field %s", err, got, field)
		}
	}
	if got := violationOf(errors.New("count: these are only words")); got != nil {
		t.Errorf("an untyped error gave {%v}", got)
	}
}
