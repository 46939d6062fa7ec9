package daemon

import (
	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/proof"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// knownCertificates returns the node certificates that can be seen. A cluster keeps an issued
// CSR for about an hour. After that, only a kubelet's handshake shows one.
func knownCertificates(decided []cluster.Decided, proofs proof.Report) (all []snapshot.Certificate) {
	for _, csr := range decided {
		if !csr.CertificateEnd.IsZero() {
			all = append(all, snapshot.Certificate{Node: csr.Node, Kind: string(csr.Kind), End: csr.CertificateEnd})
		}
	}
	for node, found := range proofs.Nodes {
		if !found.CertificateEnd.IsZero() {
			all = append(all, snapshot.Certificate{Node: node, Kind: string(approver.Serving), End: found.CertificateEnd})
		}
	}
	return all
}
