package cmdline

import (
	"fmt"
	"strings"

	"github.com/berth/berth/job"
)

// ParseCaps reads the items of --cap. With mayLift, an amount may be "none".
func ParseCaps(items []string, mayLift bool) (map[string]string, error) {
	caps := map[string]string{}
	for _, item := range items {
		name, amount, ok := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		switch {
		case !ok:
			return nil, fmt.Errorf("%q has no amount; write cpu=8,memory=32Gi,gpu=2", item)
		case caps[name] != "":
			return nil, fmt.Errorf("%s is given twice; keep one", name)
		}
		caps[name] = amount
		if mayLift && amount == "none" {
			amount = "0"
		}
		if err := new(job.Resources).Set(name, amount); err != nil {
			return nil, err
		}
	}
	return caps, nil
}
