package lab

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"k8s.io/client-go/rest"
)

// DismissSigner stops the signer, whose writes would compete with an approver's.
func (l *Lab) DismissSigner() { l.signer.stop() }

// AdminAccess is for a client that has to be faster than the lab's own.
func (c *Cluster) AdminAccess() *rest.Config { return rest.CopyConfig(c.admin) }

// SavedCSRs are CSRs as the API server stored them.
type SavedCSRs struct{ pairs []etcdPair }

type etcdRange struct {
	Key   []byte `json:"key"`
	End   []byte `json:"range_end"`
	Limit int    `json:"limit,omitempty"`
}

// csrKeys ends at '0', the character after '/'.
var csrKeys = etcdRange{
	Key: []byte("/registry/certificatesigningrequests/"), End: []byte("/registry/certificatesigningrequests0"),
}

// SaveCSRs copies all CSRs out of etcd.
func (l *Lab) SaveCSRs(t T) SavedCSRs {
	t.Helper()
	var saved SavedCSRs
	// A page stays below gRPC's limit on the size of a message.
	for page := (etcdRange{csrKeys.Key, csrKeys.End, 500}); ; {
		pairs := postToEtcd(t, "range", page).KVs
		if len(pairs) == 0 {
			return saved
		}
		saved.pairs = append(saved.pairs, pairs...)
		page.Key = append(slices.Clone(pairs[len(pairs)-1].Key), 0)
	}
}

// Restore puts the CSRs back as they were, many times faster than they can be filed.
func (s SavedCSRs) Restore(t T) {
	t.Helper()
	type operation struct {
		Put etcdPair `json:"request_put"`
	}
	const maxOperations = 128
	for pairs := range slices.Chunk(s.pairs, maxOperations) {
		var txn struct {
			Success []operation `json:"success"`
		}
		for _, pair := range pairs {
			txn.Success = append(txn.Success, operation{pair})
		}
		postToEtcd(t, "txn", txn)
	}
}

// WipeCSRs deletes all CSRs, and etcd's history with them.
func (l *Lab) WipeCSRs(t T) {
	t.Helper()
	reply := postToEtcd(t, "deleterange", csrKeys)
	if reply.Deleted == 0 {
		return
	}
	// The deletion itself stays, since the API server's watch may not have it yet.
	postToEtcd(t, "compaction", struct {
		Revision int64 `json:"revision"`
		Physical bool  `json:"physical"`
	}{reply.Header.Revision - 1, true})
}

type etcdReply struct {
	Header struct {
		Revision int64 `json:",string"`
	}
	Deleted int64 `json:",string"`
	KVs     []etcdPair
}

func postToEtcd[R any](t T, call string, request R) etcdReply {
	t.Helper()
	body, err := json.Marshal(request)
	check(t, err)
	response, err := http.Post(etcdURL+"/v3/kv/"+call, "application/json", bytes.NewReader(body))
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	if check(t, err); response.StatusCode != http.StatusOK {
		t.Fatalf("etcd refuses the %s: %s", call, body)
	}
	var reply etcdReply
	check(t, json.Unmarshal(body, &reply))
	return reply
}
