package lab

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"
)

// TrustedCAFile is the certificate of the CA that the lab's servers trust, and that signed theirs.
func TrustedCAFile() string { return pkiFile("cacert.pem") }

// CertificateUntil has the lab's CA sign a certificate for a user, which also
// serves on 127.0.0.1. It returns the files of the certificate and its key.
func CertificateUntil(t T, user string, until time.Time) (certFile, keyFile string) {
	t.Helper()
	ca, err := tls.LoadX509KeyPair(pkiFile("cacert.pem"), pkiFile("cakey.pem"))
	check(t, err)
	key := newKey(t)
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: user}, NotBefore: time.Now().AddDate(0, 0, -20), NotAfter: until,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	check(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	base := pkiFile(NewUUID())
	return WriteFile(t, base+".crt", encodePEM("CERTIFICATE", cert)),
		WriteFile(t, base+".key", encodePEM("EC PRIVATE KEY", der))
}

var tokenExpiry = regexp.MustCompile(`"exp":\d+`)

// TokenUntil returns a token of nodevouch's service account. The API server
// issues none for under ten minutes, so this signs one anew with its key.
func (c *Cluster) TokenUntil(t T, until time.Time) string {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(pkiFile("servercert.pem"), pkiFile("serverkey.pem"))
	check(t, err)
	parts, encode := strings.Split(c.Token(t, "kube-system", "nodevouch"), "."), base64.RawURLEncoding.EncodeToString
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	check(t, err)
	signed := parts[0] + "." + encode(tokenExpiry.ReplaceAll(claims, fmt.Appendf(nil, `"exp":%d`, until.Unix())))
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, pair.PrivateKey.(*ecdsa.PrivateKey), digest[:])
	check(t, err)
	return signed + "." + encode(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}

// FilterPort has the lab's firewall treat the packets to a port as the words
// after iptables' -j say, until the test ends.
func FilterPort(t T, port string, target ...string) {
	t.Helper()
	rule := append([]string{"INPUT", "-p", "tcp", "--dport", port, "-j"}, target...)
	run(t, append([]string{"iptables", "-w", "-I"}, rule...)...)
	t.Cleanup(func() { succeeds(append([]string{"iptables", "-w", "-D"}, rule...)...) })
}

// WithoutSigner stops the signer until the test ends.
func (l *Lab) WithoutSigner(t T) {
	t.Helper()
	l.signer.stop()
	t.Cleanup(func() { l.RestartSigner(t) })
}

// DecideAs gives a CSR the condition Approved or Denied, as another approver did some time ago.
func (o Object) DecideAs(t T, manager, condition, reason, message string, ago time.Duration) Object {
	t.Helper()
	fields := fmt.Sprintf(`type: %s, status: "True", reason: %q, message: %q`, condition, reason, message)
	if ago > 0 {
		o.Age(t, ago)
		fields += fmt.Sprintf(", lastTransitionTime: %q", time.Now().Add(-ago).UTC().Format(time.RFC3339))
	}
	o.patch(t, manager, "status: {conditions: [{"+fields+"}]}", "approval")
	return o
}

// Backdate makes a running domain look as if it had been started some time ago.
func (d *Domain) Backdate(t T, ago time.Duration) *Domain {
	t.Helper()
	pidFile := strings.TrimSpace(run(t, "find", "/run/libvirt/qemu", "-name", d.Name+".pid"))
	check(t, os.Chtimes(pidFile, time.Time{}, time.Now().Add(-ago)))
	return d
}

// CopyMAC gives a domain that is off the MAC of another, as a careless clone has.
func (d *Domain) CopyMAC(t T, from *Domain) *Domain {
	t.Helper()
	d.MAC = from.MAC
	d.define(t)
	return d
}
