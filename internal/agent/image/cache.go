package image

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/berth/berth/job"
)

const imagesDir, layersDir, draftsDir = "images", "layers", "drafts"

// In a layer's directory.
const filesDir, layerFile = "files", "layer.json"

// Key names one owner's copy of an image.
type Key struct {
	Owner  string `json:"owner"`
	UID    int    `json:"uid"`
	GID    int    `json:"gid"`
	Digest string `json:"digest"`
}

// nameOf gives the file name of the image or layer with a digest, in the key's scope.
func (k Key) nameOf(digest string) string {
	scope := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", k.UID, k.GID, k.Owner))
	return fmt.Sprintf("%x-%s", scope[:16], strings.NewReplacer(":", "-", "/", "-").Replace(digest))
}

// Image is all that it takes to run one.
type Image struct {
	Digest string `json:"digest"`
	// Layers are directories, the lowest first. In the cache's record they are names.
	Layers []string `json:"layers"`
	// Config has the image's ENTRYPOINT, ENV and so on.
	Config v1.Config `json:"config"`
}

// Cache is safe for concurrent use.
//
// An image that has a [Hold] is never removed, nor is any of its layers, whatever the bound. Of the
// rest, the least recently used go once the layers together pass the bound, or when the disk runs short.
type Cache struct {
	dir   string
	bound int64
	// firstPause is the wait before a request is tried again. It doubles.
	firstPause time.Duration
	changed    chan struct{}

	mu      sync.Mutex
	entries map[string]*entry
	layers  map[string]*layer
	size    int64
}

// entry is an image, or as much of one as has come.
type entry struct {
	name   string
	image  *Image // nil until it is whole
	layers []*layer
	holds  int
	used   time.Time

	// turn is had by the one who pulls. The others wait for it, and then find the image there.
	turn turn
	// failure is that of the last pull, which only the one who has the turn may touch.
	failure failure
	// note says what holds the pull up, until noteUntil.
	note      string
	noteUntil time.Time
}

type failure struct {
	err   error
	name  string
	login job.Login
	at    time.Time
}

type layer struct {
	layerRecord
	name  string
	ready bool
	// users counts the entries that have it.
	users int

	turn turn
	// fetched is how much of its packed size has come.
	fetched, packed int64
}

type layerRecord struct {
	// Size is what its files take on the disk.
	Size int64 `json:"sizeBytes"`
	// Opaque means that it hides all the layers beneath it.
	Opaque bool `json:"opaque,omitempty"`
}

// Open reads the cache in dir, which need not exist yet. A bound of 0 is a quarter of the disk.
// It removes nothing that is whole, as running instances have yet to hold their images.
func Open(dir string, bound int64) (*Cache, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := &Cache{dir: dir, firstPause: time.Second, changed: make(chan struct{}, 1), entries: map[string]*entry{}, layers: map[string]*layer{}}
	size, _ := statDisk(filepath.Dir(dir))
	c.bound = cmp.Or(bound, size/4)
	if err := os.RemoveAll(c.path(draftsDir)); err != nil {
		return nil, err
	}
	c.load()
	return c, nil
}

func (c *Cache) path(parts ...string) string { return filepath.Join(c.dir, filepath.Join(parts...)) }

// load passes over what it cannot read, which is then pulled again.
func (c *Cache) load() {
	layers, _ := os.ReadDir(c.path(layersDir))
	for _, file := range layers {
		l := c.layer(file.Name())
		l.ready = readJSON(c.path(layersDir, l.name, layerFile), &l.layerRecord) == nil
		c.size += l.Size
	}
	images, _ := os.ReadDir(c.path(imagesDir))
	for _, file := range images {
		image := new(Image)
		info, err := file.Info()
		if err != nil || readJSON(c.path(imagesDir, file.Name()), image) != nil {
			continue
		}
		e := c.entry(file.Name())
		e.used = info.ModTime()
		c.setLayers(e, image.Layers)
		if !slices.ContainsFunc(e.layers, func(l *layer) bool { return !l.ready }) {
			e.image = image
		}
	}
	// A pull that was cut short may go on with the layers that it has. Otherwise they are the first to go.
	for name, l := range c.layers {
		if l.users == 0 {
			c.setLayers(c.entry("part-"+name), []string{name})
		}
	}
}

func (c *Cache) entry(name string) *entry {
	if c.entries[name] == nil {
		c.entries[name] = &entry{name: name, turn: newTurn()}
	}
	return c.entries[name]
}

func (c *Cache) layer(name string) *layer {
	if c.layers[name] == nil {
		c.layers[name] = &layer{name: name, turn: newTurn()}
	}
	return c.layers[name]
}

// setLayers does nothing the second time, as a digest always means the same layers.
func (c *Cache) setLayers(e *entry, names []string) {
	if e.layers != nil {
		return
	}
	for _, name := range names {
		l := c.layer(name)
		l.users++
		e.layers = append(e.layers, l)
	}
}

// Changed is signalled when an image has come or gone.
func (c *Cache) Changed() <-chan struct{} { return c.changed }

func (c *Cache) signal() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Digests lists the images that some owner has whole, the most recently used first.
func (c *Cache) Digests() (digests []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := map[string]bool{}
	for _, e := range slices.Backward(c.byUse()) {
		if e.image != nil && !listed[e.image.Digest] {
			listed[e.image.Digest] = true
			digests = append(digests, e.image.Digest)
		}
	}
	return digests
}

// byUse has the least recently used first.
func (c *Cache) byUse() (entries []*entry) {
	for _, e := range c.entries {
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Or(a.used.Compare(b.used), cmp.Compare(a.name, b.name)) })
	return entries
}

// Trim removes images until the cache is within its bound, or all that are left are held.
func (c *Cache) Trim() {
	for c.evict(c.bound) {
	}
}

// evict removes the least recently used image that nobody holds, if the cache is above a size. It reports whether it has.
func (c *Cache) evict(size int64) bool {
	draft, found := c.takeOldest(size)
	if found {
		c.signal()
		_ = os.RemoveAll(draft) // what is left goes at the next start
	}
	return found
}

// takeOldest only moves the layers to a draft, as removing them takes too long to do under the lock.
func (c *Cache) takeOldest(size int64) (draft string, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size <= size {
		return "", false
	}
	entries := c.byUse()
	at := slices.IndexFunc(entries, func(e *entry) bool { return e.holds == 0 })
	if at < 0 {
		return "", false
	}
	e := entries[at]
	delete(c.entries, e.name)
	_ = os.Remove(c.path(imagesDir, e.name)) // one that is not whole has no record
	draft, noDraft := c.newDraft()
	for _, l := range e.layers {
		if l.users--; l.users > 0 {
			continue
		}
		delete(c.layers, l.name)
		c.size -= l.Size
		dir := c.path(layersDir, l.name)
		if noDraft != nil || os.Rename(dir, filepath.Join(draft, l.name)) != nil {
			// The disk is too full even for that. Without its record, half a layer is not taken for a whole one.
			_ = os.Remove(filepath.Join(dir, layerFile))
			_ = os.RemoveAll(dir)
		}
	}
	return draft, true
}

func (c *Cache) newDraft() (string, error) {
	for _, dir := range []string{imagesDir, layersDir, draftsDir} {
		if err := os.MkdirAll(c.path(dir), 0o700); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(c.path(draftsDir), "")
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func writeJSON(path string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
