package measure

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// Child is a copy of this program that holds one scheduler. Schedulers in one heap would pay
// for each other's collections, and could not each have their own setting of the collector.
// A child is frozen between its samples, so that it takes nothing from the others.
type Child struct {
	cmd     *exec.Cmd
	asks    io.WriteCloser
	answers *json.Decoder
}

// StartChild runs this program with more flags, which must lead it to [Serve]. It returns once the child is
// warm. An empty gogc leaves the collector to the child.
func StartChild(ctx context.Context, gogc string, flags ...string) (*Child, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &Child{cmd: exec.CommandContext(ctx, program, slices.Concat(os.Args[1:], flags)...)}
	c.cmd.Env, c.cmd.Stderr = append(os.Environ(), "GOGC="+gogc), os.Stderr
	if c.asks, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.answers = json.NewDecoder(answers)
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := c.await(); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

// Sample has the child take one.
func (c *Child) Sample() (Sample, error) {
	if err := c.cmd.Process.Signal(syscall.SIGCONT); err != nil {
		return Sample{}, err
	}
	if _, err := fmt.Fprintln(c.asks); err != nil {
		return Sample{}, err
	}
	return c.await()
}

func (c *Child) await() (sample Sample, _ error) {
	if err := c.answers.Decode(&sample); err != nil {
		return sample, fmt.Errorf("no sample came from %v: %w", c.cmd.Args[1:], err)
	}
	return sample, c.cmd.Process.Signal(syscall.SIGSTOP)
}

// Kill returns once the child has gone.
func (c *Child) Kill() {
	_ = c.cmd.Process.Kill() // it may have ended already
	_ = c.cmd.Wait()         // it was killed, or has said why it failed
}

// Serve is the child's side. It says when it is warm, and then takes a sample for each line of its input.
func Serve(s *Steady, span Span) error {
	if err := s.WarmUp(span); err != nil {
		return err
	}
	answers := json.NewEncoder(os.Stdout)
	if err := answers.Encode(Sample{}); err != nil {
		return err
	}
	asks := bufio.NewScanner(os.Stdin)
	for asks.Scan() {
		sample, err := s.Sample(span)
		if err != nil {
			return err
		}
		if err := answers.Encode(sample); err != nil {
			return err
		}
	}
	return asks.Err()
}
