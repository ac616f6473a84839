//go:build !linux

package image

import (
	"errors"
	"os"
)

// Only Linux runs images, and so pulls any.

func whiteOut(*os.File, string) error { return errors.ErrUnsupported }
func makeOpaque(*os.File) error       { return errors.ErrUnsupported }
func syncDisk(string) error           { return errors.ErrUnsupported }
