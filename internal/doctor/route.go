package doctor

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

func bypassProxy(r Route) string {
	return "correct proxy-url in the kubeconfig or HTTPS_PROXY; to bypass HTTPS_PROXY, " +
		"add " + r.Server.Hostname() + " to NO_PROXY"
}

func checkName(f Facts, r Route) Check {
	host := r.firstHop().Hostname()
	var addrs []string
	for _, d := range r.Dials {
		addrs = append(addrs, d.To.Addr().String())
	}
	_, notAddress := netip.ParseAddr(host)
	why := fmt.Sprint(r.ResolveErr)
	if dnsErr, ok := errors.AsType[*net.DNSError](r.ResolveErr); ok {
		why = dnsErr.Err
	}
	switch {
	case r.ResolveErr != nil && r.Proxy != nil:
		return fault("the proxy's name %s does not resolve: %s", host, why).fix("%s", bypassProxy(r))
	case r.Proxy != nil:
		return ok("%s is looked up by the proxy at %s", r.Server.Hostname(), r.Proxy.Host)
	case r.ResolveErr != nil:
		ip, where := addressOf(f, host)
		c := fault("%s does not resolve: %s", host, why).
			run("echo %s | sudo tee -a /etc/hosts", cmp.Or(ip, "IP")+" "+host)
		if ip == "" {
			return c.fix("add it to this machine's DNS or, with the API's address, to /etc/hosts:")
		}
		return c.fix("%s knows that name, but this machine does not use it for look-ups. Add it to /etc/hosts:", where)
	case notAddress == nil:
		return ok("%s is an address, and needs no DNS", host)
	}
	return ok("%s is %s", host, list(addrs))
}

// addressOf looks a name up in what the administrator told the lab's own DNS.
func addressOf(f Facts, name string) (ip, where string) {
	for _, s := range f.Sources {
		for _, n := range s.Networks {
			for _, entry := range n.DNS {
				same := strings.EqualFold(strings.TrimSuffix(entry.Name, "."), strings.TrimSuffix(name, "."))
				if !same || !n.Active || !entry.Addr.IsValid() {
					continue
				}
				if s.Kind != inventory.Hypervisor {
					return entry.Addr.String(), s.Source
				}
				return entry.Addr.String(), "the DNS of network " + n.Name
			}
		}
	}
	return "", ""
}

func checkPort(r Route) []Check {
	if r.TunnelErr != nil {
		why := r.TunnelErr.Error()
		if isTimeout(r.TunnelErr) {
			why = "it gave no answer in time"
		}
		return fault("the proxy at %s does not connect to %s: %s", r.Proxy.Host, r.Server.Host, why).
			fix("the proxy must let you in, resolve that name, and allow and reach port %s. Or %s",
				r.Server.Port(), bypassProxy(r)).asList()
	}
	var found []Check
	for _, d := range r.Dials {
		switch {
		case d.Err == nil:
		case !r.connected():
			found = append(found, closedPort(r, d))
		// The next address is tried at once after a refusal, but not after silence.
		case isTimeout(d.Err):
			c := closedPort(r, d)
			c.Status, c.Message = Warning, c.Message+", though another address answers"
			found = append(found, c)
		}
	}
	if r.Proxy != nil {
		return orElse(found, ok("%s is open through the proxy", r.Server.Host))
	}
	return orElse(found, ok("%s is open", r.Server.Host))
}

