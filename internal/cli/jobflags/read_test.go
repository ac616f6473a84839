package jobflags

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

// jobOf reads flags that have no spaces in their values, with a file on standard input.
func jobOf(t *testing.T, file, flags string) job.Job {
	t.Helper()
	cmd := &cobra.Command{}
	f := Add(cmd)
	if err := cmd.ParseFlags(strings.Fields(flags)); err != nil {
		t.Fatal(err)
	}
	sess := session.New(strings.NewReader(file), io.Discard, io.Discard)
	jobs, err := Read(sess, f, cmd.Flags().Args(), jobfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return jobs[0]
}

func TestFlagsSayWhatAFileSays(t *testing.T) {
	flags := jobOf(t, "", `--name db --count 3 --cpu 2 --memory 4Gi --gpu 0.5 --resource fpga=1,licence=2
		--label app:db --label stateful --env A=1 --workdir /srv --restart always --priority -2 --strategy pack
		--on a --not-on b --prefer-on c --prefer-not-on d --with e --not-with f --mutual --prefer-with g --prefer-not-with h
		--required-priority --preferred-priority=false --preferred-anti-other-labels
		--max-per rack=2 --spread zone=1 --spread rack --gang --together zone --tolerate team-x
		--schedule-timeout 1m --time-limit 3d --stop-grace 5s --replace-after never -- ./db --port 1`)
	file := jobOf(t, `
name: db
count: 3
command: [./db, --port, 1]
resources: {cpu: 2, memory: 4Gi, gpu: 0.5, fpga: 1, licence: 2}
labels: [app:db, stateful]
env: {A: 1}
workdir: /srv
restart: always
priority: -2
strategy: pack
affinities: [on: a, not-on: b, prefer-on: c, prefer-not-on: d, with: e, {not-with: f, mutual: true}, prefer-with: g, prefer-not-with: h]
requiredPriority: true
preferredPriority: false
preferredAntiOtherLabels: true
limits: [{per: rack, max: 2}]
spread: [{over: zone, maxSkew: 1}, over: rack]
gang: true
together: zone
tolerate: [team-x]
scheduleTimeout: 1m
timeLimit: 3d
stopGrace: 5s
replaceAfter: never
`, "-f -")
	diff := cmp.Diff(file, flags)
	if diff != "" {
		t.Error(diff)
	}
}

func TestFlagsOverrideOnlyTheirPartOfAFile(t *testing.T) {
	got := jobOf(t, `
command: [old]
count: 2
resources: {cpu: 2, memory: 4Gi}
labels: [a]
env: {A: 1, B: 1}
affinities: [on: x, on: y, not-on: z]
limits: [{max: 1}, {per: rack, max: 4}]
scheduleTimeout: 1m
gang: true
`, "-f - --cpu 1 --label b --env B=2 --on w --max-per node=2 --no-wait --gang=false -- new")
	want := jobOf(t, `
command: [new]
count: 2
resources: {cpu: 1, memory: 4Gi}
labels: [a, b]
env: {A: 1, B: 2}
affinities: [not-on: z, on: w]
limits: [{per: rack, max: 4}, {per: node, max: 2}]
noWait: true
`, "-f -")
	diff := cmp.Diff(want, got)
	if diff != "" {
		t.Error(diff)
	}
}
