package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/test/lab"
)

// kubeconfig takes further fields of the cluster and those of the user, as YAML on one line.
func (s *scene) kubeconfig(server, clusterFields, userFields string) string {
	if !strings.Contains(clusterFields, "certificate-authority") {
		clusterFields = "certificate-authority: " + lab.TrustedCAFile() + ", " + clusterFields
	}
	return lab.WriteFile(s, s.TempDir()+"/kubeconfig", fmt.Sprintf(`current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
clusters: [{name: lab, cluster: {server: %q, %s}}]
users: [{name: lab, user: {%s}}]`, server, clusterFields, userFields))
}

func closedPort(s *scene) string {
	server := httptest.NewServer(nil)
	defer server.Close()
	return portOf(s, server.URL)
}

func portOf(s *scene, address string) string {
	u, err := url.Parse(address)
	if err != nil {
		s.Fatal(err)
	}
	return u.Port()
}

// front stands before the API server, with a clock and a certificate of its own.
type front struct {
	*httptest.Server
	mu      sync.Mutex
	written map[string]bool
}

func newFront(s *scene, ahead time.Duration, certifiedUntil time.Time) *front {
	cert, err := tls.LoadX509KeyPair(lab.CertificateUntil(s, "front", certifiedUntil))
	if err != nil {
		s.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{
		Scheme: "https", Host: strings.TrimPrefix(lab.LoopbackAPIURL, "https://"),
	})
	proxy.Transport, err = rest.TransportFor(
		&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: lab.TrustedCAFile()}})
	if err != nil {
		s.Fatal(err)
	}
	proxy.ErrorLog, proxy.ModifyResponse = log.New(io.Discard, "", 0), func(r *http.Response) error {
		r.Header.Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
		return nil
	}
	f := &front{written: map[string]bool{}}
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			f.mu.Lock()
			f.written[r.Method+" "+r.URL.Path] = true
			f.mu.Unlock()
		}
		proxy.ServeHTTP(w, r)
	}))
	f.TLS, f.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{cert}}, proxy.ErrorLog
	f.StartTLS()
	s.Cleanup(f.Close)
	return f
}

func (f *front) writes() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(f.written)), "\n")
}

// newTunnel is a proxy that alone knows the API server by the name hiddenAPI.
func newTunnel(s *scene) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if "https://"+r.Host != hiddenAPI {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		api, err := net.Dial("tcp", strings.TrimPrefix(lab.LoopbackAPIURL, "https://"))
		if err != nil {
			return
		}
		defer func() { _ = api.Close() }()
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, api); _ = client.Close() }()
			_, _ = io.Copy(api, client)
		}
	}))
	s.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

const hiddenAPI = "https://api.hidden.test:6443"

