package job

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/input/scalar"
)

const (
	// AnyPort is the number in [Job.Ports] that lets the instance's node choose a free port.
	AnyPort = 0
	// MasterPort names the port that index 0 of a gang gets for MASTER_PORT. A job may list it to fix the number.
	MasterPort = "master"
	// MaxPorts is the most ports that a job may list.
	MaxPorts = 16
)

// portName starts with a letter, so that a name never reads as a number.
var portName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,31}$`)

// ParsePort reads "NAME" or "NAME=NUMBER". [Job.Validate] checks the name.
func ParsePort(text string) (name string, number int, err error) {
	name, digits, isFixed := strings.Cut(text, "=")
	if !isFixed {
		return name, AnyPort, nil
	}
	parsed, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || parsed == 0 {
		return "", 0, fmt.Errorf("%.40q is not a port; write a number from 1 to 65535, or the name alone for a free port", digits)
	}
	return name, int(parsed), nil
}

// FixedPorts lists the numbers that the job asks for, in order.
func (j *Job) FixedPorts() (numbers []int) {
	if len(j.Ports) == 0 {
		return nil
	}
	for _, number := range j.Ports {
		if number != AnyPort {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (j *Job) checkPorts() error {
	if len(j.Ports) == 0 {
		return nil
	}
	if len(j.Ports) > MaxPorts {
		return fault("ports", "there are %d; the limit is %d", len(j.Ports), MaxPorts)
	}
	byVariable, byNumber := map[string]string{}, map[int]string{}
	for _, name := range slices.Sorted(maps.Keys(j.Ports)) {
		number, variable := j.Ports[name], scalar.Variable(name)
		switch {
		case !portName.MatchString(name):
			return fault("ports", "%.40q is not a port's name; start with a letter and use up to 32 letters, digits, _ and -, as in http or db=5432", name)
		case number < 0 || number > 65535:
			return fault("ports", "%s: %d is not between 1 and 65535", name, number)
		case number == AnyPort && j.Hold:
			return fault("ports", "a held job runs nothing that could listen on %s; give the number to hold, or drop the port", name)
		case byVariable[variable] != "":
			return fault("ports", "%s and %s would both be BERTH_PORT_%s; rename one", byVariable[variable], name, variable)
		case variable == scalar.Variable(MasterPort) && name != MasterPort && j.IsGang():
			return fault("ports", "a gang has a port named %s already; write %s so, or rename it", MasterPort, name)
		case number != AnyPort && byNumber[number] != "":
			return fault("ports", "%s and %s are both %d; drop one", byNumber[number], name, number)
		}
		byVariable[variable], byNumber[number] = name, name
	}
	return nil
}
