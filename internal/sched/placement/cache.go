package placement

// cache keeps things that can be made again. Whatever goes unused from one
// sweep to the next is dropped, so memory follows what is asked for now.
type cache[T any] struct {
	entries map[string]*entry[T]
	slack   int // how much may be added between sweeps
	bonus   int // and how much more, for now
	added   int
	drop    func(*T)
}

type entry[T any] struct {
	value         T
	used, dropped bool
}

// ref names an entry, and remembers it to save the next lookup.
type ref[T any] struct {
	key   string
	entry *entry[T]
}

func (c *cache[T]) init(slack int, drop func(*T)) {
	*c = cache[T]{entries: map[string]*entry[T]{}, slack: slack, drop: drop}
}

// find returns r's value, if it is there.
func (c *cache[T]) find(r *ref[T]) (value *T, ok bool) {
	if r.entry == nil || r.entry.dropped {
		r.entry = c.entries[r.key]
	}
	if r.entry == nil {
		return nil, false
	}
	r.entry.used = true
	return &r.entry.value, true
}

// get returns r's value, and whether it is new and must be filled in.
func (c *cache[T]) get(r *ref[T]) (value *T, fresh bool) {
	if known, ok := c.find(r); ok {
		return known, false
	}
	r.entry = &entry[T]{used: true}
	c.entries[r.key] = r.entry
	c.added += 1 + len(r.key)/1024
	return &r.entry.value, true
}

// named is get for a key that is built afresh each time. If the value is new and
// must be filled in, it also returns the key.
func (c *cache[T]) named(key []byte) (value *T, fresh string) {
	if known, ok := c.entries[string(key)]; ok {
		known.used = true
		return &known.value, ""
	}
	c.sweep()
	r := ref[T]{key: string(key)}
	value, _ = c.get(&r)
	return value, r.key
}

func (c *cache[T]) sweep() {
	if c.added < c.slack+c.bonus {
		return
	}
	c.added = 0
	for key, e := range c.entries {
		if e.used {
			e.used = false
		} else {
			c.evict(key)
		}
	}
}

func (c *cache[T]) evict(key string) {
	e := c.entries[key]
	delete(c.entries, key)
	e.dropped = true
	if c.drop != nil {
		c.drop(&e.value)
	}
}
