//go:build !linux

package supervisor

import (
	"errors"
	"syscall"
	"time"
)

// Cgroups says why requests cannot be limits here.
func Cgroups() (string, error) { return "", errors.New("only Linux has cgroups") }

type cgroup string

func (cgroup) create(Spec) error                            { return nil }
func (cgroup) receive(*syscall.SysProcAttr) (func(), error) { return func() {}, nil }
func (cgroup) used() (int64, time.Duration)                 { return 0, 0 }
func (cgroup) kill()                                        {}
func (cgroup) remove() bool                                 { return true }
func (cgroup) oomReason(int64) string                       { return "" }

func withJobOOMScore(start func() error) error { return start() }
