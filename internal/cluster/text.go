package cluster

import "strings"

// lastText makes a text that is often the same as the time before. The history then has one copy of it.
type lastText string

func (last *lastText) join(parts ...string) string {
	rest, isSame := string(*last), true
	for _, part := range parts {
		if isSame {
			rest, isSame = strings.CutPrefix(rest, part)
		}
	}
	if !isSame || rest != "" {
		*last = lastText(strings.Join(parts, ""))
	}
	return string(*last)
}
