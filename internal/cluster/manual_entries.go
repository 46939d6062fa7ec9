package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// entryVersion is that of each value in the ConfigMap. Its key is the node's name.
const entryVersion = 1

// entryJSON is a manual entry as the ConfigMap has it.
type entryJSON struct {
	Version   int          `json:"version"`
	UUID      string       `json:"uuid,omitempty"`
	Domain    string       `json:"domain,omitempty"`
	MAC       string       `json:"mac,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

var manualEntriesSelector = fields.OneTermEqualSelector("metadata.name", rbac.ManualEntries)

func (c *Connection) manualEntryResource() resource[[]inventory.ApprovedEntry] {
	return resource[[]inventory.ApprovedEntry]{
		name:       "the ConfigMap " + metav1.NamespaceSystem + "/" + rbac.ManualEntries,
		permission: rbac.ReadManualEntries,
		find:       builtIn(c.core, metav1.NamespaceSystem, "configmaps", manualEntriesSelector),
		convert:    convertManualEntries,
		matters:    differs[[]inventory.ApprovedEntry],
	}
}

func convertManualEntries(obj runtime.Object) (all []inventory.ApprovedEntry, ok bool) {
	configMap, ok := obj.(*corev1.ConfigMap)
	if !ok {
		return nil, false
	}
	for _, node := range slices.Sorted(maps.Keys(configMap.Data)) {
		var entry entryJSON
		err := json.Unmarshal([]byte(configMap.Data[node]), &entry)
		if err == nil && entry.Version != entryVersion {
			err = fmt.Errorf("it has version %d, and this nodevouch reads version %d", entry.Version, entryVersion)
		}
		approved := inventory.ApprovedEntry{
			Node: node, UUID: entry.UUID, Domain: entry.Domain, MAC: entry.MAC, Addrs: entry.Addresses, Err: err,
		}
		all = append(all, approved)
	}
	return all, true
}

// manualEntriesRead is the result of asking the API server for the manual entries.
type manualEntriesRead struct {
	configMaps [][]inventory.ApprovedEntry
	err        error
}

// readManualEntries asks the API server, since a stalled watch would keep in force one that was
// taken back. It returns nil where only the cache can say whether they may be read.
func (c *Connection) readManualEntries(ctx context.Context) *manualEntriesRead {
	if !c.manualEntries.currentState().serving {
		return nil
	}
	list := c.core.Get().Namespace(metav1.NamespaceSystem).Resource("configmaps").
		Param("fieldSelector", manualEntriesSelector.String())
	configMaps, err := readAll(ctx, list, convertManualEntries)
	switch {
	case apierrors.IsForbidden(err):
		return nil
	case err != nil:
		return &manualEntriesRead{err: cannotRead(c.manualEntries.name, err)}
	}
	return &manualEntriesRead{configMaps: configMaps}
}

// AddManualEntries returns the options with what `nodevouch approve` has stored, if that may be read.
// It is as fresh as the Nodes. One that the options have for a node takes the place of the cluster's.
func (c *Connection) AddManualEntries(opts inventory.Options, nodes Nodes) (inventory.Options, error) {
	stored, err := c.manualEntries.list()
	if read := nodes.manualEntries; read != nil {
		stored, err = read.configMaps, read.err
	}
	all := slices.Concat(opts.ApprovedEntries, slices.Concat(stored...))
	opts.ApprovedEntries = lo.UniqBy(all, func(entry inventory.ApprovedEntry) string { return entry.Node })
	opts.ReadsApprovedEntries = c.manualEntries.currentState().missing == nil
	return opts, err
}

// StoreManualEntry adds a manual entry, in place of any for the same node.
func (c *Connection) StoreManualEntry(ctx context.Context, entry inventory.ApprovedEntry) error {
	// Unlike a plain create, an apply can be allowed for one name alone.
	const empty = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + rbac.ManualEntries + `"}}`
	err := c.writeManualEntries(ctx, c.core.Patch(types.ApplyPatchType).Body([]byte(empty)), component+"-setup")
	if err != nil {
		return err
	}
	text, _ := json.Marshal(entryJSON{entryVersion, entry.UUID, entry.Domain, entry.MAC, entry.Addrs})
	return c.setManualEntry(ctx, entry.Node, new(string(text)))
}

// RemoveManualEntry removes a node's manual entry.
func (c *Connection) RemoveManualEntry(ctx context.Context, node string) error {
	return c.setManualEntry(ctx, node, nil)
}

func (c *Connection) setManualEntry(ctx context.Context, node string, text *string) error {
	patch, _ := json.Marshal(map[string]map[string]*string{"data": {node: text}})
	return c.writeManualEntries(ctx, c.core.Patch(types.MergePatchType).Body(patch), component)
}

func (c *Connection) writeManualEntries(ctx context.Context, patch *rest.Request, manager string) error {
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
