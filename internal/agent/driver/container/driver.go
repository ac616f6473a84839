// Package container is the driver that runs a job in its image, with runc and no daemon.
//
// An instance gets its supervisor at once, and that waits while the driver pulls the image. So the
// wait can be stopped, and a later agent takes it up again. Once it has started, a container is a
// supervised process like any other, and is stopped, read and called through package process.
// [supervisor.Container] says how it is made.
package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/facts"
	"github.com/berth/berth/internal/agent/image"
	"github.com/berth/berth/job"
)

// Driver is safe for concurrent use.
type Driver struct {
	table *supervisor.Table
	cache *image.Cache
	log   *slog.Logger
	// cdiDirs, if any, are read in place of the standard ones.
	cdiDirs []string

	ctx     context.Context
	close   context.CancelFunc
	tending sync.WaitGroup

	mu sync.Mutex
	// waiting has the instances whose image is being pulled.
	waiting map[string]waiter
}

type waiter struct {
	key  image.Key
	hold *image.Hold
}

// request is what the driver keeps in an instance's record, to supply its image from.
type request struct {
	Key   image.Key `json:"key"`
	Name  string    `json:"name"`
	Login job.Login `json:"login"`
	// Failure, if any, is why it cannot start, through no fault of the node's.
	Failure string `json:"failure,omitempty"`
	// CDIDevices and DeviceFiles are its GPUs.
	CDIDevices  []string `json:"cdiDevices,omitempty"`
	DeviceFiles []string `json:"deviceFiles,omitempty"`
}

func requestOf(p *supervisor.Process) (r request, ok bool) {
	container := p.Spec().Container
	return r, container != nil && json.Unmarshal(container.Request, &r) == nil
}

// New returns a driver that keeps its instances in table, and takes up those that are there.
func New(table *supervisor.Table, cache *image.Cache, log *slog.Logger) *Driver {
	d := &Driver{table: table, cache: cache, log: log, waiting: map[string]waiter{}}
	d.ctx, d.close = context.WithCancel(context.Background())
	// All have their holds before any is tended, as a release makes room in the cache.
	var adopted []func()
	for id, p := range table.All() {
		if p.Status().Outcome != nil {
			continue
		}
		if r, ok := requestOf(p); ok {
			hold := cache.Hold(r.Key)
			adopted = append(adopted, func() { d.tend(id, p, r, hold) })
		}
	}
	for _, tend := range append(adopted, cache.Trim) {
		d.tending.Go(tend)
	}
	return d
}

// Close ends the pulls. Every instance runs on, or goes on waiting.
func (d *Driver) Close() {
	d.close()
	d.tending.Wait()
}

// Start runs a task that has an image, unless its instance has a record already. A failure is an outcome like any other.
func (d *Driver) Start(task driver.Task) {
	if d.table.Get(task.Instance) != nil {
		return
	}
	spec, r, err := specOf(task)
	if err != nil {
		d.table.Decline(task.Instance, err)
		return
	}
	p := d.table.Start(task.Instance, spec)
	hold := d.cache.Hold(r.Key)
	d.tending.Go(func() { d.tend(task.Instance, p, r, hold) })
}

func specOf(task driver.Task) (spec supervisor.Spec, r request, err error) {
	spec = task.Spec()
	if spec.Container, err = newContainer(); err != nil {
		return spec, r, err
	}
	spec.Container.Env = facts.Renumbered(task.Env)
	wanted := task.Job.Image
	for _, text := range wanted.Mounts {
		mount, err := job.ParseMount(text)
		if err != nil {
			return spec, r, err
		}
		spec.Container.Mounts = append(spec.Container.Mounts, supervisor.Mount(mount))
	}
	slices.SortFunc(spec.Container.Mounts, func(a, b supervisor.Mount) int { return strings.Compare(a.Target, b.Target) })
	r = request{Key: image.Key{Owner: task.Owner, Digest: wanted.Digest}, Name: wanted.Name, Login: wanted.Login, CDIDevices: task.CDIDevices, DeviceFiles: task.DeviceFiles}
	if r.Key.UID, r.Key.GID, err = spec.ContainerIDs(); err != nil {
		r.Failure = err.Error()
	}
	spec.Container.Request, err = json.Marshal(r)
	return spec, r, err
}

func newContainer() (*supervisor.Container, error) {
	runc, err := exec.LookPath("runc")
	if err != nil {
		return nil, errors.New("runc is not installed; install the package runc")
	}
	return &supervisor.Container{Runtime: runc, Rootless: os.Geteuid() != 0}, nil
}

// tend supplies an instance's image, and holds that until the instance has ended.
func (d *Driver) tend(id string, p *supervisor.Process, r request, hold *image.Hold) {
	ctx, cancel := context.WithCancel(d.ctx)
	var supplying sync.WaitGroup
	supplying.Go(func() {
		if p.HasImage() {
			return
		}
		err := d.supply(ctx, id, p, r, hold)
		if err == nil || ctx.Err() != nil {
			return
		}
		_, byNode := errors.AsType[image.NodeFault](err)
		if err := p.FailImage(err, byNode); err != nil {
			d.log.Error("an instance whose image cannot be had could not be told so, and is killed", "instance", id, "error", errors.Join(err, p.Kill()))
		}
	})
	status, _ := p.Await(ctx, func(supervisor.Status) bool { return false })
	cancel()
	supplying.Wait()
	if status.Outcome != nil { // and not when the driver closes, as the instance still runs on its layers
		hold.Release()
	}
}

func (d *Driver) supply(ctx context.Context, id string, p *supervisor.Process, r request, hold *image.Hold) error {
	if r.Failure != "" {
		return errors.New(r.Failure)
	}
	// First, so that a node that cannot give it its GPUs pulls nothing for it.
	gpus, err := d.gpuEdits(r)
	if err != nil {
		return image.NodeFault{Err: err}
	}
	found := hold.Cached()
	if found == nil {
		defer d.markWaiting(id, waiter{r.Key, hold})()
		if found, err = hold.Get(ctx, &job.Image{Name: r.Name, Login: r.Login}); err != nil {
			return err
		}
	}
	if err := p.SupplyImage(settingsOf(found, gpus)); err != nil {
		return image.NodeFault{Err: fmt.Errorf("storing its record: %w", err)}
	}
	return nil
}

func (d *Driver) markWaiting(id string, w waiter) (unmark func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiting[id] = w
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.waiting, id)
	}
}

// Pull is an image on its way, with the instances that wait for it.
type Pull struct {
	image.Progress
	Instances []string
}

// Pulls are in the order of their first instances.
func (d *Driver) Pulls() (pulls []*Pull) {
	d.mu.Lock()
	defer d.mu.Unlock()
	byImage := map[image.Key]*Pull{}
	for _, id := range slices.Sorted(maps.Keys(d.waiting)) {
		w := d.waiting[id]
		if byImage[w.key] == nil {
			byImage[w.key] = &Pull{Progress: w.hold.Progress()}
			pulls = append(pulls, byImage[w.key])
		}
		byImage[w.key].Instances = append(byImage[w.key].Instances, id)
	}
	return pulls
}
