package process

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/input/refusal"
)

// listener is a TCP socket that takes connections from the node's loopback.
type listener struct {
	// loopback is the address to dial.
	loopback netip.Addr
	inode    uint64
	uid      uint32
}

// CheckPort says why Dial would refuse a port.
func (d *Driver) CheckPort(ctx context.Context, id string, port uint16) error {
	_, _, err := d.ownListeners(ctx, id, port)
	return err
}

// Dial connects to a loopback port on which the instance listens, until ctx or the instance
// ends. Instances share the node's network, so the port could be anyone's, and then it is refused.
func (d *Driver) Dial(ctx context.Context, id string, port uint16) (*net.TCPConn, error) {
	p, checked, err := d.ownListeners(ctx, id, port)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(checked[0].loopback, port))
	if err != nil {
		return nil, err
	}
	// Nothing has been sent yet, so a port that changed hands during the dial has given nothing away.
	isNew := func(l listener) bool { return !slices.Contains(checked, l) }
	if now, err := listenersOn(port); err != nil || slices.ContainsFunc(now, isNew) {
		conn.Close()
		return nil, fmt.Errorf("port %d has just been opened anew; connect again", port)
	}
	go func() {
		// What an instance sent before its end must still be read, so only writes are ended with it.
		_, _ = p.Await(ctx, func(supervisor.Status) bool { return false })
		_ = conn.CloseWrite()
		<-ctx.Done()
		conn.Close()
	}()
	return conn, nil
}

func (d *Driver) ownListeners(ctx context.Context, id string, port uint16) (*supervisor.Process, []listener, error) {
	p := d.table.Get(id)
	if p == nil {
		return nil, nil, ErrNotFound
	}
	if err := p.AwaitRunning(ctx); err != nil {
		return nil, nil, err
	}
	found, err := listenersOn(port)
	switch {
	case err != nil:
		return nil, nil, err
	case len(found) == 0:
		return nil, nil, refusal.New(refusal.NotFound, "nothing listens on port %d of the node's loopback; have the job listen on 127.0.0.1:%[1]d", port)
	case slices.ContainsFunc(found, func(l listener) bool { return !p.HoldsSocket(l.inode, l.uid) }):
		return nil, nil, refusal.New(refusal.Denied, "port %d of the node belongs to a process outside this instance; have the job listen on another", port)
	}
	return p, found, nil
}

// listenersOn reads the kernel's tables, IPv4's first.
func listenersOn(port uint16) (found []listener, _ error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("only a Linux node can tell whose a port is, and so forward one")
	}
	for _, name := range []string{"tcp", "tcp6"} {
		table, err := os.Open("/proc/net/" + name)
		if errors.Is(err, os.ErrNotExist) {
			continue // the node has no IPv6
		} else if err != nil {
			return nil, err
		}
		defer table.Close()
		lines := bufio.NewScanner(table)
		for lines.Scan() {
			if l, ok := parseListener(lines.Text(), port); ok {
				found = append(found, l)
			}
		}
		if err := lines.Err(); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// parseListener reads a line of /proc/net/tcp or tcp6, whose addresses are 32-bit words in the machine's byte order.
func parseListener(line string, port uint16) (listener, bool) {
	const localField, stateField, uidField, inodeField, listening = 1, 3, 7, 9, "0A"
	fields := strings.Fields(line)
	if len(fields) <= inodeField || fields[stateField] != listening {
		return listener{}, false
	}
	text, onPort := strings.CutSuffix(fields[localField], fmt.Sprintf(":%04X", port))
	if !onPort {
		return listener{}, false
	}
	words, _ := hex.DecodeString(text)
	for at := 0; at+4 <= len(words); at += 4 {
		binary.NativeEndian.PutUint32(words[at:], binary.BigEndian.Uint32(words[at:]))
	}
	address, _ := netip.AddrFromSlice(words)
	switch address = address.Unmap(); address {
	case netip.IPv4Unspecified():
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		address = netip.IPv6Loopback()
	}
	inode, _ := strconv.ParseUint(fields[inodeField], 10, 64)
	uid, _ := strconv.ParseUint(fields[uidField], 10, 32)
	return listener{address, inode, uint32(uid)}, address.IsLoopback()
}
