package main

import (
	"bytes"
	"net"
	"sync"
	"time"
)

const (
	byteTime  = 8 * time.Nanosecond // 1 Gbit/s
	roundTrip = time.Millisecond
	// The runtime's timers cannot wait much less than a millisecond. So the whole
	// delay is on the way out, and shorter waits are made up for by later ones.
	shortestWait = 200 * time.Microsecond
	chunkBytes   = 64 << 10
	chunksQueued = 16
)

// relay is a network link that all its connections share.
type relay struct{ out, back wire }

// wire is one direction of the link.
type wire struct {
	mu   sync.Mutex
	free time.Time
}

// send gives the time at which the last of so many bytes will have passed.
func (w *wire) send(size int) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now(); now.After(w.free) {
		w.free = now
	}
	w.free = w.free.Add(time.Duration(size) * byteTime)
	return w.free
}

// forward gives a loopback address that leads to target over the link, until the program ends.
func (r *relay) forward(target string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go r.out.carry(client, server, roundTrip)
			go r.back.carry(server, client, 0)
		}
	}()
	return listener.Addr().String(), nil
}

func (w *wire) carry(from, to net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	queue := make(chan chunk, chunksQueued)
	go func() {
		defer close(queue)
		buffer := make([]byte, chunkBytes)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			queue <- chunk{bytes.Clone(buffer[:n]), w.send(n).Add(delay)}
		}
	}()
	defer to.Close()
	for c := range queue {
		if wait := time.Until(c.due); wait > shortestWait {
			time.Sleep(wait)
		}
		if _, err := to.Write(c.data); err != nil {
			from.Close()
		}
	}
}
