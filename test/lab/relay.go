package lab

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Relay is a TCP link to one of the lab's servers. It can be made slow, lossy or
// dead, and the server's other clients notice nothing.
type Relay struct {
	// Address is the host and port to connect to.
	Address string

	port, target     string
	oneWay           atomic.Int64
	hung, unanswered atomic.Bool
	// cut closes the listener and every connection, and waits for their goroutines.
	cut func()
}

// Relay starts a relay to a host and port, which lasts until the test ends.
func (l *Lab) Relay(t T, target string) *Relay {
	t.Helper()
	r := &Relay{port: fmt.Sprint(l.newPort()), target: target}
	r.Address = "127.0.0.1:" + r.port
	r.listen(t)
	t.Cleanup(func() { r.cut() })
	return r
}

// LibvirtURI is the URI of a relay to LibvirtAddress.
func (r *Relay) LibvirtURI() string { return "qemu+tcp://" + r.Address + "/system" }

// URL is that of a relay to an API server.
func (r *Relay) URL() string { return "https://" + r.Address }

// Cut closes the connections and refuses new ones, until it is mended.
func (r *Relay) Cut(t T) (mend func()) {
	r.cut()
	return func() { r.listen(t) }
}

// Delay adds to each round trip, until it is mended.
func (r *Relay) Delay(roundTrip time.Duration) (mend func()) {
	r.oneWay.Store(int64(roundTrip / 2))
	return func() { r.oneWay.Store(0) }
}

// Hang makes the server seem to hang for good: what it is sent goes nowhere.
// called reports whether a client has sent anything since.
func (r *Relay) Hang() (called func() bool) {
	r.hung.Store(true)
	return r.unanswered.Load
}

// Drop has the kernel lose that share of the packets, both ways, until it is mended.
func (r *Relay) Drop(t T, share float64) (mend func()) {
	t.Helper()
	change := func(action string) {
		for _, side := range []string{"--dport", "--sport"} {
			run(t, "iptables", "--wait", action, "INPUT", "-i", "lo", "-p", "tcp", side, r.port,
				"-m", "statistic", "--mode", "random", "--probability", fmt.Sprint(share), "-j", "DROP")
		}
	}
	change("--insert")
	mend = sync.OnceFunc(func() { change("--delete") })
	t.Cleanup(mend)
	return mend
}

func (r *Relay) listen(t T) {
	t.Helper()
	listener, err := net.Listen("tcp", r.Address)
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.serve(ctx, client) })
		}
	})
	r.cut = func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	}
}

func (r *Relay) serve(ctx context.Context, client net.Conn) {
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", r.target)
	if err != nil {
		_ = client.Close()
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var both sync.WaitGroup
	both.Go(func() { r.pass(client, server, hangUp) })
	both.Go(func() { r.pass(server, client, hangUp) })
	both.Wait()
}

// pass reads on while earlier data waits, so that calls made at once are
// delayed at once, as on a long wire.
func (r *Relay) pass(from, to net.Conn, hangUp func()) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	wire := make(chan chunk, 256)
	go func() {
		defer close(wire)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if r.hung.Load() {
				r.unanswered.Store(true)
				continue
			}
			wire <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(r.oneWay.Load()))}
		}
	}()
	for c := range wire {
		time.Sleep(time.Until(c.due))
		if _, err := to.Write(c.data); err != nil {
			hangUp()
		}
	}
	hangUp()
}
