package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodevouch/nodevouch/test/bench/figures"
)

// contender is one of the two approvers.
type contender string

const (
	nodevouch contender = "nodevouch"
	theLimit  contender = "the limit"
)

// turns has each contender once a round. They swap places each round, so that a
// drift in the machine's speed favours neither.
func (b *bench) turns() []contender {
	var turns []contender
	first, second := theLimit, nodevouch
	for range b.rounds {
		turns = append(turns, first, second)
		first, second = second, first
	}
	return turns
}

// samples are what was measured of each contender.
type samples struct{ own, limit []float64 }

func (s *samples) add(who contender, values ...float64) {
	if who == nodevouch {
		s.own = append(s.own, values...)
	} else {
		s.limit = append(s.limit, values...)
	}
}

// against has a ratio to the limit as its target.
func (s samples) against(work string, unit figures.Unit, ratio float64) figures.Figure {
	return figures.Figure{Work: work, Unit: unit, Samples: s.own, Limit: s.limit, Target: ratio, Relative: true}
}

func (s samples) peak(work string, mostMiB float64) figures.Figure {
	return figures.Figure{Work: work, Unit: figures.MiB, Samples: s.own, Limit: s.limit, Target: mostMiB, Worst: true}
}

// process is a running contender.
type process struct {
	*bench
	who     contender
	cmd     *exec.Cmd
	started time.Time
	exited  chan struct{}
	log     string
}

// launch runs nodevouch, or the limit, with the same kubeconfig.
// The log goes to a file, since reading a pipe would cost the observer time.
func (b *bench) launch(who contender, flags ...string) *process {
	cmd := b.lab.Command(append([]string{"run"}, flags...)...)
	if who == theLimit {
		cmd = exec.Command("/proc/self/exe")
		cmd.Env = append(os.Environ(), limitVar+"="+b.lab.Kubeconfig)
	}
	log, err := os.CreateTemp("", "log")
	b.check(err)
	cmd.Stderr = log
	p := &process{b, who, cmd, time.Now(), make(chan struct{}), log.Name()}
	b.check(cmd.Start())
	b.check(log.Close())
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	return p
}

func (p *process) stop() {
	if err := p.cmd.Process.Kill(); err != nil {
		p.fail("ended by itself")
	}
	<-p.exited
	p.check(os.Remove(p.log))
}

func (p *process) fail(what string) {
	log, _ := os.ReadFile(p.log)
	p.Fatalf("%s %s. Its log ends:\n%s", p.who, what, log[max(0, len(log)-4000):])
}

// memory returns VmRSS or VmHWM in MiB.
func (p *process) memory(field string) float64 {
	var kib float64
	if _, err := fmt.Sscan(p.procField(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid), field), &kib); err != nil {
		p.fail("has no " + field)
	}
	return kib / 1024
}

// shareOfCore waits for a span, and returns the percentage that was used in it.
func (p *process) shareOfCore(span time.Duration) float64 {
	from, cpu := time.Now(), p.cpu()
	time.Sleep(span)
	return 100 * (p.cpu() - cpu).Seconds() / time.Since(from).Seconds()
}

// cpu reads the process's CPU clock, which counts all its threads in
// nanoseconds. The ticks in /proc are too coarse for an idle process.
func (p *process) cpu() time.Duration {
	// This is the ID that clock_getcpuclockid(3) gives.
	const schedulerClock = 2
	var used unix.Timespec
	p.check(unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|schedulerClock), &used))
	return time.Duration(used.Nano())
}
