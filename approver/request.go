// Package approver decides whether a kubelet's certificate signing request
// (CSR) may be approved. It does no input or output.
package approver

import (
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Kind says which of its two certificates a kubelet asks for.
type Kind string

// The kinds of request.
const (
	Client  Kind = "client"
	Serving Kind = "serving"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"
)

var signers = map[string]Kind{
	"kubernetes.io/kube-apiserver-client-kubelet": Client,
	"kubernetes.io/kubelet-serving":               Serving,
}

var (
	oidSubjectAltName   = asn1.ObjectIdentifier{2, 5, 29, 17}
	oidBasicConstraints = asn1.ObjectIdentifier{2, 5, 29, 19}
	oidKeyUsage         = asn1.ObjectIdentifier{2, 5, 29, 15}
)

// CSR is a CertificateSigningRequest. The API server sets Username, Groups and
// Created. The requester chooses the rest.
type CSR struct {
	Signer   string
	Username string
	Groups   []string
	Usages   []string
	PEM      []byte
	Created  time.Time
	// Revision is its resourceVersion as a number.
	Revision uint64
	// Oversized, if set, says which limit on size it is over. The other fields may then be
	// clipped or missing, so it is malformed whatever they hold.
	Oversized string
}

// Request is a parsed CSR.
type Request struct {
	kind     Kind
	node     string
	username string
	groups   []string
	created  time.Time
	revision uint64
	key      Key
	names    []string
	addrs    []netip.Addr
	// flaw is why the request is malformed.
	flaw error
	// superseded is the verdict that it keeps for good, if any.
	superseded *Verdict
}

// After returns the request as it is to be judged from now on. One that was
// superseded stays so, even if the node that showed it is deleted.
func (r Request) After(v Verdict) Request {
	if v.Reason == Superseded {
		r.superseded = &v
	}
	return r
}

// Kind returns the kind of certificate that is asked for.
func (r Request) Kind() Kind { return r.kind }

// Node returns the node's name, or "" if the request has no valid one.
func (r Request) Node() string { return r.node }

// Requester returns the user who filed it.
func (r Request) Requester() string { return r.username }

// SANs returns the DNS names and then the addresses that it asks for. The names
// may be any text.
func (r Request) SANs() []string {
	sans := slices.Clone(r.names)
	for _, addr := range r.addrs {
		sans = append(sans, addr.String())
	}
	return sans
}

// AsClientCSR returns the request as the pending CSR of that name. It returns false if no kubelet
// could be waiting for it as its first certificate.
func (r Request) AsClientCSR(name string) (ClientCSR, bool) {
	if r.kind != Client || r.flaw != nil || strings.HasPrefix(r.username, nodeUserPrefix) {
		return ClientCSR{}, false
	}
	return ClientCSR{Name: name, Node: r.node, Key: r.key, Created: r.created, Revision: r.revision}, true
}

// Parse checks a CSR's form. It returns false for one that is not ours to
// judge: another signer's, or a node's renewal of its own client certificate.
func Parse(csr CSR) (Request, bool) {
	r := Request{
		kind:     signers[csr.Signer],
		username: csr.Username,
		groups:   csr.Groups,
		created:  csr.Created,
		revision: csr.Revision,
	}
	if r.kind == "" {
		return Request{}, false
	}
	r.flaw = r.read(csr)
	if csr.Oversized != "" {
		r.flaw = errors.New(csr.Oversized)
	}
	if r.kind == Client && r.node != "" && r.username == nodeUserPrefix+r.node {
		return Request{}, false
	}
	return r, true
}

func (r *Request) read(csr CSR) error {
	block, _ := pem.Decode(csr.PEM)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return errors.New("it holds no PEM certificate request")
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return fmt.Errorf("it cannot be parsed (%w)", err)
	}
	if err := r.readSubject(parsed.Subject); err != nil {
		return err
	}
	if parsed.CheckSignature() != nil {
		return errors.New("its signature does not match its key")
	}
	if err := r.checkUsages(csr.Usages); err != nil {
		return err
	}
	for _, ext := range parsed.Extensions {
		if err := r.checkExtension(ext); err != nil {
			return err
		}
	}
	r.key = sha256.Sum256(parsed.RawSubjectPublicKeyInfo)
	r.names = parsed.DNSNames
	for _, ip := range parsed.IPAddresses {
		addr, _ := netip.AddrFromSlice(ip)
		r.addrs = append(r.addrs, addr.Unmap())
	}
	if r.kind == Serving && len(r.names)+len(r.addrs) == 0 {
		return errors.New("a serving certificate needs a DNS name or an IP address")
	}
	return nil
}

func (r *Request) readSubject(subject pkix.Name) error {
	node, ok := strings.CutPrefix(subject.CommonName, nodeUserPrefix)
	if !ok {
		return fmt.Errorf("its common name %.253q does not start with %s", subject.CommonName, nodeUserPrefix)
	}
	// The common name is an identity, so it is not normalised.
	if node == "" || inventory.CanonicalName(node) != node {
		return fmt.Errorf("its node name %.253q is not a lower-case DNS name", node)
	}
	r.node = node
	if !slices.Equal(subject.Organization, []string{nodesGroup}) {
		return fmt.Errorf("its organisation is %s, not %s alone", quoteShort(subject.Organization), nodesGroup)
	}
	if len(subject.Names) != 2 {
		return errors.New("its subject has more than one common name and one organisation")
	}
	return nil
}

func (r *Request) checkUsages(usages []string) error {
	want := []string{"client auth", "digital signature"}
	if r.kind == Serving {
		want = []string{"digital signature", "server auth"}
	}
	// Kubelets add this one for RSA keys, and old ones for every key.
	got := slices.DeleteFunc(slices.Clone(usages), func(u string) bool { return u == "key encipherment" })
	slices.Sort(got)
	if !slices.Equal(slices.Compact(got), want) {
		return fmt.Errorf("its usages are %s, not %q with or without key encipherment", quoteShort(usages), want)
	}
	return nil
}

// quoteShort quotes the start of a list whose length the requester chose.
func quoteShort(list []string) string { return fmt.Sprintf("%.253s", fmt.Sprintf("%q", list)) }

func (r *Request) checkExtension(ext pkix.Extension) error {
	const (
		dnsTag, ipTag           = 2, 7
		certSignBit, crlSignBit = 5, 6
	)
	switch {
	case ext.Id.Equal(oidSubjectAltName):
		if r.kind == Client {
			return errors.New("a client certificate may have no subject alternative name")
		}
		// crypto/x509 drops the kinds of name that it does not know.
		var names []asn1.RawValue
		rest, err := asn1.Unmarshal(ext.Value, &names)
		if err != nil || len(rest) > 0 || slices.ContainsFunc(names, func(n asn1.RawValue) bool {
			return n.Class != asn1.ClassContextSpecific || n.IsCompound || n.Tag != dnsTag && n.Tag != ipTag
		}) {
			return errors.New("it has a subject alternative name, such as an email or URI, " +
				"that is no DNS name or IP address")
		}
	case ext.Id.Equal(oidBasicConstraints):
		var constraints struct {
			IsCA bool `asn1:"optional"`
		}
		if _, err := asn1.Unmarshal(ext.Value, &constraints); err != nil || constraints.IsCA {
			return errors.New("it asks to be a certificate authority")
		}
	case ext.Id.Equal(oidKeyUsage):
		var bits asn1.BitString
		if _, err := asn1.Unmarshal(ext.Value, &bits); err != nil || bits.At(certSignBit)+bits.At(crlSignBit) > 0 {
			return errors.New("it asks to sign as a certificate authority")
		}
	}
	return nil
}
