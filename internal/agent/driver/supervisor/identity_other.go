//go:build !linux || !(amd64 || arm64)

package supervisor

import "syscall"

// These change the whole process.

func setGroups(groups []int) error  { return syscall.Setgroups(groups) }
func setEffectiveGID(gid int) error { return syscall.Setegid(gid) }
func setEffectiveUID(uid int) error { return syscall.Seteuid(uid) }
