// Package token holds what a client needs to know about a token: its text, and
// how to send it only to the server that issued it.
package token

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base32"
	"errors"
	"log/slog"
	"regexp"
	"strings"
)

// Token is a credential, written berth_ID_SECRET or berth_ID_SECRET_CA.
// Its letters need no quoting in a shell, a URL or a header.
type Token struct {
	ID     string // public: lists show it, and it is what gets revoked
	Secret string
	CA     string // Digest of the cluster's certificate authority, or empty
}

const (
	prefix       = "berth"
	alphabet     = "abcdefghijklmnopqrstuvwxyz234567"
	idLength     = 12
	secretLength = 32 // 160 bits
	digestLength = 52
)

var encoding = base32.NewEncoding(alphabet).WithPadding(base32.NoPadding)

// New makes a random token that trusts the authority with the given digest.
func New(ca string) Token {
	return Token{ID: DeriveID(rand.Text()), Secret: DeriveSecret(rand.Text(), ""), CA: ca}
}

// DeriveID makes the same id from the same seed.
func DeriveID(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return encoding.EncodeToString(sum[:])[:idLength]
}

// DeriveSecret makes a secret that only a holder of key can make again. It lets
// a server repeat its answer to a retry without having kept the secret.
func DeriveSecret(key, salt string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(salt))
	return encoding.EncodeToString(mac.Sum(nil))[:secretLength]
}

// Parse reads a token's text, as pasted or as saved in a file. Its errors never repeat the text.
func Parse(text string) (Token, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if text == "" {
		return Token{}, errors.New("the token is empty; a new server writes one to admin.token in its data directory")
	}
	parts := strings.Split(text, "_")
	if parts[0] != prefix {
		return Token{}, errors.New(`this is not a Berth token, which starts with "berth_"; use the text of admin.token or the output of "berth token create"`)
	}
	if len(parts) >= 3 && isWord(parts[1], idLength) && isWord(parts[2], secretLength) {
		if len(parts) == 3 {
			return Token{ID: parts[1], Secret: parts[2]}, nil
		}
		if len(parts) == 4 && isWord(parts[3], digestLength) {
			return Token{ID: parts[1], Secret: parts[2], CA: parts[3]}, nil
		}
	}
	return Token{}, errors.New("the token is cut short or altered; copy it again, whole and on one line")
}

func isWord(s string, length int) bool {
	return len(s) == length && strings.Trim(s, alphabet) == ""
}

// String returns the whole text, secret included.
func (t Token) String() string {
	text := prefix + "_" + t.ID + "_" + t.Secret
	if t.CA != "" {
		text += "_" + t.CA
	}
	return text
}

// WithAuthority gives the same credential with another digest. It reports false if that is malformed, or no change.
func (t Token) WithAuthority(digest string) (Token, bool) {
	if digest == t.CA || !isWord(digest, digestLength) {
		return t, false
	}
	t.CA = digest
	return t, true
}

// LogValue keeps the secret out of logs.
func (t Token) LogValue() slog.Value { return slog.StringValue(t.ID) }

var secretInText = regexp.MustCompile(`(berth_[a-z2-7]{12}_)[a-z2-7_]{32,}`)

// Redact leaves only the id of each token in text. It is for messages that
// quote an argument, as a slip can put a token in the place of any.
func Redact(text string) string { return secretInText.ReplaceAllString(text, "${1}...") }

// Digest names a certificate authority by its key.
func Digest(ca *x509.Certificate) string {
	sum := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return encoding.EncodeToString(sum[:])
}
