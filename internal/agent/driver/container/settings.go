package container

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/facts"
	"github.com/berth/berth/internal/agent/image"
)

// settingsOf reads an image's configuration as Docker does, and adds what the instance's GPUs need.
func settingsOf(found *image.Image, gpus *specs.Spec) supervisor.Image {
	config := found.Config
	settings := supervisor.Image{
		Layers: found.Layers, Entrypoint: config.Entrypoint, Cmd: config.Cmd, Env: map[string]string{},
		Workdir: config.WorkingDir, User: config.User, Volumes: slices.Sorted(maps.Keys(config.Volumes)), StopSignal: parseSignal(config.StopSignal),
		Devices: gpus.Linux.Devices, Mounts: gpus.Mounts, Hooks: gpus.Hooks,
	}
	if slices.Equal(config.Entrypoint, []string{""}) { // which is how an image drops that of its base
		settings.Entrypoint = nil
	}
	for _, entry := range slices.Concat(config.Env, gpus.Process.Env) {
		name, value, _ := strings.Cut(entry, "=")
		if name != "" && !facts.SelectsDevices(name) { // CUDA's images ask for all
			settings.Env[name] = value
		}
	}
	return settings
}

// parseSignal reads SIGQUIT, quit, 3 or SIGRTMIN+3. It gives 0 for anything else.
func parseSignal(text string) syscall.Signal {
	const firstRealTime, lastRealTime = 34, 64 // as glibc and Docker count
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	base := 0
	if offset, ok := strings.CutPrefix(name, "RTMIN"); ok {
		base, name = firstRealTime, offset
	} else if offset, ok := strings.CutPrefix(name, "RTMAX"); ok {
		base, name = lastRealTime, offset
	}
	if name == "" {
		return syscall.Signal(base)
	}
	offset, err := strconv.Atoi(name)
	if err != nil {
		return unix.SignalNum("SIG" + name)
	}
	number := base + offset
	if number < 0 || number > lastRealTime {
		return 0
	}
	return syscall.Signal(number)
}