func TestDoctorOnTheWayToTheCluster(t *testing.T) {
	s := newScene(t)
	s.net.AddDNS(s, s.net.IP(2), s.full("api"))
	token := shared.TokenUntil(s, time.Now().AddDate(0, 1, 0))
	start := func(server, clusterFields string, env ...string) func(int) diagnosis {
		cmd := doctorCommand("--network", s.net.Name, "--kubeconfig", s.kubeconfig(server, clusterFields, "token: "+token))
		cmd.Env = append(cmd.Env, env...)
		return s.startDoctor(cmd)
	}
	tomorrow := time.Now().AddDate(0, 0, 1)
	walled, rejecting := newFront(s, 0, tomorrow), newFront(s, 0, tomorrow)
	lab.FilterPort(s, portOf(s, walled.URL), "DROP")
	lab.FilterPort(s, portOf(s, rejecting.URL), "REJECT", "--reject-with", "icmp-host-prohibited")
	dropped := start(walled.URL, "")

	start("https://"+s.full("api")+":6443", "")(1).has("cluster port skipped").
		only("cluster dns fault", "does not resolve",
			fmt.Sprintf("echo '%s %s' | sudo tee -a /etc/hosts", s.net.IP(2), s.full("api")))
	start("https://127.0.0.1:"+closedPort(s), "")(1).only("cluster port fault", "refuses the connection").
		has("cluster credential skipped").has("cluster permissions skipped").has("hosts dhcp ok")
	start(rejecting.URL, "")(1).only("cluster port fault", "no route to", "firewall rejects")

	earlier := t.TempDir()
	lab.WritePKI(s, earlier)
	start(lab.APIURL, "certificate-authority: "+earlier+"/cacert.pem")(1).
		only("cluster tls fault", "from an earlier cluster").has("cluster port ok")
	start("https://"+s.net.IP(1)+":6443", "")(1).
		only("cluster tls fault", "is not for "+s.net.IP(1), "--tls-server-name="+lab.APIServerName)
	start(newFront(s, 0, time.Now().Add(-time.Hour)).URL, "")(1).only("cluster tls fault", "certificate expired on")
	start(newFront(s, -3*time.Hour, tomorrow).URL, "")(1).only("cluster clock fault", "3 h behind").
		has("cluster permissions ok")
	start(newFront(s, 3*time.Minute, tomorrow).URL, "")(0).has("cluster clock warning", "3 min ahead of")

	tunnel := "http://someone:proxy-secret@" + newTunnel(s)
	start(hiddenAPI, "tls-server-name: 127.0.0.1", "HTTPS_PROXY="+tunnel)(0).
		has("cluster dns ok", "looked up by the proxy").has("cluster port ok", "through the proxy").
		has("cluster denials ok").hides("proxy-secret", "someone", token)
	start(lab.APIURL, "", "HTTPS_PROXY="+tunnel, "NO_PROXY=192.0.2.0/24")(0).has("cluster dns ok", "is an address")
	start(lab.APIURL, fmt.Sprintf("proxy-url: %q", tunnel))(1).
		only("cluster port fault", "does not connect to 192.0.2.1:6443", "Forbidden").hides("proxy-secret")
	start(lab.APIURL, "", "HTTPS_PROXY=http://127.0.0.1:"+closedPort(s))(1).
		only("cluster port fault", "the proxy at 127.0.0.1", "refuses", "NO_PROXY")
	start(lab.APIURL, `proxy-url: "ftp://someone:proxy-secret@127.0.0.1"`)(1).
		only("cluster kubeconfig fault", "proxy-url").hides("proxy-secret")

	dropped(1).only("cluster port fault", "a firewall drops the packets", "--add-port="+portOf(s, walled.URL)+"/tcp").
		has("cluster tls skipped")
}

func TestDoctorOnCredentials(t *testing.T) {
	s := &scene{T: t, net: shared.Main}
	manifest, _ := s.command(0, "rbac", "--user", "doctor's user/1")
	shared.Create(s, "%s", manifest)
	with := func(status int, userFields string) diagnosis {
		s.Helper()
		return s.doctor(status, "--kubeconfig", s.kubeconfig(lab.APIURL, "", userFields))
	}
	certificate := func(left time.Duration) string {
		cert, key := lab.CertificateUntil(s, "doctor's user/1", time.Now().Add(left))
		return "client-certificate: " + cert + ", client-key: " + key
	}
	with(1, certificate(-3*time.Hour)).only("cluster credential fault", "client certificate of doctor's user/1 expired",
		"3 h ago").has("cluster permissions skipped")
	with(0, certificate(72*time.Hour)).has("cluster credential warning", "in 3 days").has("cluster permissions ok")
	expired, expiring := shared.TokenUntil(s, time.Now().Add(-3*time.Hour)),
		shared.TokenUntil(s, time.Now().Add(30*time.Minute))
	with(1, "token: "+expired).
		only("cluster credential fault", "expired", "kubectl -n kube-system create token nodevouch").
		has("cluster server skipped").hides(strings.Split(expired, ".")...)
	with(1, "tokenFile: "+lab.WriteFile(s, t.TempDir()+"/token", expiring+"\n")).
		only("cluster credential fault", "expires on").has("cluster permissions ok")
	with(1, "token: sha256~secret").only("cluster credential fault", "refuses the login token", "oc login").hides("secret")
	with(1, "").only("cluster credential fault", "no credential").has("cluster permissions skipped")
	with(1, "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: /bin/false}").
		only("cluster credential fault", "/bin/false failed")
	s.doctor(1, "--context", "absent").only("cluster kubeconfig fault", "get-contexts").has("hosts network skipped")
	s.doctor(1, "--machines-kubeconfig", s.kubeconfig(lab.APIURL, "", "token: "+expired)).
		only("management credential fault", "expired").has("cluster objects ok")
}