func closedPort(r Route, d Dial) Check {
	var c Check
	to, port := d.To.String(), fmt.Sprint(d.To.Port())
	if r.Proxy != nil {
		to = "the proxy at " + to
	}
	const open = "sudo firewall-cmd --zone=ZONE --add-port=%s"
	switch {
	case errors.Is(d.Err, syscall.ECONNREFUSED):
		c = fault("%s refuses the connection, so nothing listens there or a firewall rejects it", to).
			fix("wait for the API server or start it and its load balancer, or correct the kubeconfig's server. "+
				"On %s, this shows what listens:", d.To.Addr()).
			run("ss -ltn sport = %s", ":"+port)
	case isTimeout(d.Err):
		c = fault("%s gave no answer in %s, so a firewall drops the packets or the machine is down", to, span(stepTimeout)).
			fix("open TCP port %s in each firewall on the way (see `sudo nft list ruleset`). With firewalld:", port).
			run(open, port+"/tcp")
	case errors.Is(d.Err, syscall.EHOSTUNREACH):
		c = fault("there is no route to %s, so no machine has that address or a firewall rejects it", to).
			fix("start the machine that has %s, or open the port in its firewall. With firewalld:", d.To.Addr()).
			run(open, port+"/tcp")
	default:
		c = fault("%v", d.Err).
			fix("start the cluster's network, or add a route to it. This shows the present route:").
			run("ip route get %s", d.To.Addr().String())
	}
	if r.Proxy != nil {
		return c.fix("start the proxy and open its port, or %s", bypassProxy(r)).run("")
	}
	return c
}

func checkTLS(cf ClusterFacts, now time.Time) Check {
	r := cf.Route
	var rejected *tls.CertificateVerificationError
	switch {
	case errors.As(r.TLSErr, &rejected) && len(rejected.UnverifiedCertificates) > 0:
		return badCertificate(cf, rejected, now)
	case isTimeout(r.TLSErr):
		return fault("%s accepts the connection, but does not answer", r.Server.Host).
			fix("the API server hangs, or its load balancer has no server behind it; restart it, " +
				"or wait if it is starting")
	case r.TLSErr != nil:
		return fault("the handshake with %s fails: %v", r.Server.Host, r.TLSErr).
			fix("check that this is the API server's port, and that its load balancer has a server behind it")
	case r.Server.Scheme != "https":
		return warning("%s is reached without TLS", r.Server.Host).
			fix("unless this is `kubectl proxy`, give the kubeconfig's server as https://")
	case r.Insecure:
		return warning("the server's certificate is not verified").
			fix("replace insecure-skip-tls-verify in the kubeconfig with the cluster's CA")
	}
	return ok("the server's certificate is valid and trusted")
}

func badCertificate(cf ClusterFacts, rejected *tls.CertificateVerificationError, now time.Time) Check {
	cert := rejected.UnverifiedCertificates[0]
	switch {
	case errors.As(rejected.Err, &x509.HostnameError{}):
		names := slices.Clone(cert.DNSNames)
		for _, ip := range cert.IPAddresses {
			names = append(names, ip.String())
		}
		if len(names) > 0 {
			return fault("the server's certificate is not for %s, but for %s", cf.Route.Server.Hostname(), list(names)).
				fix("if this is the right server, tell the kubeconfig to expect one of its names:").
				run("kubectl"+sameFile(cf)+" config set-cluster %s --tls-server-name=%s",
					cf.Cluster, strings.Replace(names[0], "*", "api", 1))
		}
	case now.Before(cert.NotBefore):
		return fault("the server's certificate is valid only from %s, and this machine's clock says %s",
			date(cert.NotBefore), date(now)).
			fix("set the clock that is wrong, on this machine or on the control plane:").run(syncClock)
	case now.After(cert.NotAfter):
		return fault("the server's certificate expired on %s, and this machine's clock says %s",
			date(cert.NotAfter), date(now)).
			fix("if that clock is right, renew the control plane's certificates. " +
				"OpenShift does so by itself after a start. With kubeadm, run this on each control-plane node, " +
				"and restart its static pods:").
			run("sudo kubeadm certs renew all")
	case errors.As(rejected.Err, &x509.UnknownAuthorityError{}) && cf.Route.HasCA:
		return fault("the kubeconfig's CA did not sign the server's certificate, which %s issued on %s; "+
			"the kubeconfig may be from an earlier cluster",
			cert.Issuer, date(cert.NotBefore)).fix("%s", freshKubeconfig(cf))
	case errors.As(rejected.Err, &x509.UnknownAuthorityError{}):
		return fault("the kubeconfig has no CA, and this machine does not trust %s", cert.Issuer).
			fix("add the cluster's CA:").
			run("kubectl"+sameFile(cf)+" config set-cluster %s --embed-certs --certificate-authority=FILE", cf.Cluster)
	}
	return fault("%v", rejected).fix("%s", freshKubeconfig(cf))
}
