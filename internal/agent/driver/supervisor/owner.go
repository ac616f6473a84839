package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Owner is the Unix identity of someone who has no account: a user and group id
// of their own, and a home that only that id can enter.
type Owner struct {
	Name string `json:"name"`
	ID   uint32 `json:"id"`
	// Homes is the directory that holds every owner's home, under their id.
	Homes string `json:"homes"`
}

// Home is the path of the owner's home.
func (o *Owner) Home() string { return filepath.Join(o.Homes, strconv.Itoa(int(o.ID))) }

// account makes the home, the first time that the owner's work comes to the node.
func (o *Owner) account() (account, error) {
	id := int(o.ID)
	a := account{name: "berth-" + o.Name, home: o.Home(), uid: id, gid: id, groups: []int{id}, other: true}
	if info, err := os.Lstat(a.home); err == nil && info.Sys().(*syscall.Stat_t).Uid == o.ID {
		return a, nil
	}
	if err := o.checkUnused(); err != nil {
		return a, nodeFault{err}
	}
	if err := o.makeHome(); err != nil {
		return a, nodeFault{fmt.Errorf("making a home: %w; give the agent another place with --homes", err)}
	}
	return a, nil
}

func (o *Owner) checkUnused() error {
	id := strconv.Itoa(int(o.ID))
	if u, err := findUser(id); err == nil {
		return fmt.Errorf("the account %q has the id %s, which Berth gives to %s; renumber it, or use a token made with --unix-user", u.Username, id, o.Name)
	}
	if _, err := askNameService("getent", "group", id); err == nil {
		return fmt.Errorf("a group has the id %s, which Berth gives to %s; renumber it, or use a token made with --unix-user", id, o.Name)
	}
	return nil
}

// makeHome may run in several supervisors at once.
func (o *Owner) makeHome() error {
	// Whatever the agent's umask, owners must be able to pass through to their homes.
	mask := syscall.Umask(0o022)
	err := os.MkdirAll(o.Homes, 0o711)
	syscall.Umask(mask)
	if err != nil {
		return err
	}
	if err := os.Mkdir(o.Home(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Lchown(o.Home(), int(o.ID), int(o.ID))
}

// checkHome runs as the owner, if there is one.
func (o *Owner) checkHome() error {
	if o == nil {
		return nil
	}
	if _, err := os.Stat(o.Home()); err != nil {
		return nodeFault{fmt.Errorf("jobs cannot reach their homes: %w; open the directories above, or give the agent another place with --homes", err)}
	}
	return nil
}
