package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"github.com/berth/berth/internal/login/token"
)

const (
	// Every token names the authority, so it must outlast them all.
	caYears         = 100
	certificateLife = 30 * 24 * time.Hour
	// backdate forgives a client whose clock is behind.
	backdate = 24 * time.Hour
)

// caConstant is the stored authority, in PEM: its certificate, its key, and after a
// rotation blocks of the types below. That text is part of store.Format.
const (
	caConstant  = "ca"
	formerBlock = "FORMER AUTHORITY"
	bridgeBlock = "BRIDGE CERTIFICATE"
)

// certificateAuthority signs servers' certificates, and once its successor's. Clients
// rely on that: they trust any certificate of its, whatever the name.
type certificateAuthority struct {
	text   []byte
	pair   tls.Certificate
	digest string
	// serversSecret is derived from the private key.
	serversSecret string
	// former has the digests of the authorities that it has replaced, oldest first.
	former []string
	// bridge leads from it to the last of those until graceEnds; see [Authority.Rotate].
	bridge    [][]byte
	graceEnds time.Time
}

// CertificatePEM is the authority's certificate, as curl's --cacert takes it.
func (a *Authority) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.ca.Load().pair.Leaf.Raw})
}

// Digest names the authority, as the CA of a token.Token.
func (a *Authority) Digest() string { return a.ca.Load().digest }

// FirstDigest names the authority that the cluster began with. No rotation changes it.
func (a *Authority) FirstDigest() string {
	ca := a.ca.Load()
	if len(ca.former) > 0 {
		return ca.former[0]
	}
	return ca.digest
}

// Successor gives the authority's digest if the given one is of an authority that it has replaced,
// and otherwise "". So a server that has yet to hear of a rotation sends nobody back to the old key.
func (a *Authority) Successor(digest string) string {
	ca := a.ca.Load()
	if slices.Contains(ca.former, digest) {
		return ca.digest
	}
	return ""
}

// ServersSecret is how the cluster's servers know each other. Only those who can read the store have it.
func (a *Authority) ServersSecret() string { return a.ca.Load().serversSecret }

// makeCA returns a new certificate and its key, in PEM.
func makeCA() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	// Trust stores tell authorities apart by name.
	template := caTemplate(pkix.Name{CommonName: "Berth cluster " + rand.Text()[:8]}, now, now.AddDate(caYears, 0, 0))
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return appendBlocks(appendBlocks(nil, "CERTIFICATE", cert), "PRIVATE KEY", private), nil
}

// caTemplate allows one authority below, which is for a successor.
func caTemplate(name pkix.Name, now, until time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:   name,
		NotBefore: now.Add(-backdate), NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, MaxPathLen: 1,
		KeyUsage: x509.KeyUsageCertSign,
	}
}

func appendBlocks(text []byte, kind string, contents ...[]byte) []byte {
	for _, content := range contents {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})...)
	}
	return text
}

func parseCA(text []byte) (*certificateAuthority, error) {
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	ca := &certificateAuthority{text: text, pair: pair, digest: token.Digest(pair.Leaf)}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "PRIVATE KEY":
			ca.serversSecret = hex.EncodeToString(hash("servers' secret\n" + string(block.Bytes)))
		case formerBlock:
			ca.former = append(ca.former, string(block.Bytes))
		case bridgeBlock:
			cert, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, err
			}
			ca.bridge, ca.graceEnds = append(ca.bridge, block.Bytes), cert.NotAfter
		}
	}
	return ca, nil
}

func (ca *certificateAuthority) inGrace(now time.Time) bool { return now.Before(ca.graceEnds) }

// issue makes a server's certificate. The chain includes the authority, which clients know only by its digest.
func (ca *certificateAuthority) issue(hosts []string, now time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Berth server"},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(certificateLife),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		ip := net.ParseIP(host)
		if ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if dnsName.MatchString(host) {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, ca.pair.Leaf, key.Public(), ca.pair.PrivateKey)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: append([][]byte{cert}, ca.chain(now)...), PrivateKey: key}, nil
}

// chain is what follows a server's own certificate.
func (ca *certificateAuthority) chain(now time.Time) [][]byte {
	if ca.inGrace(now) {
		return ca.bridge
	}
	return [][]byte{ca.pair.Leaf.Raw}
}
