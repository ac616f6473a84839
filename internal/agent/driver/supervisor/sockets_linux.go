package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// HoldsSocket reports whether one of the instance's processes has a socket open, given its inode and its owner.
func (p *Process) HoldsSocket(inode uint64, uid uint32) bool {
	var in intent
	if readRecord(p.dir, intentFile, &in) != nil {
		return false
	}
	return slices.ContainsFunc(marked(in.Mark), func(t proc) bool { return t.holdsSocket(inode, uid) })
}

// holdsSocket goes by the account alone where a process's descriptors are hidden, as they
// are from root in most containers. One that is hidden for being root's proves nothing.
func (t proc) holdsSocket(inode uint64, uid uint32) bool {
	dir, wanted := fmt.Sprintf("/proc/%d/fd/", t.pid), fmt.Sprintf("socket:[%d]", inode)
	descriptors, err := os.ReadDir(dir)
	hidden := errors.Is(err, fs.ErrPermission)
	for _, fd := range descriptors {
		target, err := os.Readlink(dir + fd.Name())
		if target == wanted {
			return true
		}
		hidden = hidden || errors.Is(err, fs.ErrPermission)
	}
	info, err := os.Stat(dir)
	return hidden && err == nil && uid != 0 && info.Sys().(*syscall.Stat_t).Uid == uid
}
