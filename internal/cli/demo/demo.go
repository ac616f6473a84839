package demo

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
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Command makes 'berth demo'.
func Command(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try Berth on a small cluster that leaves nothing behind",
		Long: `Start a real server and agents in a temporary directory, and run the example jobs. The
demo shows where each job was placed, and why one of them cannot run anywhere. The
cluster stays up for you to try until Ctrl-C, which removes it.`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	once := cmd.Flags().Bool("once", false, "clean up and exit after the examples")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// No signal cuts the clean-up short; it has a time limit of its own.
		defer session.HoldSignals(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)()
		ctx, stop := session.Interruptible(cmd.Context(), syscall.SIGHUP)
		defer stop()
		box := &sandbox{version: cmd.Root().Version}
		err := run(ctx, sess, box, *once)
		if ctx.Err() != nil {
			err = nil
		}
		if err = errors.Join(err, box.close()); err == nil {
			sess.Notef("the demo has stopped its jobs and removed its files")
		}
		return err
	}
	return cmd
}

func run(ctx context.Context, sess *session.Session, box *sandbox, once bool) error {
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
	sess.Stdout.Linef("%s", terminal.Bold("A server and "+terminal.Plural(len(snapshot.Nodes), "agent")+" are up. The processes are real; the hardware is made up."))
	printFleet(sess, snapshot.Nodes)
	for _, name := range examples.Jobs() {
		if err := showExample(ctx, sess, box, name, snapshot.Nodes); err != nil {
			return err
		}
	}
	lost := sess.Stdout.Err()
	if once || lost != nil {
		return lost
	}
	external, err := addBackdrop(ctx, box)
	if err != nil {
		return err
	}
	// The link signs an admin in, and anything but a terminal may be a log.
	link := "'berth ui', below, prints a link"
	if sess.Stdout.IsTerminal() {
		link, err = box.client.ConsoleLink(ctx)
		if err != nil {
			return err
		}
	}
	sess.Stdout.Linef("\n%s\n", terminal.Bold("See it in the console, where "+terminal.Plural(external, "external node")+", four owners' work and a made-up month of usage fill it out:"))
	sess.Stdout.Linef("  %s", link)
	sess.Stdout.Linef("\n%s\n", terminal.Bold("It stays up until Ctrl-C. In another terminal:"))
	sess.Stdout.Linef("  export BERTH_ADDR=%s BERTH_TOKEN=$(cat %s)", box.server.Addr, terminal.ShellWord(box.tokenFile()))
	t := sess.Stdout.Table()
	t.Indent = "  "
	t.Row("berth ui", terminal.Faint("# a new link; each works once"))
	t.Row("berth ps web", terminal.Faint("# what runs where"))
	t.Row("berth queue", terminal.Faint("# who is next, and why"))
	t.Row("berth run --on zone=west --with app=db -- env", terminal.Faint("# run something of your own"))
	t.Row("berth plan --without rack=r2", terminal.Faint("# what if a rack failed?"))
	t.Row("berth attr set gpu-3 driver=550.90.07", terminal.Faint("# finetune then starts by itself"))
	t.Print()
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

func printFleet(sess *session.Session, nodes []fleet.Node) {
	sess.Stdout.Linef("")
	t := sess.Stdout.Table("NODE", "CAPACITY", "ATTRIBUTES")
	t.Indent = "  "
	for _, n := range nodes {
		t.Row(n.ID, n.Resources, attributesOf(n, func(string) bool { return true }))
	}
	t.Print()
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

func showExample(ctx context.Context, sess *session.Session, box *sandbox, name string, nodes []fleet.Node) error {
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
	sess.Stdout.Linef("\n%s\n%s", terminal.Bold("$ berth run -d -f examples/"+name), terminal.Faint("# "+comment))
	answer, err := c.Submit(ctx, spec)
	if err != nil {
		return err
	}
	if answer.Job.Waiting > 0 {
		x, err := c.Explain(ctx, client.Question{Name: spec.Name})
		if err == nil {
			sess.Stdout.Linef("%s", terminal.Bold("$ berth explain "+spec.Name))
			show.Explanation(sess, x, false)
		}
		return err
	}
	instances, err := client.Collect(c.Instances(ctx, client.InstanceQuery{Job: client.ByID(answer.Job.ID)}))
	if err != nil {
		return err
	}
	t := sess.Stdout.Table()
	t.Indent = "  "
	for _, in := range instances {
		said, err := firstLine(ctx, c, in)
		if err != nil {
			return err
		}
		n := nodes[slices.IndexFunc(nodes, func(n fleet.Node) bool { return n.ID == in.Node })]
		cells := []any{show.Instance(in.Job, in.Index), terminal.Green(in.Node)}
		deciding := attributesOf(n, func(name string) bool { return mentions(spec, name) })
		if deciding != "" {
			cells = append(cells, deciding)
		}
		t.Row(append(cells, `"`+said+`"`)...)
	}
	t.Print()
	if spec.Restart != job.RestartAlways {
		_, err = c.Wait(ctx, client.ByID(answer.Job.ID))
	}
	return err
}

// mentions reports whether a job's placement depends on an attribute.
func mentions(j job.Job, name string) bool {
	names := append([]string{j.Together}, j.Pack...)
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
		text = append(text, piece.Data...)
		if bytes.Contains(text, []byte("\n")) {
			break
		}
	}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return string(line), nil
}
