package cluster

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

// hungCalls counts, for each credential plugin, the requests that wait for it and
// have been given up. It outlives connections, as client-go's plugins do.
var hungCalls sync.Map

// boundPlugin makes requests end with their context. client-go runs a credential
// plugin with none, so one that waits for a browser would block them for ever.
func boundPlugin(plugin *api.ExecConfig, next http.RoundTripper) http.RoundTripper {
	// Any other call ends this soon after its context does.
	const grace = 200 * time.Millisecond
	counter, _ := hungCalls.LoadOrStore(fmt.Sprint(plugin.Command, plugin.Args), &atomic.Int32{})
	hung, _ := counter.(*atomic.Int32)
	const format = "getting credentials from the plugin %s: it hangs"
	hangs := PermanentError{withFix(problem(PluginHangs, format, plugin.Command),
		"run the command under exec in the kubeconfig by hand; it must need no input")}
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if hung.Load() > 0 {
			return nil, hangs
		}
		var response *http.Response
		var err error
		done := make(chan struct{})
		go func() {
			defer close(done)
			response, err = next.RoundTrip(request) //nolint:bodyclose // The caller closes it.
		}()
		select {
		case <-done:
		case <-request.Context().Done():
		}
		select {
		case <-done:
			return response, err
		case <-time.After(grace):
		}
		hung.Add(1)
		go func() {
			// With its context ended, the request leaves nothing open.
			<-done
			hung.Add(-1)
		}()
		return nil, hangs
	})
}
