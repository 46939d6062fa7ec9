package labs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/userfile"
)

const (
	// findInterval is how often the patterns are matched again.
	findInterval = 3 * time.Second
	// goneAfter is how long a kubeconfig must be absent for its cluster to count as gone. A
	// tool that replaces the file must not make the others forget that cluster's Nodes.
	goneAfter = 8 * time.Second
)

// Work does a command's job for one cluster, with a daemon that has those settings.
// It returns when ctx ends at the latest.
type Work func(ctx context.Context, cfg config.Config, d *daemon.Daemon)

// Options are what a Group takes from its caller.
type Options struct {
	Log logrus.FieldLogger
	// Publisher has been opened with [publish.Publisher.OpenForLabs], or is a zero one.
	Publisher *publish.Publisher
	// Work is done for the cluster that the settings pick, or else for all. Any other is only read, for its Nodes.
	Work Work
	// ShowsAllAtOnce is for a command that shows nothing until every cluster has answered. It waits
	// for the slowest anyway, so each cluster waits longer to hear of the others' Nodes.
	ShowsAllAtOnce bool
}

// Group has a daemon for each cluster. Only one of Run, Once and Beside may be called, and only once.
type Group struct {
	opts Options
	// picked is the cluster of --cluster, or empty.
	picked  string
	sources *hypervisor.Shared
	nodes   *nodeTable
	// running counts the members, and working those of them whose Work has not returned.
	running, working sync.WaitGroup

	mu      sync.Mutex
	cfg     config.Config
	members map[string]*member
	// found is what the patterns last matched, and foundAt is when. Before that, it is the time of the start.
	found    []Lab
	foundAt  time.Time
	hasFound bool
	// isOver is set once the daemons have done their work, so that they do not count as stuck.
	isOver bool
}

// member is a cluster that has a daemon.
type member struct {
	Lab
	daemon *daemon.Daemon
	log    logrus.FieldLogger
	// seen is when its kubeconfig last matched.
	seen time.Time
	// stop is nil once it has been called, and ended is closed when the daemon has ended.
	stop  context.CancelFunc
	ended chan struct{}
}

// NewGroup returns a group that has not yet looked for any cluster.
func NewGroup(cfg config.Config, opts Options) *Group {
	return &Group{
		opts: opts, cfg: cfg, picked: cfg.Cluster, sources: hypervisor.NewShared(cfg.Sources),
		members: map[string]*member{}, foundAt: time.Now(),
	}
}

// Run follows the clusters as they come and go, until ctx ends.
func (g *Group) Run(ctx context.Context) {
	defer g.startSources(ctx)()
	defer g.running.Wait()
	for ctx.Err() == nil {
		if found, err := g.find(ctx); err == nil {
			g.update(ctx, found)
		}
		select {
		case <-ctx.Done():
		case <-time.After(findInterval):
		}
	}
}

// Once does the work for the clusters that are there now, and returns when all of it has ended.
func (g *Group) Once(ctx context.Context) {
	defer g.startSources(ctx)()
	ctx, stopMembers := context.WithCancel(ctx)
	if found, err := g.find(ctx); err == nil {
		g.update(ctx, found)
	}
	g.working.Wait()
	stopMembers()
	g.running.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isOver = true
}

// Beside is for a caller who makes the picked cluster's daemon itself. It reads the other clusters
// until stop is called, and returns what that daemon shares with them.
func (g *Group) Beside() (sources daemon.Sources, others daemon.OtherClusters, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopSources := g.startSources(ctx)
	g.update(ctx, slices.DeleteFunc(Find(g.cfg.Clusters), func(l Lab) bool { return l.Name == g.picked }))
	return g.sources.Share(g.cfg.Sources), otherClusters{g.nodes, g.picked}, func() {
		cancel()
		g.running.Wait()
		stopSources()
	}
}

