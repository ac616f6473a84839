package server

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
)

// A session's secret has two halves. No script can read the one in the cookie.
// But a browser sends cookies to every port of a host, where a user's job may be
// listening, so the page keeps the other half, in storage that only its origin has.
const (
	sessionRoute = "/session"
	keyHeader    = "Berth-Session-Key"
	ticketHeader = "Berth-Ticket"
)

var (
	sameOrigin   http.CrossOriginProtection
	errCrossSite = refusal.New(refusal.Denied, "a page of another site may not call Berth; use the console at the server's own address, or have the proxy in front of it pass the Host header on")
)

func (s *service) CreateTicket(ctx context.Context, _ *berthv1.CreateTicketRequest) (*berthv1.CreateTicketResponse, error) {
	ticket, err := s.authority.Ticket(ctx)
	return &berthv1.CreateTicketResponse{Ticket: ticket}, err
}

// authenticate takes a token, or else a browser's session.
func (s *Server) authenticate(r *http.Request) (auth.Identity, error) {
	if header := r.Header.Get("Authorization"); header != "" || r.Header.Get(keyHeader) == "" {
		return s.service.authority.Authenticate(r.Context(), header)
	}
	return s.service.authority.Resume(r.Context(), s.sessionSecret(r))
}

// cookieName differs by cluster, so that two on one host do not sign each other out.
func (s *Server) cookieName() string { return "berth-" + s.service.authority.FirstDigest()[:12] }

func (s *Server) sessionSecret(r *http.Request) string {
	cookie, err := r.Cookie(s.cookieName())
	if err != nil {
		return ""
	}
	return cookie.Value + "." + r.Header.Get(keyHeader)
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	half, key := rand.Text(), rand.Text()
	if err := s.service.authority.Redeem(r.Context(), r.Header.Get(ticketHeader), half+"."+key); err != nil {
		s.passOrRefuse(w, r, err)
		return
	}
	w.Header().Set(keyHeader, key)
	s.setCookie(w, r, half, int(auth.SessionLife.Seconds()))
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	if err := s.service.authority.SignOut(r.Context(), s.sessionSecret(r)); err != nil {
		s.passOrRefuse(w, r, err)
		return
	}
	s.setCookie(w, r, "", -1)
}

func (s *Server) passOrRefuse(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, leader.ErrNotLeader) {
		s.proxy.ServeHTTP(w, r)
		return
	}
	s.refuse(w, r, err)
}

func (s *Server) setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(), Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// Behind a follower or a proxy, r.TLS tells only of the last hop.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusNoContent)
}
