package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/cli/session"
)

// unitFlags are those of start that the systemd units give before $BERTH_FLAGS,
// which is the admin's way to change them. There the later value wins, and says so.
var unitFlags = []string{"data-dir", "listen", "no-agent"}

// namedItems has the flags that list NAME=VALUE items, where a name has one
// value, and tells whether commas separate items too.
var namedItems = map[string]bool{"env": false, "set": false, "resource": true, "max-per": true}

// repeatFixes has advice for the flags where a repeat is probably meant to add to the first value.
var repeatFixes = map[string]string{
	"where":     "join the selectors with a comma",
	"columns":   "join the two with a comma",
	"resources": "join the two with a comma",
	"cluster":   "put all the nodes in one file",
}

// guardRepeats keeps every flag of cmd from dropping an earlier value in silence,
// as pflag's own do. A flag takes one value unless it is known to be a list.
func guardRepeats(sess *session.Session, cmd *cobra.Command) {
	guard := func(flag *pflag.Flag) {
		_, guarded := flag.Value.(*singleValue) // a persistent flag is met more than once
		commas, named := namedItems[flag.Name]
		switch {
		case named && isList(flag.Value):
			flag.Value = &namedValues{Value: flag.Value, commas: commas, given: map[string]string{}}
		case guarded || isList(flag.Value):
		case cmd.Name() == "start" && slices.Contains(unitFlags, flag.Name):
			flag.Value = &singleValue{Value: flag.Value, replaced: func(earlier, later string) {
				sess.Notef("--%s is given twice; %s takes the place of %s", flag.Name, later, earlier)
			}}
		default:
			flag.Value = &singleValue{Value: flag.Value, fix: cmp.Or(repeatFixes[flag.Name], "it takes one value, so keep one")}
		}
	}
	cmd.PersistentFlags().VisitAll(guard)
	cmd.Flags().VisitAll(guard)
}

func isList(value pflag.Value) bool {
	if flag, ok := value.(interface{ IsList() bool }); ok {
		return flag.IsList()
	}
	_, ok := value.(pflag.SliceValue)
	return ok
}

// singleValue refuses a second value. The same one again loses nothing, and must
// pass, because cobra parses a line twice to complete it.
type singleValue struct {
	pflag.Value
	given *string
	fix   string
	// replaced, if set, allows a second value, and is told of it.
	replaced func(earlier, later string)
}

func (v *singleValue) Set(text string) error {
	switch {
	case v.given == nil:
	case *v.given == text:
		return nil
	case v.replaced != nil:
		v.replaced(*v.given, text)
	default:
		// The values are left out, as they may be tokens.
		return fmt.Errorf("it is given twice; %s", v.fix)
	}
	v.given = &text
	return v.Value.Set(text)
}

// namedValues refuses a second value for a name in a list.
type namedValues struct {
	pflag.Value
	commas bool
	given  map[string]string
}

func (v *namedValues) Set(text string) error {
	items := []string{text}
	if v.commas {
		items = strings.Split(text, ",")
	}
	for _, item := range items {
		name, _, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		if earlier, ok := v.given[name]; ok && earlier != item {
			return fmt.Errorf("%s is given twice; keep one", name)
		}
		v.given[name] = item
	}
	return v.Value.Set(text)
}
