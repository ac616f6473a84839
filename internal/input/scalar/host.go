package scalar

import "regexp"

var hostName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?$`)

// IsHostName reports whether another machine could look this name up. A kernel
// takes any bytes as its host's name, and gives "(none)" until it has one.
func IsHostName(name string) bool { return hostName.MatchString(name) }
