package wire

import (
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFailedLoginsAreSpacedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(processStart) + time.Hour)
		var gate throttle
		host := &net.TCPAddr{IP: net.ParseIP("2001:db8::1")}
		var waits []int64
		for i := range 8 {
			wait, err := gate.note(&net.TCPAddr{IP: append(host.IP[:15:15], byte(i)), Port: i}, "ann", false)
			check(t, err)
			waits = append(waits, wait.Milliseconds())
		}
		if want := []int64{0, 0, 0, 250, 750, 1750, 3750, 7750}; !slices.Equal(waits, want) {
			t.Errorf("attempts at one moment wait %v ms, want %v", waits, want)
		}
		if _, err := gate.note(host, "ann", true); err == nil {
			t.Error("an attempt that skipped the queue was told its result")
		}
		// Two other logins, since one in 65,536 shares the slot.
		bob, _ := gate.note(host, "bob", false)
		_, bobErr := gate.note(host, "bob", true)
		_, elsewhereErr := gate.note(&net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}, "ann", true)
		if bob > 0 || bobErr != nil && elsewhereErr != nil {
			t.Error("other logins are slowed too")
		}
		time.Sleep(8 * time.Second)
		for _, want := range []time.Duration{3750 * time.Millisecond, 0} {
			if wait, _ := gate.note(host, "ann", true); wait != want {
				t.Errorf("the right password waits %s, want %s", wait, want)
			}
		}
	})
}

func TestTheServerSlowsFailedLogins(t *testing.T) {
	f, began := newFixture(t, "secret").serve(false), time.Now()
	for range freeFailures + 1 {
		if _, err := f.connect("ann", "wrong", "sslmode=disable"); code(err) != "28P01" {
			t.Fatal(err)
		}
	}
	_, err := f.connect("ann", "secret", "sslmode=disable")
	if check(t, err); time.Since(began) < 3*firstDelay {
		t.Errorf("all was answered in %s", time.Since(began))
	}
}
