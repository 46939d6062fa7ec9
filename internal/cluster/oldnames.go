package cluster

import (
	"context"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file keeps internal/daemon compiling until it uses the new names.

type (
	Link  = Connector
	Fate  = Outcome
	Fault = PermanentError
)

var (
	NewLink      = NewConnector
	ErrOvertaken = ErrConflict
)

type Session struct{ *Connection }

func (cn *Connector) Session() (*Session, error) {
	c, err := cn.Connection()
	if c == nil {
		return nil, err
	}
	return &c.old, err
}

func (s Session) Lacks() []inventory.Problem { return s.MissingPermissions() }

func (s Session) ReadNodes(ctx context.Context, _ []string) Nodes { return s.Connection.ReadNodes(ctx) }

func (s Session) AddStatements(opts inventory.Options, nodes Nodes) (inventory.Options, error) {
	return s.AddManualEntries(opts, nodes)
}

func (s Session) Store(ctx context.Context, e inventory.StoredEntry) error {
	return s.StoreManualEntry(ctx, e)
}

func (s Session) Forget(ctx context.Context, node string) error {
	return s.RemoveManualEntry(ctx, node)
}

const Lacking = OptionalForbidden

const MaxNamed = 8
