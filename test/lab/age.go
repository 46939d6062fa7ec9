package lab

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var serverTime = regexp.MustCompile(`"(?:creationTimestamp|time)":"([^"]+)"`)

// Age moves the times that the API server wrote into the past, by rewriting
// the object in etcd.
func (o Object) Age(t T, by time.Duration) {
	t.Helper()
	resource := resourceOf(o.Kind)
	prefix := map[string]string{"Node": "minions", "Machine": resource.Group + "/" + resource.Resource}[o.Kind]
	key := []byte(path.Join(o.cluster.etcdPrefix, cmp.Or(prefix, resource.Resource), o.Namespace, o.Name))
	before := o.Field(t, "metadata", "creationTimestamp")

	stored := callEtcd(t, "range", etcdPair{Key: key})
	if len(stored) != 1 {
		t.Fatalf("etcd has no %s", key)
	}
	callEtcd(t, "put", etcdPair{Key: key, Value: serverTime.ReplaceAllFunc(stored[0].Value, func(field []byte) []byte {
		old := serverTime.FindSubmatch(field)[1]
		at, err := time.Parse(time.RFC3339, string(old))
		check(t, err)
		return bytes.Replace(field, old, []byte(at.Add(-by).Format(time.RFC3339)), 1)
	})})
	Eventually(t, o.Name+" to age", func() bool { return o.Field(t, "metadata", "creationTimestamp") != before })
}

type etcdPair struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
	// End makes a range of the keys from Key up to it.
	End []byte `json:"range_end,omitempty"`
}

func callEtcd(t T, call string, pair etcdPair) []etcdPair {
	t.Helper()
	return callEtcdAt(t, etcdURL, call, pair)
}

func callEtcdAt(t T, url, call string, pair etcdPair) []etcdPair {
	t.Helper()
	body, err := json.Marshal(pair)
	check(t, err)
	response, err := http.Post(url+"/v3/kv/"+call, "application/json", bytes.NewReader(body))
	check(t, err)
	var reply struct{ KVs []etcdPair }
	check(t, errors.Join(json.NewDecoder(response.Body).Decode(&reply), response.Body.Close()))
	return reply.KVs
}

// Compact makes etcd forget every revision but the present one.
func (c *Cluster) Compact(t T) {
	t.Helper()
	list, err := c.resource("Namespace", "").List(context.Background(), metav1.ListOptions{})
	check(t, err)
	response, err := http.Post(etcdURL+"/v3/kv/compaction", "application/json",
		strings.NewReader(`{"revision": `+list.GetResourceVersion()+`}`))
	check(t, err)
	if check(t, response.Body.Close()); response.StatusCode != http.StatusOK {
		t.Fatalf("etcd did not compact: %s", response.Status)
	}
}
