package cli

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/examples"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try Berth on a small cluster that leaves nothing behind",
		Long: `Start a real server and agents in a temporary directory, run the example jobs, and
show where each went and why one cannot go anywhere. It stays up until Ctrl-C.`,
		Args: between(0, 0),
	}
	once := cmd.Flags().Bool("once", false, "clean up and exit after the examples")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// No signal cuts the clean-up short; it has a time limit of its own.
		defer holdSignals(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)()
		ctx, stop := interruptible(cmd.Context(), syscall.SIGHUP)
		defer stop()
		box := &sandbox{}
		err := a.demo(ctx, box, *once)
		if ctx.Err() != nil {
			err = nil
		}
		if err = errors.Join(err, box.close()); err == nil {
			a.notef("the demo has stopped its jobs and removed its files")
		}
		return err
	}
	return cmd
}

func (a *app) demo(ctx context.Context, box *sandbox, once bool) error {
	file, _, err := example("cluster.yaml")
	if err != nil {
		return err
	}
	snapshot, err := clusterfile.Read(file, nil)
	if err != nil {
		return err
	}
	if err := box.open(ctx, snapshot); err != nil {
		return err
	}
	a.stdout.linef("%s", bold("A server and "+plural(len(snapshot.Nodes), "agent")+" are up. The processes are real; the hardware is made up."))
	a.printFleet(snapshot.Nodes)
	for _, name := range examples.Jobs() {
		if err := a.showExample(ctx, box, name, snapshot.Nodes); err != nil {
			return err
		}
	}
	if lost := a.stdout.failure(); once || lost != nil {
		return lost
	}
	crowd, err := addCrowd(ctx, box.client)
	if err != nil {
		return err
	}
	// The link signs an admin in, and anything but a terminal may be a log.
	link := "'berth ui', below, prints a link"
	if isTerminal(a.stdout.w) {
		if link, err = box.client.ConsoleLink(ctx); err != nil {
			return err
		}
	}
	a.stdout.linef("\n%s\n", bold("See it in the console, where "+plural(crowd, "external node")+" and their work now fill out the map:"))
	a.stdout.linef("  %s", link)
	a.stdout.linef("\n%s\n", bold("It stays up until Ctrl-C. In another terminal:"))
	a.stdout.linef("  export BERTH_ADDR=%s BERTH_TOKEN=$(cat %s)", box.server.Addr, shellWord(box.tokenFile()))
	t := a.stdout.table()
	t.indent = "  "
	t.row("berth ui", faint("# a new link; each works once"))
	t.row("berth ps web", faint("# what runs where"))
	t.row("berth run --on zone=west --with app=db -- env", faint("# run something of your own"))
	t.row("berth plan --without rack=r2", faint("# what if a rack failed?"))
	t.row("berth attr set gpu-3 driver=550.90.07", faint("# finetune then starts by itself"))
	t.print()
	select {
	case <-ctx.Done():
		return nil
	case err := <-box.failed:
		return err
	}
}

// example also gives the comment on the file's first line, which says what it shows.
func example(name string) (file *files.File, comment string, err error) {
	text, err := examples.Files.ReadFile(name)
	if err != nil {
		return nil, "", err
	}
	comment, _, _ = strings.Cut(strings.TrimPrefix(string(text), "# "), "\n")
	file, err = files.Read("examples/"+name, bytes.NewReader(text))
	return file, comment, err
}

func (a *app) printFleet(nodes []fleet.Node) {
	a.stdout.linef("")
	t := a.stdout.table("NODE", "CAPACITY", "ATTRIBUTES")
	t.indent = "  "
	for _, n := range nodes {
		t.row(n.ID, n.Resources, attributesOf(n, func(string) bool { return true }))
	}
	t.print()
}

func attributesOf(n fleet.Node, wanted func(name string) bool) string {
	var pairs []string
	for _, attribute := range n.Attributes {
		if wanted(attribute.Name) {
			pairs = append(pairs, strings.TrimSuffix(attribute.Name+"="+attribute.Value, "="))
		}
	}
	return strings.Join(pairs, " ")
}

func (a *app) showExample(ctx context.Context, box *sandbox, name string, nodes []fleet.Node) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	file, comment, err := example(name)
	if err != nil {
		return err
	}
	jobs, err := jobfile.Read(file, jobfile.Options{})
	if err != nil {
		return err
	}
	c, spec := box.client, jobs[0]
	a.stdout.linef("\n%s\n%s", bold("$ berth run -d -f examples/"+name), faint("# "+comment))
	answer, err := c.Submit(ctx, spec)
	if err != nil {
		return err
	}
	if answer.Job.Waiting > 0 {
		x, err := c.Explain(ctx, client.Question{Name: spec.Name})
		if err == nil {
			a.stdout.linef("%s", bold("$ berth explain "+spec.Name))
			a.printExplanation(x, false)
		}
		return err
	}
	instances, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Job: client.ByID(answer.Job.ID)}))
	if err != nil {
		return err
	}
	t := a.stdout.table()
	t.indent = "  "
	for _, in := range instances {
		said, err := firstLine(ctx, c, in)
		if err != nil {
			return err
		}
		n := nodes[slices.IndexFunc(nodes, func(n fleet.Node) bool { return n.ID == in.Node })]
		cells := []any{instanceName(in.Job, in.Index), green(in.Node)}
		if deciding := attributesOf(n, func(name string) bool { return mentions(spec, name) }); deciding != "" {
			cells = append(cells, deciding)
		}
		t.row(append(cells, `"`+said+`"`)...)
	}
	t.print()
	if spec.Restart != job.RestartAlways {
		_, err = c.Wait(ctx, client.ByID(answer.Job.ID))
	}
	return err
}

// mentions reports whether a job's placement depends on an attribute.
func mentions(j job.Job, name string) bool {
	names := []string{j.Together}
	for _, rule := range j.Affinities {
		names = append(names, rule.Scope)
		for _, operator := range rule.Selector {
			names = append(names, operator.Key)
		}
	}
	for _, spread := range j.Spread {
		names = append(names, spread.Over)
	}
	return slices.Contains(names, name)
}

func firstLine(ctx context.Context, c *client.Client, in report.Instance) (string, error) {
	var text []byte
	for piece, err := range c.Logs(ctx, client.LogQuery{Instance: in.ID, Follow: true}) {
		if err != nil {
			return "", err
		}
		if text = append(text, piece.Data...); bytes.Contains(text, []byte("\n")) {
			break
		}
	}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return string(line), nil
}
