//go:build linux && (amd64 || arm64)

package supervisor

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// These change only the calling thread. Package syscall's stop and signal every thread, which
// would take an eighth of a short task's CPU. On 32-bit systems the same calls take 16-bit ids.

func setGroups(groups []int) error  { return unix.Setgroups(groups) }
func setEffectiveGID(gid int) error { return setEffective(unix.SYS_SETRESGID, gid) }
func setEffectiveUID(uid int) error { return setEffective(unix.SYS_SETRESUID, uid) }

func setEffective(call uintptr, id int) error {
	const unchanged = ^uintptr(0)
	_, _, errno := syscall.RawSyscall(call, unchanged, uintptr(id), unchanged)
	if errno != 0 {
		return errno
	}
	return nil
}
