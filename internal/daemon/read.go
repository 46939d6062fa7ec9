package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// facts is what the read step found. A read that failed is an error here, and never an empty list.
type facts struct {
	connections
	// began is when the read began, by this machine's clock.
	began time.Time
	depth depth

	csrs    []*cluster.CSR
	csrsErr error
	// clientCSRs has the decided ones too. It and cas are read only if a kubelet is required.
	clientCSRs cluster.ClientCSRs
	cas        kubeletCAs
	// records has what libvirt and the files say.
	records []inventory.Records
	// results has what DNS and the guests have answered so far, and queries how each query stands.
	results inventory.Records
	queries inventory.QueryStatuses
	// nodes has the Nodes and their Leases, and objects the Machines and BareMetalHosts.
	nodes   cluster.Nodes
	objects cluster.Objects
	// options are the configured ones, with the manual entries that the cluster stores.
	options inventory.Options

	// freshUntil is when approvals may no longer be started on these facts. It is zero for cached Nodes.
	freshUntil time.Time
}

// depth says how much a read asks for again, where it could take it from a cache.
type depth int

const (
	// cached takes the Nodes and Leases from the watch. That can only leave a CSR
	// pending, since a stalled watch makes a live node look absent or silent.
	cached depth = iota
	// freshNodes checks them with the API server, which every approval needs.
	freshNodes
	// freshNICs also reads each domain's NICs, their links and the client CSRs again. The approval or
	// the denial of a client CSR needs that.
	freshNICs
)

// read gathers the evidence for CSRs that the caller has listed already. So all of it is newer than they are.
func (d *Daemon) read(ctx context.Context, conns connections, list csrList, depth depth) facts {
	f := facts{connections: conns, began: time.Now(), depth: depth, csrs: list.csrs, csrsErr: list.err}
	reader := conns.workload.reader
	countsKeys := d.cfg.Policy.RequireKubelet
	listsKeys := countsKeys && depth == freshNICs
	var beforeList inventory.QueryStatuses
	if listsKeys {
		_, beforeList = d.prober.Read()
	} else if countsKeys {
		f.clientCSRs = reader.CachedClientCSRs()
	}
	readCluster := func() {
		var running sync.WaitGroup
		defer running.Wait()
		if listsKeys {
			running.Go(func() { f.clientCSRs = reader.ReadClientCSRs(ctx) })
		}
		f.nodes = reader.ReadNodes(ctx)
	}
	if depth == cached {
		f.records, _ = d.sources.ReadRecent(ctx)
		f.nodes = reader.CachedNodes()
	} else {
		f.records, f.freshUntil = d.readFresh(ctx, depth, readCluster)
	}
	f.objects = conns.readObjects()

	options := d.hostOptions()
	options.OtherNodes = d.withoutOwnCSRs(options.OtherNodes, f.clientCSRs)
	// Manual entries outrank all other evidence, so nothing passes while they cannot be read.
	var err error
	f.options, err = reader.AddManualEntries(options, f.nodes)
	f.nodes.Evidence.NodesErr = cmp.Or(f.nodes.Evidence.NodesErr, err)

	if depth == freshNICs {
		f.results, f.queries = d.prober.ReadAfresh()
	} else {
		f.results, f.queries = d.prober.Read()
	}
	if listsKeys {
		f.queries = withoutLaterHandshakes(f.queries, beforeList)
	}
	if countsKeys {
		f.cas = d.readKubeletCAs(ctx, f)
	}
	return f
}

// readWithoutCluster gathers what there is to show while the cluster is away.
func (d *Daemon) readWithoutCluster(ctx context.Context, conns connections) facts {
	f := facts{connections: conns, options: d.hostOptions()}
	f.records, _ = d.sources.ReadRecent(ctx)
	f.results, f.queries = d.prober.Read()
	return f
}

// readFresh reads the sources and the cluster at the same time. If one has grown old while
// the other was waited for, it is read again.
func (d *Daemon) readFresh(ctx context.Context, depth depth, readCluster func()) (
	records []inventory.Records, until time.Time,
) {
	var sourcesRead, nodesRead span
	readSources := func() {
		if depth == freshNICs {
			records, sourcesRead.asked = d.sources.ReadAfresh(ctx)
		} else {
			records, sourcesRead.asked = d.sources.Read(ctx)
		}
		sourcesRead.done = time.Now()
	}
	readNodes := func() {
		nodesRead.asked = time.Now()
		readCluster()
		nodesRead.done = time.Now()
	}

	var running sync.WaitGroup
	running.Go(readNodes)
	readSources()
	running.Wait()

	if ctx.Err() == nil && time.Until(freshUntil(sourcesRead, nodesRead)) <= minTimeToAct/2 {
		if sourcesRead.done.Before(nodesRead.done) {
			readSources()
		} else {
			readNodes()
		}
	}
	return records, freshUntil(sourcesRead, nodesRead)
}

// csrList is the pending CSRs, or why they cannot be read.
type csrList struct {
	csrs []*cluster.CSR
	err  error
}

// listCSRs takes the pending CSRs from the watch's cache, newest first. The newest is the one
// that its kubelet waits for.
func (d *Daemon) listCSRs(reader clusterReader) csrList {
	all, err := reader.CSRs()
	list := csrList{err: err}
	for _, csr := range all {
		if d.onlyNode == "" || csr.Request.Node() == d.onlyNode {
			list.csrs = append(list.csrs, csr)
		}
	}
	slices.SortFunc(list.csrs, func(a, b *cluster.CSR) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
	})
	return list
}

func (f facts) allRecords() []inventory.Records { return append(slices.Clip(f.records), f.results) }

// isFresh reports whether an approval may still be started on these facts.
func (f facts) isFresh() bool { return !time.Now().After(f.freshUntil) }

// hasCluster reports whether the CSRs, Nodes and Leases could all be read.
func (f facts) hasCluster() bool {
	e := f.nodes.Evidence
	return f.workload != nil && cmp.Or(f.csrsErr, e.NodesErr, e.HeartbeatsErr) == nil
}

// clusterErrors say why the cluster, or a part of it, cannot be read.
func (f facts) clusterErrors() []error {
	e, c := f.nodes.Evidence, f.nodes.Cluster
	errs := []error{f.workloadErr, f.csrsErr, e.NodesErr, e.HeartbeatsErr, c.FloatingErr, c.ServicesErr, f.objects.Err}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil || errors.Is(err, cluster.ErrConnecting) })
}
