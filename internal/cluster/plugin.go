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
// have been given up. It outlives sessions, as client-go's plugins do.
var hungCalls sync.Map

// boundPlugin makes requests end with their context. client-go runs a credential
// plugin with none, so one that waits for a browser would block them for ever.
func boundPlugin(plugin *api.ExecConfig, next http.RoundTripper) http.RoundTripper {
	// Any other call ends this soon after its context does.
	const moment = 200 * time.Millisecond
	counter, _ := hungCalls.LoadOrStore(fmt.Sprint(plugin.Command, plugin.Args), &atomic.Int32{})
	hung, _ := counter.(*atomic.Int32)
	hangs := Fault{withFix(problem(PluginHangs, "getting credentials from the plugin %s: it hangs", plugin.Command),
		"run the command under exec in the kubeconfig by hand; it must need no input")}
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if hung.Load() > 0 {
			return nil, hangs
		}
		type result struct {
			response *http.Response
			err      error
		}
		done := make(chan result, 1)
		go func() {
			response, err := next.RoundTrip(request) //nolint:bodyclose // The receiver closes it.
			done <- result{response, err}
		}()
		select {
		case r := <-done:
			return r.response, r.err
		case <-request.Context().Done():
		}
		select {
		case r := <-done:
			return r.response, r.err
		case <-time.After(moment):
		}
		hung.Add(1)
		go func() {
			if r := <-done; r.err == nil {
				_ = r.response.Body.Close()
			}
			hung.Add(-1)
		}()
		return nil, hangs
	})
}
