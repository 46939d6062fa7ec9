package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Account has the roles in configs/rbac.yaml through bindings of its own, so
// the API server can refuse it and nobody else.
type Account struct {
	Token string

	name     string
	cluster  *Cluster
	bindings []Object
}

// Account makes a service account that lasts until the test ends.
func (c *Cluster) Account(t T) *Account {
	t.Helper()
	a := &Account{name: "nodevouch-" + NewUUID()[:8], cluster: c}
	c.Create(t, "kind: ServiceAccount\nmetadata: {namespace: default, name: %s}", a.name)
	a.Renew(t)
	a.bind(t)
	t.Cleanup(a.unbind)
	return a
}

// Renew replaces Token. The old one stays valid.
func (a *Account) Renew(t T) {
	t.Helper()
	a.Token = a.cluster.Token(t, "default", a.name)
}

func (a *Account) bind(t T) {
	t.Helper()
	a.bindings = a.cluster.create(t, fmt.Sprintf(`
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {kind: ClusterRole, name: nodevouch}
subjects: [{kind: ServiceAccount, namespace: default, name: %[1]s}]
---
kind: RoleBinding
metadata: {name: %[1]s, namespace: kube-node-lease}
roleRef: {kind: Role, name: nodevouch}
subjects: [{kind: ServiceAccount, namespace: default, name: %[1]s}]`, a.name))
	a.awaitStatus(t, http.StatusOK)
}

func (a *Account) unbind() {
	for _, binding := range a.bindings {
		binding.Delete()
	}
}

// Forbid removes the bindings, until it is mended. Open watches go on.
func (a *Account) Forbid(t T) (mend func()) {
	t.Helper()
	a.unbind()
	a.awaitStatus(t, http.StatusForbidden)
	return func() { a.bind(t) }
}

// Throttle has the API server answer 429, until it is mended. The account gets a
// priority level with one seat and no queue, and an upload that never ends takes
// the seat. That needs Kubernetes 1.30.
func (a *Account) Throttle(t T) (mend func()) {
	t.Helper()
	objects := a.cluster.create(t, fmt.Sprintf(`
kind: PriorityLevelConfiguration
metadata: {name: %[1]s}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
kind: FlowSchema
metadata: {name: %[1]s}
spec:
  matchingPrecedence: 50
  priorityLevelConfiguration: {name: %[1]s}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: default, name: %[1]s}}]
      resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
      nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]`, a.name))
	client, level := a.client(t), strings.Trim(objects[0].Field(t, "metadata", "uid"), `"`)
	ctx, cancel := context.WithCancel(context.Background())
	var sitting sync.WaitGroup
	sitting.Go(func() {
		// An upload that began before the level was in force has another level's seat.
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if a.ask(ctx, client, http.MethodGet, "/version", nil).level == level {
				endless, feed := io.Pipe()
				stop := context.AfterFunc(ctx, func() { _ = feed.Close() })
				a.ask(ctx, client, http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", endless)
				stop()
			}
		}
	})
	mend = sync.OnceFunc(func() {
		cancel()
		sitting.Wait()
		for _, o := range objects {
			o.Delete()
		}
	})
	t.Cleanup(mend)
	// A single 429 may be from two short requests that met.
	refusals := 0
	Eventually(t, "the API server to keep answering 429", func() bool {
		if refusals++; a.ask(ctx, client, http.MethodGet, "/version", nil).status != http.StatusTooManyRequests {
			refusals = 0
		}
		return refusals == 5
	})
	return mend
}

func (a *Account) awaitStatus(t T, status int) {
	t.Helper()
	client := a.client(t)
	for _, path := range []string{"/api/v1/nodes", "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"} {
		Eventually(t, fmt.Sprint("the status ", status, " for ", path), func() bool {
			return a.ask(context.Background(), client, http.MethodGet, path, nil).status == status
		})
	}
}

func (a *Account) client(t T) *http.Client {
	t.Helper()
	config := rest.CopyConfig(a.cluster.admin)
	config.BearerToken = a.Token
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	return client
}

// accountReply is zero if none came.
type accountReply struct {
	status int
	// level is the UID of the priority level that the request was given to.
	level string
}

func (a *Account) ask(ctx context.Context, client *http.Client, method, path string, body io.Reader) accountReply {
	request, err := http.NewRequestWithContext(ctx, method, a.cluster.admin.Host+path, body)
	if err != nil {
		return accountReply{}
	}
	response, err := client.Do(request)
	if err != nil {
		return accountReply{}
	}
	_ = response.Body.Close()
	return accountReply{response.StatusCode, response.Header.Get("X-Kubernetes-PF-PriorityLevel-UID")}
}
