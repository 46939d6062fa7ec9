package daemon

import (
	"context"
	"net/netip"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/kubelet"
	"github.com/nodevouch/nodevouch/internal/proof"
)

// sightTimeout leaves the kernel the time to give up on a neighbour that is not there.
const sightTimeout = 5 * time.Second

// sight makes a handshake, and sees where on the wire it went.
func sight(ctx context.Context, target netip.AddrPort) proof.Sighting {
	ctx, cancel := context.WithTimeout(ctx, sightTimeout)
	defer cancel()
	s := sightOnce(ctx, target)
	if s.Err != nil || s.WireErr == nil {
		return s
	}
	// A busy bridge can spoil one.
	if again := sightOnce(ctx, target); again.Err == nil {
		return again
	}
	return s
}

func sightOnce(ctx context.Context, target netip.AddrPort) proof.Sighting {
	s := proof.Sighting{Target: target}
	conn, err := kubelet.Dial(ctx, target)
	if err != nil {
		s.Err = err
		return s
	}
	defer func() { _ = conn.Close() }()
	// The key signs what we send from here on, so whoever has it got those frames.
	s.Wire, s.WireErr = probe.Oversee(target.Addr(), func() { s.Chain, s.Err = kubelet.Shake(ctx, conn) })
	return s
}
