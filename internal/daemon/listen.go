package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/login/token"
)

func listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, invalid("--listen: %q is not HOST:PORT; write %s for this machine only, or 0.0.0.0:%s for others too", address, home.DefaultAddress, token.DefaultPort)
	}
	listener, err := net.Listen("tcp", address)
	switch {
	case err == nil:
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, refusal.New(refusal.Conflict, "cannot listen on %s: the port is in use, perhaps by another Berth server; stop that, or choose another port with --listen", address)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, invalid("--listen: %s is not an address of this machine; give one that is, or 0.0.0.0 for all", host)
	case errors.Is(err, syscall.EACCES):
		return nil, invalid("--listen: this user may not listen on port %s; choose one above 1023", port)
	default:
		return nil, fmt.Errorf("cannot listen on %s: %w; check --listen", address, err)
	}
}

// localAddress is where clients on this machine reach a listener.
func localAddress(bound *net.TCPAddr) string {
	if bound.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(bound.Port))
	}
	return bound.String()
}

// publicAddress is where other machines reach it.
func publicAddress(bound *net.TCPAddr, stated string) (host, address string, err error) {
	port := strconv.Itoa(bound.Port)
	if stated == "" {
		host = bound.IP.String()
		if bound.IP.IsUnspecified() {
			host = ownHost()
		}
		return host, net.JoinHostPort(host, port), nil
	}
	if strings.Contains(stated, "/") {
		return "", "", invalid("--advertise: %q is not HOST or HOST:PORT; leave out the scheme and the path", stated)
	}
	if _, _, err := net.SplitHostPort(stated); err != nil {
		stated = net.JoinHostPort(strings.Trim(stated, "[]"), port)
	}
	host, _, _ = net.SplitHostPort(stated)
	if _, err := token.BaseURL(stated); err != nil {
		return "", "", invalid("--advertise: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return "", "", invalid("--advertise: no other machine can dial %s; give this machine's name or address", stated)
	}
	return host, stated, nil
}

// ownHost prefers an address to a name, which other machines may not resolve,
// and IPv4 on a running interface to the rest.
func ownHost() string {
	best, _ := os.Hostname()
	if !scalar.IsHostName(best) {
		best = "127.0.0.1"
	}
	bestScore := 0
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		addresses, _ := i.Addrs()
		for _, address := range addresses {
			network, ok := address.(*net.IPNet)
			if !ok || !network.IP.IsGlobalUnicast() || i.Flags&net.FlagUp == 0 {
				continue
			}
			score := 1
			if network.IP.To4() != nil {
				score++
			}
			if i.Flags&net.FlagRunning != 0 {
				score += 2
			}
			if score > bestScore {
				best, bestScore = network.IP.String(), score
			}
		}
	}
	return best
}
