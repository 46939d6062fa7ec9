package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// HandshakeTimeout leaves the kernel the time to give up on a neighbour that is not there.
const HandshakeTimeout = 5 * time.Second

// alertInternalError is the number of that alert in TLS.
const alertInternalError tls.AlertError = 80

// Handshake makes a TLS handshake with a kubelet's port, and sees where on the wire it went.
// It sends no credential, no name and no request.
func Handshake(ctx context.Context, target netip.AddrPort) inventory.Handshake {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	b, err := bridgeTo(target.Addr())
	if err != nil {
		seen := connectAndShake(ctx, target, anyHost)
		seen.WireErr = err
		return seen
	}
	seen := tracedHandshake(ctx, b, target)
	for range wireAttempts - 1 {
		if seen.WireErr == nil || !isAnswered(seen) {
			break
		}
		if again := tracedHandshake(ctx, b, target); isAnswered(again) {
			seen = again
		}
	}
	return seen
}

// askKubelet has a result however the handshake ends, so that a closed port is not tried at a faster pace.
func askKubelet(ctx context.Context, q inventory.Query) (inventory.Result, error) {
	return inventory.Result{Handshake: new(Handshake(ctx, netip.AddrPortFrom(q.Addr, inventory.KubeletPort)))}, nil
}

func isAnswered(h inventory.Handshake) bool {
	return h.Outcome != inventory.NoRoute && h.Outcome != inventory.TimedOut
}

// tracedHandshake ties the answer to a place on the bridge: the key signs what we send, so
// whoever has it got those frames.
func tracedHandshake(ctx context.Context, b bridge, target netip.AddrPort) (seen inventory.Handshake) {
	wire, err := trace(b, target.Addr(), func() { seen = connectAndShake(ctx, target, neighbourOnly) })
	if !isAnswered(seen) {
		seen.WireErr = seen.Err
		return seen
	}
	seen.Wire, seen.WireErr = wire, err
	return seen
}

func connectAndShake(ctx context.Context, target netip.AddrPort, r reach) inventory.Handshake {
	var chain []*x509.Certificate
	conn, err := dial(ctx, target, r)
	if err == nil {
		chain, err = shake(ctx, conn)
		_ = conn.Close()
	}
	return inventory.Handshake{Target: target, Outcome: outcomeOf(err), Err: err, Chain: chain}
}

// shake returns the certificates that the other end shows, unverified. Its error is a [portError].
func shake(ctx context.Context, conn net.Conn) (shown []*x509.Certificate, err error) {
	err = tls.Client(conn, &tls.Config{
		// The caller verifies them. The signature of the handshake is checked all the same.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			shown = state.PeerCertificates
			return nil
		},
	}).HandshakeContext(ctx)
	switch {
	case err == nil:
		return shown, nil
	case isTimeout(err):
		return shown, portErrorf(inventory.TimedOut, "the handshake hangs")
	case len(shown) > 0:
		return shown, portErrorf(inventory.Broken, "the handshake fails (%w)", err)
	case isAlert(err, alertInternalError):
		return nil, portErrorf(inventory.InternalError,
			"the port shows no certificate, as a kubelet does until its serving CSR is signed")
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return nil, portErrorf(inventory.Broken, "the port hangs up at once")
	}
	return nil, portErrorf(inventory.Broken, "the port speaks no TLS that is understood (%w)", err)
}

// isAlert reports whether the other end sent an alert. crypto/tls keeps the type of such an
// error to itself, so only its text can be compared.
func isAlert(err error, alert tls.AlertError) bool {
	failure, isOp := errors.AsType[*net.OpError](err)
	return isOp && failure.Op == "remote error" && failure.Err.Error() == alert.Error()
}
