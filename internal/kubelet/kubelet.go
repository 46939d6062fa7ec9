// Package kubelet makes a TLS handshake with a kubelet, and nothing more: it sends
// no credential, no name and no request.
package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"syscall"
)

// Dial connects directly, never through a proxy. Its error is a clause about the port.
func Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, errors.New("the port is closed")
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return nil, errors.New("nothing can be reached")
	case isTimeout(err):
		return nil, errors.New("the port is silent")
	}
	return nil, fmt.Errorf("no connection can be made (%w)", errors.Unwrap(err))
}

// Shake returns the certificates that the other end shows, unverified. Anyone can show
// any: only if the error is nil has it signed with the first one's key. The error is
// a clause about the port.
func Shake(ctx context.Context, conn net.Conn) (shown []*x509.Certificate, err error) {
	err = tls.Client(conn, &tls.Config{
		// The caller verifies them. The signature of the handshake is checked all the same.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			shown = state.PeerCertificates
			return nil
		},
	}).HandshakeContext(ctx)
	alert, isOp := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return shown, nil
	case isTimeout(err):
		return shown, errors.New("the handshake hangs")
	case len(shown) > 0:
		return shown, fmt.Errorf("the handshake fails (%w)", err)
	case isOp && alert.Op == "remote error":
		return nil, errors.New("the port shows no certificate, as a kubelet does until its serving CSR is signed")
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return nil, errors.New("the port hangs up at once")
	}
	return nil, fmt.Errorf("the port speaks no TLS that is understood (%w)", err)
}

func isTimeout(err error) bool {
	failure, isNet := errors.AsType[net.Error](err)
	return isNet && failure.Timeout()
}
