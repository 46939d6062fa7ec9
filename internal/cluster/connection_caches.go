package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// startCaches starts a cache for each resource that the jobs need.
func (c *Connection) startCaches(ctx context.Context) {
	if c.jobs.Nodes {
		c.csrs = startCache(ctx, c, c.csrResource())
		c.nodes = startCache(ctx, c, c.nodeResource())
		c.leases = startCache(ctx, c, c.leaseResource())
		c.services = startCache(ctx, c, c.serviceResource())
		c.manualEntries = startCache(ctx, c, c.manualEntryResource())
	}
	c.hostSubnets = startCustom(ctx, c, hostSubnets, hostSubnet.convert)
	c.egressIPs = startCustom(ctx, c, egressIPs, egressIP.convert)
	c.infrastructures = startCustom(ctx, c, infrastructures, infrastructure.convert)
	c.bareMetalHosts = startCustom(ctx, c, bareMetalHosts, bareMetalHost.convert)
	c.machines = startCustom(ctx, c, machines, machine.convert)
	c.clusterMachines = startCustom(ctx, c, clusterMachines, clusterMachine.convert)
	c.hardwareData = startCustom(ctx, c, hardwareData, hardwareDatum.convert)
}

// isUsable waits a little for every cache, so that no verdict is stale for a
// moment only. After that, one that is slow holds up only what needs it.
func (c *Connection) isUsable() bool {
	if c.hasReadAll() {
		return true
	}
	hasCSRs := c.csrs == nil || c.csrs.currentState().known
	return hasCSRs && time.Since(c.opened) > checkInterval
}

// hasReadAll reports whether the first attempt to read each thing has ended.
func (c *Connection) hasReadAll() bool {
	if c.jobs.Nodes && !c.hasCertificates.Load() {
		return false
	}
	return !slices.ContainsFunc(c.cacheStates, func(state func() cacheState) bool { return !state().known })
}

// MissingPermissions returns the optional permissions that the cluster refuses just now.
func (c *Connection) MissingPermissions() []inventory.Problem {
	var all []inventory.Problem
	for _, state := range c.cacheStates {
		if missing := state().missing; missing != nil {
			all = append(all, *missing)
		}
	}
	if missing := c.unmarked.Load(); missing != nil {
		all = append(all, *missing)
	}
	return all
}
