package uploads

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/archive"
)

// Route is where servers call each other: GET gives the listing, and GET and PUT with a key move an upload.
const Route = "/mirror/"

const (
	// longestPoll is how long the leader holds a request for a listing that has not changed.
	longestPoll = 20 * time.Second
	// outOfTouch is how long after its last call a follower is no longer waited for.
	outOfTouch = 2 * time.Second
	// longestMirroring bounds the wait for a follower that is in touch and does not catch up.
	longestMirroring = time.Minute
)

// mirrors is what a leader knows of its followers. The store's lock guards it.
//
// A follower asks for the listing, copies what it lacks, and asks again with the version of the
// listing that it now matches. That one request is both its acknowledgement and its wait for news.
type mirrors struct {
	// version is of the store's contents. It starts at the time, so that no other server's, or earlier run's, is the same.
	version int64
	// news is closed and replaced at any change.
	news      chan struct{}
	followers map[string]*follower
	// needed is nil until this server has swept as the leader.
	needed Needs
}

type follower struct {
	matches int64
	// calls counts those under way, and left is when the last ended.
	calls int
	left  time.Time
}

type listing struct {
	Version int64                 `json:"version"`
	Sizes   map[archive.Key]int64 `json:"sizes"`
	// Missing are those that live jobs need and the leader lacks. It is null while the leader has yet to look.
	Missing []archive.Key `json:"missing"`
}

func newMirrors() mirrors {
	return mirrors{version: time.Now().UnixNano(), news: make(chan struct{}), followers: map[string]*follower{}}
}

func (m *mirrors) changed() {
	m.version++
	m.notify()
}

func (m *mirrors) notify() {
	close(m.news)
	m.news = make(chan struct{})
}

func (f *follower) isInTouch() bool { return f.calls > 0 || time.Since(f.left) < outOfTouch }

// AwaitMirrors waits until each follower that is in touch has all that is here now. It counts those that do not.
func (s *Store) AwaitMirrors(ctx context.Context) (behind int) {
	ctx, cancel := context.WithTimeout(ctx, longestMirroring)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for wanted := s.mirrors.version; ; {
		behind = 0
		for _, f := range s.mirrors.followers {
			if f.isInTouch() && f.matches < wanted {
				behind++
			}
		}
		if behind == 0 || ctx.Err() != nil {
			return behind
		}
		s.awaitNews(ctx)
	}
}

// awaitNews gives up the lock meanwhile. It also returns after a moment, as followers fall out of touch unannounced.
func (s *Store) awaitNews(ctx context.Context) {
	news := s.mirrors.news
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-news:
	case <-time.After(outOfTouch):
	case <-ctx.Done():
	}
}

// Handler serves Route to callers that have the servers' secret. Its calls end when open does.
func (s *Store) Handler(open context.Context, secret func() string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(secret())) != 1 {
			http.Error(w, "this route is for the cluster's servers", http.StatusUnauthorized)
			return
		}
		// These fail only on a connection that is closed already.
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		f, leave := s.enter(r.FormValue("follower"))
		defer leave()
		key := archive.Key(path.Base(r.URL.Path))
		switch {
		case !key.IsValid():
			matches, _ := strconv.ParseInt(r.FormValue("matches"), 10, 64)
			l := s.poll(ctx, f, matches)
			if ctx.Err() == nil {
				_ = json.NewEncoder(w).Encode(l) // the follower may have gone
			}
		case r.Method == http.MethodPut:
			if err := s.save(key, r.ContentLength, r.Body); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		default:
			http.ServeFile(w, r, s.path(key))
		}
	})
}

func (s *Store) enter(id string) (f *follower, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.mirrors.followers, func(_ string, f *follower) bool { return !f.isInTouch() })
	if s.mirrors.followers[id] == nil {
		s.mirrors.followers[id] = &follower{}
	}
	f = s.mirrors.followers[id]
	f.calls++
	return f, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f.calls--
		f.left = time.Now()
	}
}

func (s *Store) poll(ctx context.Context, f *follower, matches int64) listing {
	ctx, cancel := context.WithTimeout(ctx, longestPoll)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	f.matches = matches
	s.mirrors.notify()
	for s.mirrors.version == matches && ctx.Err() == nil {
		s.awaitNews(ctx)
	}
	l := listing{Version: s.mirrors.version, Sizes: map[archive.Key]int64{}}
	for key, it := range s.items {
		l.Sizes[key] = it.size
	}
	if s.mirrors.needed != nil {
		l.Missing = []archive.Key{}
	}
	for key, live := range s.mirrors.needed {
		if _, ok := s.items[key]; live && !ok {
			l.Missing = append(l.Missing, key)
		}
	}
	return l
}

// Mirror keeps the store like that of the leader at a URL, until something fails.
func (s *Store) Mirror(ctx context.Context, client *http.Client, leader string, secret func() string) error {
	s.mu.Lock()
	s.mirrors.needed = nil // it would be out of date by the time that this server led again
	s.mu.Unlock()
	m := &mirror{store: s, client: client, leader: leader, secret: secret, query: url.Values{"follower": {rand.Text()}}}
	for {
		var l listing
		err := m.call(ctx, http.MethodGet, "", nil, 0, func(body io.Reader) error { return json.NewDecoder(body).Decode(&l) })
		if err == nil {
			err = m.match(ctx, l)
		}
		if err != nil {
			return err
		}
		m.query.Set("matches", strconv.FormatInt(l.Version, 10))
	}
}

// mirror is a follower's side.
type mirror struct {
	store  *Store
	client *http.Client
	leader string
	secret func() string
	query  url.Values
}

var errGone = errors.New("the leader has just removed it")

func (m *mirror) match(ctx context.Context, l listing) error {
	s := m.store
	m.removeOthers(l)
	var failures []error
	for key, size := range l.Sizes {
		if key.IsValid() && !s.Has(key) {
			err := m.call(ctx, http.MethodGet, key, nil, 0, func(body io.Reader) error { return s.save(key, size, body) })
			if !errors.Is(err, errGone) {
				failures = append(failures, err)
			}
		}
	}
	for _, key := range l.Missing {
		if s.Has(key) {
			failures = append(failures, m.give(ctx, key))
		}
	}
	return cmp.Or(failures...)
}

func (m *mirror) removeOthers(l listing) {
	if l.Missing == nil {
		return
	}
	s := m.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, it := range s.items {
		// The leader may not have looked since a recent upload's job came, under its predecessor.
		if _, ok := l.Sizes[key]; !ok && !slices.Contains(l.Missing, key) && time.Since(it.used) > grace {
			s.remove(key)
		}
	}
}

// give is for a leader that was down, or not yet there, when an upload came.
func (m *mirror) give(ctx context.Context, key archive.Key) error {
	file, err := m.store.Read(key)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return m.call(ctx, http.MethodPut, key, file, info.Size(), func(io.Reader) error { return nil })
}

func (m *mirror) call(ctx context.Context, method string, key archive.Key, body io.Reader, size int64, use func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, m.leader+Route+string(key)+"?"+m.query.Encode(), body)
	if err != nil {
		return err
	}
	request.ContentLength = size
	request.Header.Set("Authorization", m.secret())
	reply, err := m.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch {
	case reply.StatusCode == http.StatusOK:
		return use(reply.Body)
	case reply.StatusCode == http.StatusNotFound && key != "":
		return errGone
	}
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 500))
	return fmt.Errorf("the leader answered %s: %s", reply.Status, text)
}
