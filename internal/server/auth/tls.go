package auth

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"
)

// TLS says which certificate a server shows.
type TLS struct {
	// Hosts are names and addresses that the cluster's own certificate covers,
	// beyond this host's name and the addresses of its interfaces.
	Hosts []string
	// CertFile and KeyFile are shown instead if given, and read again as they change.
	CertFile, KeyFile string
}

const (
	// renewEvery is far inside certificateLife, and also picks up new addresses.
	renewEvery  = time.Hour
	rereadEvery = 10 * time.Second
)

var dnsName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// TLSConfig returns a server's TLS settings, with a certificate that keeps itself fresh.
func (a *Authority) TLSConfig(config TLS) (*tls.Config, error) {
	r := &renewer{every: renewEvery, fetch: func(now time.Time) (*tls.Certificate, error) {
		return a.ca.Load().issue(append(ownHosts(), config.Hosts...), now)
	}}
	r.outdated = func(cert *tls.Certificate, now time.Time) bool {
		return !slices.EqualFunc(cert.Certificate[1:], a.ca.Load().chain(now), bytes.Equal)
	}
	if (config.CertFile == "") != (config.KeyFile == "") {
		return nil, errors.New("a TLS certificate and its key go together; give both files or neither")
	}
	if config.CertFile != "" {
		r = &renewer{every: rereadEvery, fetch: func(time.Time) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(config.CertFile, config.KeyFile)
			if err != nil {
				return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", config.CertFile, config.KeyFile, err)
			}
			return &pair, nil
		}}
	}
	if _, err := r.get(time.Now()); err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return r.get(time.Now()) },
	}, nil
}

type renewer struct {
	fetch func(now time.Time) (*tls.Certificate, error)
	every time.Duration
	// outdated, if set, says that a certificate must be replaced before its time.
	outdated func(cert *tls.Certificate, now time.Time) bool

	mu      sync.Mutex
	cert    *tls.Certificate
	fetched time.Time
}

// get keeps the last good certificate when a new one fails, as it does while only one of two files is replaced.
func (r *renewer) get(now time.Time) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now = now.Round(0) // certificates age by the wall clock, which may jump either way
	if r.cert == nil || now.Sub(r.fetched).Abs() >= r.every || r.outdated != nil && r.outdated(r.cert, now) {
		cert, err := r.fetch(now)
		if err == nil {
			r.cert = cert
		} else if r.cert == nil {
			return nil, err
		}
		r.fetched = now
	}
	return r.cert, nil
}

func ownHosts() []string {
	hosts := []string{"localhost", "127.0.0.1", "::1"}
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, name)
	}
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		// A host of containers can have thousands of link-local addresses.
		if network, ok := addr.(*net.IPNet); ok && !network.IP.IsLinkLocalUnicast() {
			hosts = append(hosts, network.IP.String())
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