func TestDoctorOnPermissions(t *testing.T) {
	s := &scene{T: t, net: shared.Main}
	var all []rbac.Permission
	for _, p := range (rbac.Jobs{Nodes: true, Machines: true, Patching: true, Approve: true}).Permissions() {
		all = append(all, p.Singles()...)
	}
	account := func(name string, permissions []rbac.Permission) string {
		var rules []string
		for _, p := range permissions {
			rules = append(rules, fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: %s, resourceNames: %s}",
				p.Group, p.Resource, p.Verbs, p.Names))
		}
		shared.Create(s, `
kind: ServiceAccount
metadata: {namespace: default, name: %s}
---
kind: ClusterRole
metadata: {name: %[1]s}
rules: [%s]
---
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, namespace: default, name: %[1]s}]`, name, strings.Join(rules, ", "))
		return s.kubeconfig(lab.APIURL, "", "token: "+shared.Token(s, "default", name))
	}
	// Each account lacks one permission of each purpose, so that a few runs cover all.
	var rounds [][]rbac.Permission
	seen := map[string]int{}
	for _, p := range all {
		if p.Optional {
			continue
		}
		if seen[p.Purpose] == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[seen[p.Purpose]] = append(rounds[seen[p.Purpose]], p)
		seen[p.Purpose]++
	}
	for i, missing := range rounds {
		rest := slices.DeleteFunc(slices.Clone(all), func(p rbac.Permission) bool {
			return slices.ContainsFunc(missing, func(m rbac.Permission) bool { return reflect.DeepEqual(m, p) })
		})
		d := s.doctor(1, "--kubeconfig", account(fmt.Sprint("lacks-", i), rest))
		lab.Equal(s, fmt.Sprint(d.Faults), fmt.Sprint(len(missing)))
		for _, p := range missing {
			resource, subresource, _ := strings.Cut(p.Resource, "/")
			c := d.find("cluster permissions fault", "permission to "+p.Verbs[0]+" "+resource, p.Group, subresource,
				p.Namespace, strings.Join(p.Names, ""))
			if strings.Contains(c.Message, ";") {
				t.Errorf("more than one permission is named: %s", c.Message)
			}
		}
	}

	wide := slices.Clone(all)
	for i, p := range wide {
		if p.Resource == "signers" {
			wide[i].Names = []string{"kubernetes.io/*"}
		}
	}
	s.doctor(0, "--kubeconfig", account("any-signer", wide)).has("cluster permissions ok")

	// The first release's roles had no optional permission.
	var needed []rbac.Permission
	for _, p := range (rbac.Jobs{Nodes: true, Machines: true, Approve: true}).Permissions() {
		if !p.Optional {
			needed = append(needed, p.Singles()...)
		}
	}
	released := []string{"--kubeconfig", account("no-machines", needed), "--patch-addresses=false"}
	s.doctor(0, released...).has("cluster permissions warning", "list and watch machines").has("cluster objects ok")
	s.command(0, append([]string{"status"}, released...)...)

	// The command in the fix is one that mends it.
	flags := []string{"--kubeconfig", account("lacks-all", nil), "--patch-addresses=false"}
	fix := s.doctor(1, flags...).has("cluster signer skipped").has("cluster objects skipped").
		find("cluster permissions fault", "list and watch nodes").Command
	lab.Equal(s, fix, "nodevouch rbac --patch-addresses=false --service-account=default:lacks-all | kubectl apply -f -")
	manifest, _ := s.command(0, strings.Fields(fix)[1:4]...)
	_, roles, _ := strings.Cut(manifest, "---\n")
	shared.Create(s, "%s", roles)
	s.doctor(0, flags...).has("cluster permissions ok")
}

func TestDoctorEndsWhateverHangs(t *testing.T) {
	s := &scene{T: t, net: shared.Main}
	token := "token: " + shared.Token(s, "kube-system", "nodevouch")
	pipe := t.TempDir() + "/kubeconfig"
	// The kernel takes connections for a listener that never does.
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || syscall.Mkfifo(pipe, 0o600) != nil {
		t.Fatalf("cannot make a listener and a pipe: %v", err)
	}
	defer func() { _ = deaf.Close() }()
	shared.Libvirtd.Freeze(s)
	shared.Etcd.Freeze(s)
	first := s.startDoctor(doctorCommand("--machines-kubeconfig", pipe))
	second := s.startDoctor(doctorCommand("--kubeconfig", s.kubeconfig("https://"+deaf.Addr().String(), "", token),
		"--machines-kubeconfig",
		s.kubeconfig(lab.APIURL, "", `exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, `+
			`command: sleep, args: ["60"]}`)))
	first(1).has("hosts libvirt fault", "timed out", "try-restart").has("cluster server fault", "etcd").
		has("management kubeconfig fault", "hangs")
	second(1).has("cluster tls fault", "does not answer").has("management credential fault", "plugin gives no answer")
}
