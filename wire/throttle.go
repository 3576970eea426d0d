package wire

import (
	"hash/maphash"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// Clients try without a password and without TLS, so the first failures cost nothing.
	freeFailures  = 3
	firstDelay    = 250 * time.Millisecond
	maxDoublings  = 4
	maxLoginWait  = 10 * time.Second
	failureMemory = 10 * time.Minute
	ipv6HostBits  = 64
)

var errTooManyFailures = types.Errorf(pgerrcode.InvalidAuthorizationSpecification, "too many failed logins").
	WithHint("Try again in some seconds.")

// throttle spaces out the logins of a user from a host after failures, however many
// connections they come on. Its table has a fixed size, so no client can make it grow.
type throttle struct {
	mu    sync.Mutex
	slots [1 << 16]failures
}

type failures struct {
	count    int
	answered time.Duration // when the latest attempt is, since processStart
}

var (
	processStart = time.Now()
	throttleSeed = maphash.MakeSeed()
)

func slotOf(client net.Addr, user string) uint16 {
	var host netip.Prefix
	if tcp, ok := client.(*net.TCPAddr); ok {
		address := tcp.AddrPort().Addr().Unmap()
		host, _ = address.Prefix(min(address.BitLen(), ipv6HostBits))
	}
	return uint16(maphash.String(throttleSeed, host.String()+" "+user))
}

// note records an attempt, and tells how long its answer must wait. A right password
// waits too, or else the delay itself would be the answer.
func (t *throttle) note(client net.Addr, user string, succeeded bool) (time.Duration, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slot, now := &t.slots[slotOf(client, user)], time.Since(processStart)
	if now-slot.answered > failureMemory {
		slot.count = 0
	}
	due := now
	if slot.count >= freeFailures {
		due = max(now, slot.answered+firstDelay<<min(slot.count-freeFailures, maxDoublings))
	}
	switch {
	case due-now > maxLoginWait:
		return 0, errTooManyFailures
	case succeeded:
		*slot = failures{}
	default:
		*slot = failures{slot.count + 1, due}
	}
	return due - now, nil
}

func (t *throttle) wait(c *Conn, user string, succeeded bool) error {
	delay, err := t.note(c.RemoteAddr(), user, succeeded)
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
	return err
}
