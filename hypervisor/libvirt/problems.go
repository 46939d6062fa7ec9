package libvirt

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/digitalocean/go-libvirt"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// The causes for which libvirt does not answer. An outage keeps its kind, though
// its sentence may change, as from a lost connection to a missing socket.
const (
	down           inventory.ProblemKind = "libvirt is down"
	hangs          inventory.ProblemKind = "libvirt hangs"
	unreachable    inventory.ProblemKind = "libvirt is unreachable"
	socketClosed   inventory.ProblemKind = "libvirt's socket is closed to this user"
	wantsPassword  inventory.ProblemKind = "libvirt wants a password"
	untrusted      inventory.ProblemKind = "libvirt's host is not trusted"
	badCredentials inventory.ProblemKind = "libvirt's host takes no credential"
	noSSH          inventory.ProblemKind = "ssh is not installed"
	noPasswdEntry  inventory.ProblemKind = "this user has no passwd entry"
	polkitRefuses  inventory.ProblemKind = "polkit refuses this user"
	refusesCall    inventory.ProblemKind = "libvirt refuses a call"
	noNetworks     inventory.ProblemKind = "libvirt does not list its networks"
	domainUnread   inventory.ProblemKind = "a domain cannot be read"
	unusable       inventory.ProblemKind = "libvirt cannot be used"
)

const (
	startDaemon = "sudo systemctl start libvirtd"
	// monitorPermission is what polkit must grant for a read-only connection.
	monitorPermission = "org.libvirt.unix.monitor"
)

var (
	errTimedOut = errors.New("the call timed out")
	errBusy     = errors.New("the call waits for the domain's job")
)

// as marks an error whose kind only its maker knows. Every fix in this file leads up to its command.
func as(kind inventory.ProblemKind, err error) inventory.Problem {
	return inventory.Problem{Kind: kind, Found: err.Error(), Cause: err, CommandFollows: true}
}

// explain gives the error of a read its kind and its fix.
func (e endpoint) explain(err error) inventory.Problem {
	p, uri := as(kindOf(err), err), inventory.ShellWord(e.display)
	var local *socketsError
	isLocal := errors.As(err, &local)
	switch {
	case p.Kind == socketClosed && local.group != "":
		p.Fix = "join that group, and log in again:"
		p.Command = "sudo usermod -aG " + inventory.ShellWord(local.group) + ` "$USER"`
	case p.Kind == socketClosed:
		p.Fix = "run nodevouch with sudo, or open the read-only socket to all, as it is by default. " +
			"This shows what is in the way:"
		p.Command = "namei -l " + inventory.ShellWord(local.denied)
	case p.Kind == hangs:
		p.Fix = "the daemon takes connections but hangs. Restart it on the hypervisor, which leaves the guests running:"
		p.Command = "sudo systemctl try-restart 'libvirtd*.service' 'virtqemud*.service'"
	case p.Kind == wantsPassword:
		p.Fix = "nodevouch cannot answer a password prompt. " +
			"Let this user in without one, or use a qemu+ssh or qemu+tls URI"
	case p.Kind == noSSH:
		p.Fix = "install OpenSSH's client (openssh-client, or openssh-clients on Fedora and RHEL), " +
			"or use a qemu+tls URI. The container image has ssh only if it is built with --target with-ssh"
	case p.Kind == noPasswdEntry:
		p.Found = "this user's uid has no passwd entry, which libvirt and ssh both require: " + p.Found
		p.Fix = "run nodevouch as a user that the hypervisor knows. " +
			`For a rootless container, add --userns keep-id --user "$(id -u):$(id -g)". ` +
			"For the template unit, make the user that the packages make:"
		p.Command = "sudo useradd --system --user-group --home-dir /etc/nodevouch --shell /usr/sbin/nologin nodevouch"
	case p.Kind == polkitRefuses:
		p.Found = "polkit does not give this user the permission " + monitorPermission + ": " + p.Found
		p.Fix = "allow that action for this user with a rule in /etc/polkit-1/rules.d on the hypervisor. " +
			"A read-write socket needs org.libvirt.unix.manage in its place. This must then work without a prompt:"
		p.Command = "virsh -r -c " + uri + " list"
	case e.overSSH && p.Kind == untrusted:
		p.Fix = "have this user's ssh accept the host's key, or give ?known_hosts=FILE. This asks about a new key:"
		p.Command = "virsh -r -c " + uri + " list"
	case e.overSSH && p.Kind == badCredentials:
		p.Fix = "nodevouch answers no prompt, so ssh needs a key that is in ssh-agent or has no passphrase. " +
			"Name it with ?keyfile=FILE, or with IdentityFile in ssh_config"
	case e.overSSH && p.Kind == down:
		p.Fix = fmt.Sprintf("see that sshd and libvirt run on %s, and that it has virt-ssh-helper or, "+
			"for ?socket=PATH, an nc that knows -U. This must work for the same user:", e.host)
		p.Command = "virsh -r -c " + uri + " list"
	case p.Kind == down && isLocal && e.session:
		p.Fix = "a session's daemon starts on demand, and ends when it is idle. Start it as the same user:"
		p.Command = "virsh -c " + uri + " list"
	case p.Kind == down && isLocal:
		p.Fix = "name the hypervisor with --libvirt URI, " +
			"or start libvirt here (with modular daemons, virtqemud and virtnetworkd):"
		p.Command = startDaemon
	case errors.Is(err, syscall.ECONNREFUSED):
		p.Fix = fmt.Sprintf("start the listener on %s (libvirtd-tcp.socket or libvirtd-tls.socket), "+
			"or correct the URI", e.host)
	case p.Kind == unreachable:
		p.Fix = fmt.Sprintf("see that %s is up, and that no firewall drops the port", e.host)
	default:
		p.Fix = "correct --libvirt. This must work for the same user:"
		p.Command = "virsh -r -c " + uri + " list"
	}
	return p
}

