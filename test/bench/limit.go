package main

import (
	"context"
	"fmt"
	"os"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// limitVar holds a kubeconfig, and makes this program the limit.
	limitVar = "NODEVOUCH_BENCH_LIMIT"

	parallelWrites = 32
)

// runLimit does the least that an approver can: it approves every CSR with one
// write and no check. It has no informer and no log, and reads no reply. It
// returns only on an error.
func runLimit(kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := newClient(config)
	if err != nil {
		return err
	}
	// The queue has room for any backlog, since the server drops a slow watcher.
	queue := make(chan *csr, 2*largeBacklogSize)
	for range parallelWrites {
		go func() {
			for c := range queue {
				if err := approveBlindly(client, c); err != nil {
					fmt.Fprintf(os.Stderr, "approve %s: %v\n", c.Name, err)
					os.Exit(1)
				}
			}
		}()
	}
	list, err := listCached(client)
	if err != nil {
		return err
	}
	for i := range list.Items {
		if !isApproved(&list.Items[i]) {
			queue <- &list.Items[i]
		}
	}
	return follow(context.Background(), client, list.ResourceVersion, func(kind watch.EventType, c *csr) {
		if kind == watch.Added {
			queue <- c
		}
	})
}

func approveBlindly(client *rest.RESTClient, c *csr) error {
	c.ManagedFields = nil
	c.Status.Conditions = append(c.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "Unchecked",
	})
	return client.Put().Resource(csrResource).Name(c.Name).SubResource("approval").Body(c).Do(context.Background()).Error()
}
