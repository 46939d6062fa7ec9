package libvirt

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
)

// needResults goes to each of libvirt's list calls. With zero, they return nothing and no error.
const needResults = 1

// openingGrace is how long a connection that is no longer wanted may take to finish opening.
// go-libvirt races with itself if the stream is closed just as the daemon's answer arrives.
const openingGrace = 400 * time.Millisecond

// connection is one open connection to the daemon. Each has a new client,
// because a used client that connects again races with its own clean-up.
type connection struct {
	client *libvirt.Libvirt
	stream net.Conn
	closed atomic.Bool
	// listedNetworks is set once the daemon has listed its networks on this connection.
	listedNetworks bool
}

func (e endpoint) connect(ctx context.Context) (*connection, error) {
	if ctx.Err() != nil {
		return nil, errTimedOut
	}
	stream, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{client: libvirt.NewWithDialer(dialers.NewAlreadyConnected(stream)), stream: stream}
	opening, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(openingGrace, cancel) })()
	if err := c.call(opening, func() error { return c.client.ConnectToURI(e.remote) }); err != nil {
		c.close()
		return nil, fmt.Errorf("open the connection: %w", err)
	}
	return c, nil
}

// call runs a function that calls the daemon, and closes the connection if ctx ends first. That is the only
// way to end a call: go-libvirt's calls take no context, and a deadline on the stream makes it spin.
func (c *connection) call(ctx context.Context, calls func() error) error {
	stop := context.AfterFunc(ctx, c.close)
	err := calls()
	if !stop() {
		return errTimedOut
	}
	return c.explain(err)
}

// explain adds what ssh knows to the error of a connection that has ended.
func (c *connection) explain(err error) error {
	ssh, overSSH := c.stream.(*sshProcess)
	if !overSSH || err == nil || isRefusal(err) {
		return err
	}
	return ssh.explain(err)
}

// close does not use the client's Disconnect, which is itself a call to the daemon and may hang.
func (c *connection) close() {
	_ = c.stream.Close()
	c.closed.Store(true)
}
