package supervisor

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// inheritedEnvironment is a list of what passes and not of what is kept back:
// a token may be in the agent's environment under any name.
func inheritedEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		switch name {
		case "PATH", "LD_LIBRARY_PATH", "LANG", "TZ", "HOME", "TMPDIR":
			return false
		default:
			return !strings.HasPrefix(name, "LC_")
		}
	})
}

// environment is the whole of a command's variables, but for those that name
// what is made for it.
func environment(a account, stated map[string]string) map[string]string {
	env := map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": a.home, "USER": a.name, "LOGNAME": a.name}
	for _, entry := range inheritedEnvironment() {
		name, value, _ := strings.Cut(entry, "=")
		agentsOwn := name == "HOME" || name == "TMPDIR"
		if !agentsOwn || !a.other {
			env[name] = value
		}
	}
	maps.Copy(env, stated)
	return env
}

// restoreVariable returns what makes a variable of this process as it is now.
func restoreVariable(name string) func() {
	value, isSet := os.LookupEnv(name)
	if !isSet {
		return func() { _ = os.Unsetenv(name) }
	}
	return func() { _ = os.Setenv(name, value) } // it was valid before
}

// hideInheritedFiles keeps from commands the agent's socket, and whatever was open in the shell that started the agent.
func hideInheritedFiles() {
	syscall.CloseOnExec(agentFD)
	for _, dir := range []string{"/proc/self/fd", "/dev/fd"} {
		entries, _ := os.ReadDir(dir) // a system has one or the other
		for _, entry := range entries {
			if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
				syscall.CloseOnExec(fd)
			}
		}
	}
}
