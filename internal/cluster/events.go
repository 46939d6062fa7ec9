package cluster

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// WarnOfNode records an Event on a Node. As in a kubelet's Events, the name stands for the UID.
func (c *Connection) WarnOfNode(ctx context.Context, name, reason, message string) error {
	node := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: types.UID(name)}
	return c.warn(ctx, node, reason, message)
}

// warn writes an Event at once. client-go's recorder would drop some under load
// and lose the last ones at exit.
func (c *Connection) warn(ctx context.Context, about corev1.ObjectReference, reason, message string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	now := metav1.NewTime(c.clock.now())
	namespace := cmp.Or(about.Namespace, metav1.NamespaceDefault)
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: component + "-", Namespace: namespace},
		InvolvedObject: about,
		Type:           corev1.EventTypeWarning,
		Reason:         reason,
		Message:        message,
		Source:         corev1.EventSource{Component: component},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	return classify(c.core.Post().Namespace(namespace).Resource("events").MaxRetries(0).Body(event).Do(ctx).Error())
}
