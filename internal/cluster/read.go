package cluster

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// ReadNodes returns every Node, Lease and manual entry as the API server has them now. An
// approval rests on this and never on a cache alone, since a watch can stall with no error.
func (c *Connection) ReadNodes(ctx context.Context) Nodes {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// The time is that of the asking, so that no silence seems longer than it is.
	asked := time.Now()
	var beats []heartbeat
	var beatsErr error
	var entries *manualEntriesRead
	var running sync.WaitGroup
	running.Go(func() { entries = c.readManualEntries(ctx) })
	running.Go(func() {
		beats, beatsErr = readAll(ctx, c.coordination.Get().Namespace(corev1.NamespaceNodeLease).Resource("leases"),
			convertLease)
	})
	states, statesErr := c.readNodeStates(ctx)
	running.Wait()

	n := c.newNodes(states, beats, asked)
	n.manualEntries = entries
	if c.wentBack.Load() {
		statesErr = errWentBack
	}
	if statesErr != nil {
		n.Evidence.NodesErr = cannotRead(c.nodes.name, statesErr)
	}
	if beatsErr != nil {
		n.Evidence.HeartbeatsErr = cannotRead(c.leases.name, beatsErr)
	}
	return n
}

// readNodeStates lists only the Nodes' metadata, which is a small part of them. If the
// cache has just those versions, it has the Nodes. If not, they are listed whole.
func (c *Connection) readNodeStates(ctx context.Context) ([]NodeState, error) {
	seen := c.nodes.lastRevision()
	var list metav1.PartialObjectMetadataList
	err := c.core.Get().Resource("nodes").SetHeader("Accept", onlyMetadata).MaxRetries(0).Do(ctx).Into(&list)
	if err != nil {
		return nil, err
	}
	if err := c.checkRevision(seen, revision(list.ResourceVersion)); err != nil {
		return nil, err
	}
	if states, hasAll := c.nodes.valuesAt(list.Items); hasAll {
		return states, nil
	}
	return readAll(ctx, c.core.Get().Resource("nodes"), convertNode)
}

// onlyMetadata asks for a list as client-go's metadata client does. That client cannot be kept from retrying.
const onlyMetadata = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

// readAll sends a request for a list, and converts its items. It makes no
// retry, which would only let the other evidence age.
func readAll[T any](ctx context.Context, list *rest.Request, convert func(runtime.Object) (T, bool)) ([]T, error) {
	objects, err := list.MaxRetries(0).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	var values []T
	err = meta.EachListItem(objects, func(object runtime.Object) error {
		if value, wanted := convert(object); wanted {
			values = append(values, value)
		}
		return nil
	})
	return values, err
}
