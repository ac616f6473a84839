//go:build !linux

package supervisor

import (
	"errors"
	"syscall"
)

var errNoContainers = errors.New("only Linux runs images")

func (*Container) isolate(*syscall.SysProcAttr)              {}
func (*launch) startContainer(string) error                  { return errNoContainers }
func (*launch) execInContainer(*WindowSize) error            { return errNoContainers }
func (*Container) enterFiles(string, account, started) error { return errNoContainers }
func (*launch) explainExec() error                           { return nil }
