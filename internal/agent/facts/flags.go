package facts

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// The defaults of the attribute script.
const (
	DefaultScriptInterval = time.Minute
	DefaultScriptTimeout  = 30 * time.Second
)

// Flags holds the flags of "berth start" as they were typed, one entry for each use.
type Flags struct {
	Settings  []string // -s KEY=VALUE
	Attrs     []string // --attr NAME[:TYPE]=VALUE
	Devices   []string // --device RESOURCE=NAME,...
	Resources string   // --resources NAME=AMOUNT,...

	Script         string        // --attr-script
	ScriptInterval time.Duration // --attr-script-interval; zero is the default
	ScriptTimeout  time.Duration // --attr-script-timeout; zero is the default

	// ClearResources and ClearScript tell a flag that was given as '' from one that was left out.
	ClearResources, ClearScript bool
	// ForgetMissingGPUs ends the warnings about the cards that are missing at this start.
	ForgetMissingGPUs bool
	// Imaginary is for a made-up node, which has none of this machine's GPUs.
	Imaginary bool
}

// Stated is what the flags and the environment say about a node. Each list and
// map is nil if its flag was not given, and empty if that was given as empty.
type Stated struct {
	labels, attrs []fleet.Attribute
	// amounts has an entry for each stated resource, zero ones too.
	amounts           map[string]int64
	devices           map[string][]string
	script            script // zero in what was not given
	scriptGiven       bool
	imaginary         bool
	forgetMissingGPUs bool
}

// Parse reads the flags and $INIT_LABELS. It creates nothing.
func Parse(f Flags) (*Stated, error) {
	s := &Stated{scriptGiven: f.Script != "" || f.ClearScript, imaginary: f.Imaginary}
	if f.Resources != "" || f.ClearResources {
		s.amounts = map[string]int64{}
	}
	var err error
	if s.labels, err = statedLabels(f.Settings); err != nil {
		return nil, err
	}
	if f.Attrs != nil {
		if s.attrs, err = parseAttrs(f.Attrs); err != nil {
			return nil, err
		}
	}
	if err := s.parseResources(f.Resources); err != nil {
		return nil, fmt.Errorf("--resources: %w", err)
	}
	if err := s.parseDevices(f.Devices); err != nil {
		return nil, fmt.Errorf("--device: %w", err)
	}
	clearsDevices := s.devices != nil && len(s.devices) == 0
	s.forgetMissingGPUs = f.ForgetMissingGPUs || clearsDevices
	if s.script, err = parseScriptFlags(f); err != nil {
		return nil, err
	}
	return s, nil
}

const labelsSetting = "function_agent.env.INIT_LABELS"

func statedLabels(settings []string) ([]fleet.Attribute, error) {
	place := "INIT_LABELS"
	text, given := os.LookupEnv(place)
	for i, setting := range settings {
		key, value, ok := strings.Cut(setting, "=")
		key = strings.TrimSpace(key)
		switch {
		case key != labelsSetting:
			return nil, fmt.Errorf("-s: there is no setting %q; the only one is %s", key, labelsSetting)
		case !ok:
			return nil, fmt.Errorf(`-s %s has no value; write -s '%[1]s={"key":"value"}'`, key)
		case i > 0:
			return nil, fmt.Errorf("-s %s is given twice; put all labels in one object", key)
		}
		place, text, given = "-s "+key, value, true
	}
	if !given {
		return nil, nil
	}
	labels, err := parseLabels(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	return labels, nil
}

var furtherAttribute = regexp.MustCompile(`,\s*[\pL\d_./:-]+\s*=`)

func parseAttrs(texts []string) ([]fleet.Attribute, error) {
	list := attributeList{}
	for _, text := range texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if err := list.addFlag(text); err != nil {
			return nil, fmt.Errorf("--attr %.80q: %w", text, err)
		}
	}
	return list, nil
}

func (l *attributeList) addFlag(text string) error {
	key, value, _ := strings.Cut(text, "=")
	name, word, typed := strings.Cut(key, ":")
	value = strings.TrimSpace(value)
	quoted := len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"'
	if quoted {
		value = value[1 : len(value)-1]
	} else if furtherAttribute.MatchString(value) {
		return errors.New("this looks like several attributes; give --attr once for each, or put double quotes round the value")
	}
	var t fleet.Type
	if typed {
		var err error
		if t, err = fleet.ParseType(word); err != nil {
			return fmt.Errorf("%w, as in NAME:TYPE=VALUE, or write NAME=VALUE", err)
		}
	}
	return l.add(name, value, t)
}

func (s *Stated) parseResources(text string) error {
	var all job.Resources
	for item := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, amount, ok := strings.Cut(item, "=")
		name = clean(name)
		if !ok {
			return fmt.Errorf("%q has no amount; write cpu=8,memory=32Gi,gpu=2", name)
		}
		if _, ok := s.amounts[name]; ok {
			return fmt.Errorf("%s is given twice; keep one", name)
		}
		if err := all.Set(name, amount); err != nil {
			return err
		}
		s.amounts[name] = all.Get(name)
	}
	if all.GPU%1000 != 0 {
		return errors.New("gpu: a node has whole devices; round it")
	}
	return all.Check()
}

func (s *Stated) parseDevices(texts []string) error {
	if texts == nil {
		return nil
	}
	isBlank := func(text string) bool { return strings.TrimSpace(text) == "" }
	var err error
	if s.devices, err = ParseDevices(slices.DeleteFunc(slices.Clone(texts), isBlank)); err != nil {
		return err
	}
	for resource, names := range s.devices {
		if resource == "cpu" || resource == "memory" {
			return fmt.Errorf("%s has no devices; state it with --resources", resource)
		}
		count, err := deviceAmount(resource, names)
		if err != nil {
			return err
		}
		if amount, ok := s.amounts[resource]; ok && amount != count {
			return fmt.Errorf("%s has %d names, but --resources says %s; leave it out of --resources",
				resource, len(names), job.FormatQuantity(resource, amount))
		}
	}
	return nil
}

// deviceAmount is how much of a resource so many devices are.
func deviceAmount(resource string, names []string) (int64, error) {
	var count job.Resources
	err := count.Set(resource, fmt.Sprint(len(names)))
	return count.Get(resource), err
}

func parseScriptFlags(f Flags) (script, error) {
	if f.ScriptInterval < 0 || f.ScriptTimeout < 0 {
		return script{}, errors.New("--attr-script-interval and --attr-script-timeout cannot be negative; write a duration such as 30s")
	}
	s := script{interval: f.ScriptInterval, timeout: f.ScriptTimeout}
	if f.Script == "" {
		return s, nil
	}
	var err error
	if s.path, err = filepath.Abs(f.Script); err == nil {
		_, err = exec.LookPath(s.path)
	}
	if err != nil {
		return script{}, fmt.Errorf("--attr-script: %w; give the path of an executable file (chmod +x)", cmp.Or(errors.Unwrap(err), err))
	}
	return s, nil
}
