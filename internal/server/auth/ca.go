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

// certificateAuthority signs servers' certificates and nothing else. Clients
// rely on that: they trust any certificate of its, whatever the name.
type certificateAuthority struct {
	pair   tls.Certificate
	digest string
	// serversSecret is derived from the private key.
	serversSecret string
}

// CertificatePEM is the authority's certificate, as curl's --cacert takes it.
func (a *Authority) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.ca.pair.Leaf.Raw})
}

// Digest names the authority, as the CA of a token.Token.
func (a *Authority) Digest() string { return a.ca.digest }

// ServersSecret is how the cluster's servers know each other. Only those who can read the store have it.
func (a *Authority) ServersSecret() string { return a.ca.serversSecret }

// makeCA returns a new certificate and its key, in PEM.
func makeCA() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		// Trust stores tell authorities apart by name.
		Subject:   pkix.Name{CommonName: "Berth cluster " + rand.Text()[:8]},
		NotBefore: now.Add(-backdate), NotAfter: now.AddDate(caYears, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), nil
}

func parseCA(text []byte) (*certificateAuthority, error) {
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	return &certificateAuthority{pair, token.Digest(pair.Leaf), hex.EncodeToString(hash("servers' secret\n" + string(text)))}, nil
}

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
	return &tls.Certificate{Certificate: [][]byte{cert, ca.pair.Leaf.Raw}, PrivateKey: key}, nil
}
