package daemon

import (
	"fmt"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

// This file writes what became of each plan into the log and the audit log.

// logOnce logs a line unless it was the last one about this object, and reports whether it did.
func (p *patches) logOnce(job patchJob, level logrus.Level, line string) bool {
	if job.state.logged == line {
		return false
	}
	job.state.logged = line
	p.entry(job).Log(level, line)
	return true
}

func (p *patches) logWouldPatch(job patchJob) {
	line := fmt.Sprintf("would write addresses: %s; before: %s; after: %s", job.Message, job.Before, job.After)
	if p.logOnce(job, logrus.InfoLevel, line) {
		p.audit(snapshot.WouldPatch, job, job.Message)
	}
}

// logWaiting logs each cause that is new. Many objects with one cause get one line.
func (p *patches) logWaiting(jobs []patchJob) {
	var changed []patchJob
	for _, job := range jobs {
		if job.state.logged != job.Message {
			job.state.logged = job.Message
			changed = append(changed, job)
		}
	}
	for _, group := range lo.PartitionBy(changed, func(job patchJob) string { return job.Message }) {
		line := "no addresses written: " + group[0].Message
		if len(group) > maxUngrouped {
			line = fmt.Sprintf("%s (and so for %d other objects)", line, len(group)-1)
			group = group[:1]
		}
		for _, job := range group {
			p.entry(job).Info(line)
		}
	}
}

func (p *patches) entry(job patchJob) *logrus.Entry {
	return p.log.WithField("object", objectName(job.Ref))
}

func (p *patches) audit(event string, job patchJob, message string) {
	p.publisher.Audit(snapshot.Entry{
		Event: event, Object: objectName(job.Ref), UID: job.meta.UID, Message: message,
		Before: job.Before, After: job.After,
		Evidence: snapshot.Evidence{Hosts: snapshot.NewHosts(job.Host)},
	})
}

func objectName(ref metal3.Ref) string { return ref.Kind + "/" + ref.Namespace + "/" + ref.Name }
