package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"time"
)

func pkiFile(name string) string { return filepath.Join(dir, "pki", name) }

func newKey(t T) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	return key
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// WritePKI makes a CA, a servers' certificate and a client's, named as libvirt wants them.
func WritePKI(t T, folder string) {
	t.Helper()
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	server := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{APIServerName},
		IPAddresses: []net.IP{
			net.ParseIP("127.0.0.1"), net.ParseIP(apiAddress), net.ParseIP("2001:db8::1"), net.ParseIP(ServiceAddress),
		},
	}
	client := &x509.Certificate{
		Subject: pkix.Name{CommonName: "libvirt client"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	caKey := newKey(t)
	for _, pair := range []struct {
		name string
		cert *x509.Certificate
		key  *ecdsa.PrivateKey
	}{{"ca", ca, caKey}, {"server", server, newKey(t)}, {"client", client, newKey(t)}} {
		pair.cert.NotBefore, pair.cert.NotAfter = time.Now().AddDate(0, -1, 0), time.Now().AddDate(0, 1, 0)
		cert, err := x509.CreateCertificate(rand.Reader, pair.cert, ca, pair.key.Public(), caKey)
		check(t, err)
		key, err := x509.MarshalECPrivateKey(pair.key)
		check(t, err)
		WriteFile(t, filepath.Join(folder, pair.name+"cert.pem"), encodePEM("CERTIFICATE", cert))
		WriteFile(t, filepath.Join(folder, pair.name+"key.pem"), encodePEM("EC PRIVATE KEY", key))
	}
}
