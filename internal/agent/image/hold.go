package image

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/berth/berth/job"
)

// A Hold keeps an image in the cache, from before it is pulled until it is released.
type Hold struct {
	cache *Cache
	key   Key
	entry *entry
}

// Hold does no I/O, and the image need not be there.
func (c *Cache) Hold(key Key) *Hold {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entry(key.nameOf(key.Digest))
	e.holds++
	return &Hold{c, key, e}
}

// Release must be called once, and then may remove images.
func (h *Hold) Release() {
	c, e := h.cache, h.entry
	now := time.Now()
	_ = os.Chtimes(c.path(imagesDir, e.name), now, now) // one that is not whole has no record
	c.mu.Lock()
	e.holds--
	e.used = now
	if e.holds == 0 && e.image == nil && e.layers == nil {
		delete(c.entries, e.name)
	}
	c.mu.Unlock()
	c.Trim()
}

// Cached returns the image if it is there, and otherwise nil.
func (h *Hold) Cached() *Image {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	if h.entry.image == nil {
		return nil
	}
	image := *h.entry.image
	image.Layers = nil
	// An overlay takes no directory twice. The higher copy of a layer does all that the lower did.
	for _, l := range slices.Backward(h.entry.layers) {
		dir := h.cache.path(layersDir, l.name, filesDir)
		if !slices.Contains(image.Layers, dir) {
			image.Layers = append(image.Layers, dir)
		}
		if l.Opaque {
			break
		}
	}
	slices.Reverse(image.Layers)
	return &image
}

// Get returns the image, and first pulls it from its repository, with its login, if the owner does not have it.
// It waits out a rate limit for as long as ctx lasts. An error that another node might not have is a [NodeFault].
func (h *Hold) Get(ctx context.Context, wanted *job.Image) (*Image, error) {
	asked := time.Now()
	err := h.entry.turn.take(ctx, func() error {
		if h.Cached() != nil {
			return nil
		}
		// Those who have waited for a pull share its failure too, or a hundred instances would each try a bad login in turn.
		last := h.entry.failure
		if last.at.After(asked) && last.name == wanted.Name && last.login == wanted.Login {
			return last.err
		}
		err := (&pull{Hold: h, wanted: wanted}).run(ctx)
		if err != nil && ctx.Err() == nil {
			h.entry.failure = failure{err, wanted.Name, wanted.Login, time.Now()}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return h.Cached(), nil
}

// Progress is how far a pull has come, in packed bytes.
type Progress struct {
	// Total is 0 until the manifest has come.
	Done, Total int64
	// Note says what holds the pull up, if anything does.
	Note string
}

// Progress is the same for all who hold the image.
func (h *Hold) Progress() Progress {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	var progress Progress
	if time.Now().Before(h.entry.noteUntil) {
		progress.Note = h.entry.note
	}
	for _, l := range h.entry.layers {
		progress.Total += l.packed
		if l.ready {
			progress.Done += l.packed
		} else {
			progress.Done += l.fetched
		}
	}
	return progress
}

// A turn is a lock that a caller can stop waiting for.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context, use func() error) error {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-t }()
	return use()
}