// startSources lets the sources outlast ctx, since each daemon makes a last pass for its report.
func (g *Group) startSources(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { g.sources.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// find ends with ctx, even on a dead mount.
func (g *Group) find(ctx context.Context) ([]Lab, error) {
	g.mu.Lock()
	globs := g.cfg.Clusters
	g.mu.Unlock()
	return userfile.Await(ctx, func() ([]Lab, error) { return Find(globs), nil })
}

// update starts and stops daemons, and waits for none.
func (g *Group) update(ctx context.Context, found []Lab) {
	g.mu.Lock()
	defer g.mu.Unlock()
	usable := slices.DeleteFunc(slices.Clone(found), func(l Lab) bool { return l.Skipped != nil })
	if !g.hasFound {
		var names []string
		for _, lab := range usable {
			names = append(names, lab.Name)
		}
		g.nodes = newNodeTable(names, lo.Ternary(g.opts.ShowsAllAtOnce, allAnswersWait, firstAnswerWait))
	}
	before := g.problems()
	g.found, g.foundAt, g.hasFound = found, time.Now(), true
	for _, m := range g.members {
		g.stopIfGone(m)
	}
	for _, lab := range usable {
		// A cluster that is made anew waits until the old one's daemon has let go of the report.
		if g.members[lab.Name] == nil {
			g.members[lab.Name] = g.start(ctx, lab)
		}
	}
	for _, line := range g.problems() {
		if !slices.Contains(before, line) {
			g.opts.Log.Warn(line)
		}
	}
}

// stopIfGone keeps the daemon of a kubeconfig that has become unsafe. That daemon refuses
// the file too, and its cluster's last answer holds.
func (g *Group) stopIfGone(m *member) {
	isIt := func(l Lab) bool { return l.Kubeconfig == m.Kubeconfig && l.Name == m.Name }
	switch {
	case m.stop == nil:
		select {
		case <-m.ended:
			g.nodes.forget(m.Name)
			delete(g.members, m.Name)
		default:
		}
	case slices.ContainsFunc(g.found, isIt):
		m.seen = time.Now()
	case time.Since(m.seen) > goneAfter:
		m.log.Infof("the kubeconfig %s is gone or no longer matches, so its cluster is no longer served", m.Kubeconfig)
		m.stop()
		m.stop = nil
	}
}

func (g *Group) start(ctx context.Context, lab Lab) *member {
	cfg := g.settingsOf(lab)
	m := &member{Lab: lab, log: g.opts.Log.WithField("lab", lab.Name), seen: time.Now(), ended: make(chan struct{})}
	ctx, m.stop = context.WithCancel(ctx)
	publisher := &publish.Publisher{}
	m.daemon = daemon.New(cfg, daemon.Options{
		Sources: g.sources.Share(cfg.Sources), Log: m.log, Publisher: publisher, Others: otherClusters{g.nodes, lab.Name},
	})
	if g.worksFor(lab) {
		g.working.Add(1)
	}
	g.running.Go(func() {
		defer close(m.ended)
		if g.worksFor(lab) {
			stopPublishing := g.opts.Publisher.StartLab(publisher, lab.Name, cfg.ReportDir, m.log)
			g.opts.Work(ctx, cfg, m.daemon)
			stopPublishing()
			g.working.Done()
		}
		// Another cluster may still be deciding, and must hear of a kubelet that asks here meanwhile.
		if ctx.Err() == nil {
			m.daemon.Observe(ctx)
		}
	})
	return m
}

func (g *Group) worksFor(lab Lab) bool { return g.picked == "" || g.picked == lab.Name }

func (g *Group) settingsOf(lab Lab) config.Config {
	cfg := g.cfg.ForLab(lab.Name, lab.Kubeconfig)
	if !g.worksFor(lab) {
		return daemon.ForObserving(cfg)
	}
	return cfg
}

// Reload makes every cluster go on with other settings. New patterns apply when they are next matched.
func (g *Group) Reload(cfg config.Config) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cfg = cfg
	g.sources.Configure(cfg.Sources)
	for _, m := range g.members {
		m.daemon.Reload(g.settingsOf(m.Lab))
	}
}

// served returns the members that the work is done for, by name. The caller holds the lock.
func (g *Group) served() (members []*member) {
	for _, name := range slices.Sorted(maps.Keys(g.members)) {
		if m := g.members[name]; m.stop != nil && g.worksFor(m.Lab) {
			members = append(members, m)
		}
	}
	return members
}
