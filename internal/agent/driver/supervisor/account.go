package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type account struct {
	name, home string
	uid, gid   int
	groups     []int
	// other is set if it is not the account that the agent runs as.
	other bool
}

// AccountNames returns the name and the number of an account that jobs could run
// as, or says why they could not. The empty name is the agent's own.
func AccountNames(name string) ([]string, error) {
	a, err := lookupAccount(name)
	return slices.Compact([]string{a.name, strconv.Itoa(a.uid)}), err
}

// account is the one that the spec's processes have, with the groups of its devices.
func (s Spec) account() (a account, err error) {
	if s.Owner != nil {
		a, err = s.Owner.account()
	} else {
		a, err = lookupAccount(s.Account)
	}
	a.joinGroupsOf(s.DeviceFiles)
	if s.Container != nil && !s.Container.Rootless {
		a.gid = cmp.Or(a.gid, nogroup)
		a.groups = slices.DeleteFunc(a.groups, func(group int) bool { return group == 0 })
	}
	return a, err
}

func lookupAccount(name string) (account, error) {
	if name == "" {
		a := account{name: strconv.Itoa(os.Geteuid()), home: "/", uid: os.Geteuid(), gid: os.Getegid()}
		if u, err := findUser(a.name); err == nil {
			a.name, a.home = u.Username, u.HomeDir
		}
		return a, nil
	}
	u, err := findUser(name)
	if errors.Is(err, context.DeadlineExceeded) {
		return account{}, nodeFault{fmt.Errorf("looking up the Unix account %q: %w", name, err)}
	}
	if err != nil {
		return account{}, fmt.Errorf("this machine has no Unix account %q; create it, or name another", name)
	}
	groups, err := groupsOf(u)
	if err != nil {
		return account{}, nodeFault{fmt.Errorf("looking up the groups of %q: %w", name, err)}
	}
	var ids []int
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return account{}, fmt.Errorf("the Unix account %q has the id %q, which is not a number", name, text)
		}
		ids = append(ids, id)
	}
	a := account{name: u.Username, home: u.HomeDir, uid: ids[0], gid: ids[1], groups: ids[1:], other: ids[0] != os.Geteuid()}
	if a.other && os.Geteuid() != 0 {
		return account{}, fmt.Errorf("only an agent that runs as root can run jobs as %q", name)
	}
	return a, nil
}

// findUser takes a name or a number. A static binary reads only /etc/passwd for
// itself, so it asks getent about the accounts of LDAP and the like.
func findUser(name string) (*user.User, error) {
	if u, err := user.Lookup(name); err == nil {
		return u, nil
	}
	if u, err := user.LookupId(name); err == nil {
		return u, nil
	}
	entry, err := askNameService("getent", "passwd", "--", name)
	if err != nil {
		return nil, err
	}
	fields := strings.Split(entry, ":")
	if len(fields) < 7 {
		return nil, fmt.Errorf("getent printed %q", entry)
	}
	return &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3], HomeDir: fields[5]}, nil
}

// groupsOf asks id, wherever the account was found: even a local one may be in a directory's groups.
func groupsOf(u *user.User) ([]string, error) {
	groups, err := askNameService("id", "-G", "--", u.Username)
	if errors.Is(err, exec.ErrNotFound) {
		return u.GroupIds()
	}
	return strings.Fields(groups), err
}

func askNameService(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	return string(output), err
}

// impersonate runs steps with the account's permissions. It is for a supervisor only, as on some systems
// the whole process has them meanwhile. On others only this goroutine does, so a step must start no other.
func (a account) impersonate(steps ...func() error) (err error) {
	if a.other {
		// This also keeps the runtime from cloning new threads from this one.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		gid := os.Getegid()
		defer func() { err = errors.Join(err, setEffectiveUID(0), setEffectiveGID(gid)) }()
		if err := errors.Join(setGroups(a.groups), setEffectiveGID(a.gid), setEffectiveUID(a.uid)); err != nil {
			return nodeFault{fmt.Errorf("becoming the account %q: %w; see the agent's --run-as", a.name, err)}
		}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (a account) credential() *syscall.Credential {
	if !a.other {
		return nil
	}
	credential := &syscall.Credential{Uid: uint32(a.uid), Gid: uint32(a.gid)}
	for _, group := range a.groups {
		credential.Groups = append(credential.Groups, uint32(group))
	}
	return credential
}
