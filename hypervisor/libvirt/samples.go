package libvirt

import (
	"context"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const counterGroups = libvirt.DomainStatsCPUTotal | libvirt.DomainStatsInterface | libvirt.DomainStatsBlock

// Sample returns the state of each of the domains, and the counters of those that run, by UUID.
//
// It does not wait for a domain that has a job. But the disk counters come from QEMU, which may hang.
// So call it on a Libvirt of its own, for which no approval waits.
func (l *Libvirt) Sample(ctx context.Context, domains []inventory.Domain) (map[string]inventory.Sample, error) {
	if err := l.connect(ctx); err != nil {
		return nil, err
	}
	running, halted := lo.FilterReject(domains, func(d inventory.Domain, _ int) bool { return d.Running })
	samples := map[string]inventory.Sample{}
	err := l.conn.call(ctx, func() error {
		if err := l.conn.addSamples(samples, halted, libvirt.DomainStatsState); err != nil {
			return err
		}
		return l.conn.addSamples(samples, running, libvirt.DomainStatsState|counterGroups)
	})
	if err != nil && !isRefusal(err) {
		l.Close()
	}
	return samples, err
}

func (c *connection) addSamples(
	samples map[string]inventory.Sample, domains []inventory.Domain, groups libvirt.DomainStatsTypes,
) error {
	if len(domains) == 0 {
		// An empty list would ask for every domain.
		return nil
	}
	refs := lo.Map(domains, func(d inventory.Domain, _ int) libvirt.Domain {
		id, _ := uuid.Parse(d.UUID)
		return libvirt.Domain{Name: d.Name, UUID: libvirt.UUID(id)}
	})
	const noWait = uint32(libvirt.ConnectGetAllDomainsStatsNowait)
	records, err := c.client.ConnectGetAllDomainStats(refs, uint32(groups), noWait)
	for _, record := range records {
		samples[uuid.UUID(record.Dom.UUID).String()] = convertStats(record.Params, time.Now())
	}
	return err
}

// convertStats adds up the counters of all disks and NICs. Their fields are named like "block.0.wr.bytes".
func convertStats(params []libvirt.TypedParam, at time.Time) inventory.Sample {
	sample := inventory.Sample{At: at}
	var state, reason int32
	var hasDisk, hasDiskCounter bool
	for _, param := range params {
		count, _ := param.Value.I.(uint64)
		isOf := func(group, counter string) bool {
			return strings.HasPrefix(param.Field, group+".") && strings.HasSuffix(param.Field, "."+counter)
		}
		switch {
		case param.Field == "state.state":
			state, _ = param.Value.I.(int32)
		case param.Field == "state.reason":
			reason, _ = param.Value.I.(int32)
		case param.Field == "cpu.time":
			sample.CPU = time.Duration(count)
		case isOf("block", "name"):
			hasDisk = true
		case isOf("block", "wr.bytes"):
			hasDiskCounter = true
			sample.Written += count
		case isOf("net", "rx.bytes"):
			sample.Received += count
		case isOf("net", "tx.pkts"):
			sample.HasCounters = true
			sample.PacketsSent += count
		}
	}
	if hasDisk && !hasDiskCounter {
		// libvirt leaves them out while the domain has a job, and that must not read as no writes.
		sample.HasCounters = false
	}
	sample.Halt = haltOf(libvirt.DomainState(state), reason)
	return sample
}

func haltOf(state libvirt.DomainState, reason int32) inventory.Halt {
	switch {
	case state == libvirt.DomainPaused && reason == int32(libvirt.DomainPausedIoerror):
		return inventory.HaltedByStorage
	case state == libvirt.DomainCrashed,
		state == libvirt.DomainPaused && reason == int32(libvirt.DomainPausedCrashed),
		state == libvirt.DomainShutoff && reason == int32(libvirt.DomainShutoffCrashed):
		return inventory.HaltedByCrash
	}
	return ""
}

// characterDevice is a <serial> or a <console> in a domain's XML.
type characterDevice struct {
	Type   string `xml:"type,attr"`
	Source struct {
		Path string `xml:"path,attr"`
	} `xml:"source"`
	Log struct {
		File string `xml:"file,attr"`
	} `xml:"log"`
}

// consoleLogOf returns the first file into which one of the devices writes, or nothing.
func consoleLogOf(devices []characterDevice) string {
	for _, device := range devices {
		switch {
		case device.Log.File != "":
			return device.Log.File
		case device.Type == "file":
			return device.Source.Path
		}
	}
	return ""
}
