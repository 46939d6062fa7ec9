package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// statementVersion is that of each value in the ConfigMap. Its key is the node's name.
const statementVersion = 1

type statement struct {
	Version   int          `json:"version"`
	UUID      string       `json:"uuid,omitempty"`
	Domain    string       `json:"domain,omitempty"`
	MAC       string       `json:"mac,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

func (s *Connection) statementSource() source[[]inventory.StoredEntry] {
	selector := fields.OneTermEqualSelector("metadata.name", rbac.ManualEntries)
	return source[[]inventory.StoredEntry]{
		name:       "the ConfigMap " + metav1.NamespaceSystem + "/" + rbac.ManualEntries,
		permission: rbac.ReadManualEntries,
		api:        cache.NewListWatchFromClient(s.core, "configmaps", metav1.NamespaceSystem, selector),
		ask: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return askOnce(s.core, metav1.NamespaceSystem, "configmaps")(ctx, named(rbac.ManualEntries))
		},
		convert: convertStatements,
		matters: func(before, after *[]inventory.StoredEntry) bool { return !reflect.DeepEqual(before, after) },
	}
}

func convertStatements(obj runtime.Object) (all []inventory.StoredEntry, ok bool) {
	configMap, ok := obj.(*corev1.ConfigMap)
	if !ok {
		return nil, false
	}
	for _, node := range slices.Sorted(maps.Keys(configMap.Data)) {
		var st statement
		err := json.Unmarshal([]byte(configMap.Data[node]), &st)
		if err == nil && st.Version != statementVersion {
			err = fmt.Errorf("it has version %d, and this nodevouch reads version %d", st.Version, statementVersion)
		}
		stored := inventory.StoredEntry{Node: node, UUID: st.UUID, Domain: st.Domain, MAC: st.MAC, Addrs: st.Addresses, Err: err}
		all = append(all, stored)
	}
	return all, true
}

// readStatements asks the API server, since a stalled watch would keep in force one that was taken
// back. It returns nil where only the feed can say whether they may be read.
func (s *Connection) readStatements(ctx context.Context) *fresh[[]inventory.StoredEntry] {
	if !s.statements.outcome().serving {
		return nil
	}
	read := s.statements.read(ctx, nil)
	switch {
	case apierrors.IsForbidden(read.err):
		return nil
	case read.err != nil:
		read.err = fmt.Errorf("cannot read %s: %w", s.statements.name, classify(read.err))
	}
	return &read
}

// AddManualEntries returns the options with what `nodevouch approve` has stored, if that may be read.
// It is as fresh as the Nodes. One that the options have for a node takes the place of the cluster's.
func (s *Connection) AddManualEntries(opts inventory.Options, nodes Nodes) (inventory.Options, error) {
	stored, err := s.statements.list()
	if nodes.statements != nil {
		stored, err = nodes.statements.values, nodes.statements.err
	}
	all := slices.Concat(opts.StoredEntries, slices.Concat(stored...))
	opts.StoredEntries = lo.UniqBy(all, func(s inventory.StoredEntry) string { return s.Node })
	opts.ReadsStoredEntries = s.statements.outcome().lack == nil
	return opts, err
}

// StoreManualEntry adds a statement, in place of any for the same node.
func (s *Connection) StoreManualEntry(ctx context.Context, st inventory.StoredEntry) error {
	// Unlike a plain create, an apply can be allowed for one name alone.
	const empty = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + rbac.ManualEntries + `"}}`
	err := s.writeStatements(ctx, s.core.Patch(types.ApplyPatchType).Body([]byte(empty)), component+"-setup")
	if err != nil {
		return err
	}
	text, _ := json.Marshal(statement{statementVersion, st.UUID, st.Domain, st.MAC, st.Addrs})
	return s.setStatement(ctx, st.Node, new(string(text)))
}

// RemoveManualEntry removes a node's statement.
func (s *Connection) RemoveManualEntry(ctx context.Context, node string) error {
	return s.setStatement(ctx, node, nil)
}

func (s *Connection) setStatement(ctx context.Context, node string, text *string) error {
	patch, _ := json.Marshal(map[string]map[string]*string{"data": {node: text}})
	return s.writeStatements(ctx, s.core.Patch(types.MergePatchType).Body(patch), component)
}

func (s *Connection) writeStatements(ctx context.Context, patch *rest.Request, manager string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := patch.Namespace(metav1.NamespaceSystem).Resource("configmaps").Name(rbac.ManualEntries).
		Param("fieldManager", manager).Do(ctx).Error()
	const cannot = "cannot write the ConfigMap " + metav1.NamespaceSystem + "/" + rbac.ManualEntries
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s: this credential may not; give an administrator's with --kubeconfig and --context, "+
			"or apply what `nodevouch rbac` prints now", cannot)
	}
	return fmt.Errorf("%s: %w", cannot, classify(err))
}
