package cluster

import (
	"context"
	"net"
	"time"

	"k8s.io/client-go/util/connrotation"
)

// Waking for each heartbeat of 500 nodes would be most of an idle daemon's work. So their
// watch has a connection of its own, which is read in batches once it has settled.
const (
	batchInterval = 200 * time.Millisecond
	settlingTime  = 3 * time.Second
)

type pacedConn struct {
	net.Conn
	opened, next time.Time
}

func paced(dial connrotation.DialFunc) connrotation.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &pacedConn{Conn: conn, opened: time.Now()}, nil
	}
}

// Read pauses only after it has emptied the socket, so it holds up no backlog.
func (c *pacedConn) Read(p []byte) (int, error) {
	time.Sleep(time.Until(c.next))
	n, err := c.Conn.Read(p)
	if n < len(p) && time.Since(c.opened) > settlingTime {
		c.next = time.Now().Add(batchInterval)
	}
	return n, err
}
