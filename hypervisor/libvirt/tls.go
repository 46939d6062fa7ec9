package libvirt

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
)

// dialTLS does what go-libvirt's dialer does, but it obeys ctx, and it does not
// panic for a user with no passwd entry, as in an OpenShift pod.
func dialTLS(ctx context.Context, address string, query url.Values) (net.Conn, error) {
	config, err := loadPKI(query.Get("pkipath"), isOn(query, "no_verify"))
	if err != nil {
		return nil, as(badCredentials, err)
	}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// The daemon sends a 1 if it accepts the client's certificate.
	var verdict [1]byte
	if _, err := io.ReadFull(conn, verdict[:]); err != nil || verdict[0] != 1 {
		_ = conn.Close()
		return nil, as(badCredentials, errors.New("the daemon did not accept the client certificate"))
	}
	return conn, nil
}

// loadPKI looks where virsh does: in pkipath alone, else in the user's
// directory and then in the system's.
func loadPKI(dir string, noVerify bool) (*tls.Config, error) {
	ca := "/etc/pki/CA/cacert.pem"
	cert, key := "/etc/pki/libvirt/clientcert.pem", "/etc/pki/libvirt/private/clientkey.pem"
	for _, file := range []*string{&ca, &cert, &key} {
		own := filepath.Join(cmp.Or(dir, filepath.Join(os.Getenv("HOME"), ".pki/libvirt")), filepath.Base(*file))
		if dir != "" || exists(own) {
			*file = own
		}
	}
	pair, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("read the client certificate (?pkipath=DIR names another place): %w", err)
	}
	config := &tls.Config{
		// The daemon, not crypto/tls, is to say whether this certificate will do.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
		RootCAs:              x509.NewCertPool(),
		InsecureSkipVerify:   noVerify,
	}
	pem, err := os.ReadFile(ca)
	if !noVerify && (err != nil || !config.RootCAs.AppendCertsFromPEM(pem)) {
		return nil, fmt.Errorf("no CA certificate can be read from %s", ca)
	}
	return config, nil
}
