package systemd

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// maxStatusLength keeps a message well within the one datagram that systemd reads.
const maxStatusLength = 1000

// Notifier tells systemd how a service of Type=notify stands. A message that
// cannot be sent is dropped: systemd acts if none arrives.
type Notifier struct {
	mu     sync.Mutex
	status string
}

// NewNotifier returns nil unless systemd listens.
func NewNotifier() *Notifier {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return nil
	}
	return &Notifier{}
}

// SetStatus sets the line that `systemctl status` shows.
func (n *Notifier) SetStatus(status string) {
	// A newline would start another assignment.
	status = strings.ToValidUTF8(strings.ReplaceAll(status[:min(len(status), maxStatusLength)], "\n", " "), "")
	n.mu.Lock()
	defer n.mu.Unlock()
	if status != n.status {
		n.status = status
		_, _ = daemon.SdNotify(false, "STATUS="+status)
	}
}

// Run says that the service is ready, and that it stops when ctx ends. Meanwhile
// it pings the watchdog, unless stuck gives a reason not to.
func (n *Notifier) Run(ctx context.Context, stuck func() string) {
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady)
	defer func() { _, _ = daemon.SdNotify(false, daemon.SdNotifyStopping) }()
	var ping <-chan time.Time
	if limit, _ := daemon.SdWatchdogEnabled(false); limit > 0 {
		// On an overloaded hypervisor, two pings in a row may come late.
		ping = time.Tick(limit / 4)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ping:
		}
		if why := stuck(); why != "" {
			n.SetStatus(why)
		} else {
			_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog)
		}
	}
}
