package lab

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"path/filepath"
	"strconv"
	"sync/atomic"
)

// KubeletPort is the usual one.
const KubeletPort = 10250

// CA returns the cluster's, with its key.
func (c *Cluster) CA(t T) tls.Certificate {
	t.Helper()
	ca, err := tls.LoadX509KeyPair(filepath.Join(c.pki, "cacert.pem"), filepath.Join(c.pki, "cakey.pem"))
	check(t, err)
	return ca
}

// Issued returns the DER of the certificate that a CSR was given.
func (o Object) Issued(t T) []byte {
	t.Helper()
	var text []byte
	check(t, json.Unmarshal([]byte(o.Field(t, "status", "certificate")), &text))
	block, _ := pem.Decode(text)
	if block == nil {
		t.Fatalf("%s has no certificate", o.Name)
		return nil
	}
	return block.Bytes
}

// Listen opens a TCP port on all addresses behind a bridge's port, until the test ends.
// The kernel takes connections there, whether or not anyone accepts them.
func (p *Port) Listen(t T, port int) net.Listener {
	t.Helper()
	// Go finds out once, on the loopback interface at hand, whether there is IPv6.
	IP(t, "-n", p.namespace, "link", "set", "lo", "up")
	var listener net.Listener
	p.inside(t, func() (err error) {
		listener, err = net.Listen("tcp", ":"+strconv.Itoa(port))
		return err
	})
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Visits counts what a TLS server was sent.
type Visits struct {
	Connections atomic.Int64
	// Extras counts client certificates, and bytes after the handshake.
	Extras atomic.Int64
}

// ServeTLS makes handshakes as a kubelet does, which asks for a client certificate.
func (p *Port) ServeTLS(t T, port int, config *tls.Config) *Visits {
	t.Helper()
	config.ClientAuth = tls.RequestClientCert
	listener, visits := p.Listen(t, port), &Visits{}
	go func() {
		for {
			plain, err := listener.Accept()
			if err != nil {
				return
			}
			visits.Connections.Add(1)
			go func() {
				conn := tls.Server(plain, config)
				defer func() { _ = conn.Close() }()
				sent, _ := io.Copy(io.Discard, conn)
				visits.Extras.Add(sent + int64(len(conn.ConnectionState().PeerCertificates)))
			}()
		}
	}()
	return visits
}
