package measure

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/workload"
)

// CompareEach has compare measure each workload, and saves the figures as they come if the
// size is the standard one. A failure is logged, and does not keep the other workloads from running.
func CompareEach(ctx context.Context, names []string, size workload.Size, path string, compare func(name string) (figures.Comparison, error)) error {
	var failed []string
	for _, name := range names {
		comparison, err := compare(name)
		if err == nil && size == workload.Standard {
			err = figures.Save(path, comparison)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			log.Print(err)
			failed = append(failed, name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these failed: %s", strings.Join(failed, ","))
	}
	return nil
}