// explainDormant is for a daemon that nobody asked for, and that may never be meant to run.
func (e endpoint) explainDormant(err error) inventory.Problem {
	p := e.explain(err)
	p.Fix = "libvirt is installed here, so a host may be one of its domains. " +
		"Give --libvirt none if no host is, or start libvirt:"
	return p
}

func (e endpoint) explainNetworks(err error) inventory.Problem {
	p := as(noNetworks, err)
	p.Fix = "start virtnetworkd on the hypervisor, or give the leases with --leases. This shows the same refusal:"
	p.Command = "virsh -r -c " + inventory.ShellWord(e.display) + " net-list --all"
	return p
}

// explainDomain is for one domain whose XML cannot be had, while the daemon answers.
func (e endpoint) explainDomain(name string, err error) inventory.Problem {
	p := as(domainUnread, err)
	virsh := "virsh -r -c " + inventory.ShellWord(e.display)
	domain := "--domain " + inventory.ShellWord(name)
	if errors.Is(err, errBusy) || hasCode(err, libvirt.ErrOperationTimeout) {
		p.Found = "the domain " + name + " is busy with a job, such as a snapshot, so its NICs cannot be read"
		p.Fix = "wait for the job to end. This shows whether QEMU still answers:"
		p.Command = virsh + " domcontrol " + domain
		return p
	}
	p.Found = fmt.Sprintf("the XML of the domain %s cannot be read: %v", name, err)
	p.Fix = "this must work for the same user:"
	p.Command = virsh + " dumpxml " + domain
	return p
}

func kindOf(err error) inventory.ProblemKind {
	var (
		marked  inventory.Problem
		local   *socketsError
		refusal libvirt.Error
		network net.Error
	)
	switch {
	case errors.As(err, &marked):
		return marked.Kind
	case errors.As(err, &local):
		return local.kind()
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return untrusted
	case errors.Is(err, errTimedOut):
		return hangs
	case errors.As(err, &refusal) && strings.Contains(refusal.Message, "user record for uid"):
		return noPasswdEntry
	// polkit is the only kind of authentication that go-libvirt tries.
	case hasCode(err, libvirt.ErrAuthFailed), hasCode(err, libvirt.ErrAuthUnavailable),
		hasCode(err, libvirt.ErrAuthCancelled):
		return polkitRefuses
	// "authentication required" comes with the code of any failed call.
	case errors.As(err, &refusal) && strings.Contains(refusal.Message, "authentication"):
		return wantsPassword
	case isRefusal(err):
		return refusesCall
	// go-libvirt gives EINVAL for a call on a connection that has ended.
	case isAny(err, syscall.EINVAL, libvirt.ErrInterrupted, io.EOF),
		isAny(err, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE):
		return down
	case isAny(err, syscall.EHOSTUNREACH, syscall.ENETUNREACH), errors.As(err, &network) && network.Timeout():
		return unreachable
	}
	return unusable
}

// isRefusal reports whether err is the daemon's own answer, so that the connection still stands.
func isRefusal(err error) bool {
	return errors.As(err, &libvirt.Error{}) || errors.Is(err, libvirt.ErrUnsupported)
}

// hasCode reports whether err is a refusal with one of libvirt's error codes.
func hasCode(err error, code libvirt.ErrorNumber) bool {
	refusal, ok := errors.AsType[libvirt.Error](err)
	return ok && refusal.Code == uint32(code)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
