package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
)

const isolatedVariable = "BERTH_BENCH_ISOLATED"

// prepareNamespace gives lo a second address, without which Slurm resolves no name.
// The shell stays as the first process, to reap orphans.
const prepareNamespace = `ip link set lo up && ip address add 192.0.2.1/32 dev lo && hostname localhost && "$@"; exit`

// isolate runs this program again in namespaces of its own, and returns nil only there.
// The peers listen on every address, so they get a network with no way in or out. When
// the benchmark ends, the kernel ends whatever it has started.
func isolate() error {
	if os.Getenv(isolatedVariable) != "" {
		return checkOnlyLoopback()
	}
	if os.Geteuid() != 0 {
		return errors.New("this benchmark needs root, for its namespaces and for slurmd")
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child", "sh", "-c", prepareNamespace, "sh", self}
	return syscall.Exec(unshare, append(args, os.Args[1:]...), append(os.Environ(), isolatedVariable+"=1"))
}

func checkOnlyLoopback() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the network has a way out through %s; unset %s", i.Name, isolatedVariable)
		}
	}
	return err
}
