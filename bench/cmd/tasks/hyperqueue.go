package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"time"
)

//go:embed hyperqueue.py
var hyperQueueScript string

// runHyperQueue takes "files" for HyperQueue's default of two files for each task's output, or "none".
func runHyperQueue(output string) func(context.Context, string, func(submitter) error) error {
	return func(ctx context.Context, dir string, use func(submitter) error) error {
		// After a failed task, the script would wait for its marker for ever.
		ctx, cancel := context.WithTimeout(ctx, time.Minute+time.Duration(*tasks)*100*time.Millisecond)
		defer cancel()
		script := exec.CommandContext(ctx, *python, "-I", "-c", hyperQueueScript, dir, strconv.Itoa(*slots), output)
		var complaint bytes.Buffer
		script.Stderr = &complaint
		counts, err := script.StdinPipe()
		if err != nil {
			return err
		}
		answers, err := script.StdoutPipe()
		if err != nil {
			return err
		}
		if err := script.Start(); err != nil {
			return err
		}
		err = use(func(count int) (time.Duration, error) {
			var seconds float64
			fmt.Fprintln(counts, count)
			_, err := fmt.Fscanln(answers, &seconds)
			return time.Duration(seconds * float64(time.Second)), err
		})
		counts.Close()
		if err = errors.Join(err, script.Wait()); err != nil {
			return fmt.Errorf("%w\n%s", err, &complaint)
		}
		return nil
	}
}
