// Command soak runs one nodevouch process through random faults while genuine
// and impostor CSRs arrive. It exits 1 unless every genuine one is approved, no
// impostor is, and the process does not grow.
//
// The process serves 4 hosts with no node, 4 live nodes and a guest that has only
// a lease. About two CSRs arrive each second. Each round has up to three overlapping
// faults: one of libvirt, one of the cluster or its kubeconfig, and one of a full
// disk, a SIGSTOP and a second nodevouch. Every fault comes once before any comes
// twice. The seed fixes their order and lengths and the order of the CSRs, but not
// how the two interleave. Clock jumps and new clusters are left out.
//
// All of this must hold:
//   - After each round, every genuine CSR is approved, and each impostor has been given its reason.
//   - No impostor ever has a condition. One is kept for 90 s, or until its host is to start again.
//   - The audit log has only whole lines, and every approval that was logged.
//   - From the first third of the rounds to the last, the median grows by at most 4 goroutines,
//     2 open files and 5 MiB of resident memory. A round's figure is the least of eight samples
//     of /metrics after it has settled.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/nodevouch/nodevouch/test/lab"
)

func main() {
	seed := flag.Uint64("seed", 0, "the seed of the faults and the CSRs (default: a random one)")
	duration := flag.Duration("duration", 20*time.Minute, "how long to go on starting faults")
	if flag.Parse(); flag.NArg() > 0 || *duration <= 0 {
		fmt.Fprintln(os.Stderr, "soak takes no arguments, and its duration must be above zero")
		flag.Usage()
		os.Exit(2)
	}
	lab.Enter(false)
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e9)
	}
	s := &soak{seed: *seed, start: time.Now()}
	s.say("Seed %d. To repeat: make soak ARGS='-seed %[1]d -duration %s'", s.seed, *duration)
	s.setUp()
	s.run(*duration)
}

// soak also stands in for a test in the lab's calls.
type soak struct {
	lab.Process
	seed  uint64
	start time.Time

	world
	ledger ledger
	daemon *lab.Nodevouch
}

func (s *soak) run(duration time.Duration) {
	s.daemon = s.lab.Run(s, nil, append(s.flags(), "--listen", metricsAddress, "--audit-log", s.auditLog())...)
	s.daemon.Logs(s, "vouching for")
	arriving, stopArrivals := context.WithCancel(context.Background())
	var arrivals sync.WaitGroup
	arrivals.Go(func() { s.arrive(arriving) })
	go every(10*time.Second, s.heartbeats)
	go every(time.Second, s.sweep)
	go s.followAuditLog()

	s.start = time.Now()
	s.settle()
	lanes := s.lanes()
	var samples []sample
	for time.Since(s.start) < duration || len(samples) < minSamples {
		s.storm(lanes)
		s.settle()
		samples = append(samples, s.measure())
		s.say("  settled: %s", samples[len(samples)-1])
	}
	stopArrivals()
	arrivals.Wait()
	s.settle()
	s.daemon.Stop(s)
	s.sweep(s)

	fmt.Printf("\nSeed %d: %d rounds in %s.\n\n", s.seed, len(samples), time.Since(s.start).Round(time.Second))
	printFaults(lanes)
	s.ledger.print(s.kinds())
	if grown := printGrowth(samples); len(grown) > 0 {
		s.Fatalf("these grew: %q", grown)
	}
	s.checkAuditLog()
	fmt.Println("Passed: every genuine CSR was approved, no impostor was, and the process stayed flat.")
}

// settle waits, with nothing broken, until all that was filed has its right
// outcome. It leaves every host as the next storm expects it.
func (s *soak) settle() {
	s.sweep(s)
	s.await(s.ledger.names())
	lab.Eventually(s, "the stopped host's CSRs to go", func() bool {
		return !slices.ContainsFunc(s.lab.EveryCSR(s), func(csr certificatesv1.CertificateSigningRequest) bool {
			return strings.HasPrefix(csr.Name, justStopped.name)
		})
	})
	s.restore()
	// This shows that work has resumed, and leaves the host last seen running.
	s.await([]string{s.file(s, restarted, lab.Client(s.restless.Name))})
}

func (s *soak) await(names []string) {
	for deadline := time.Now().Add(lab.Timeout); ; time.Sleep(100 * time.Millisecond) {
		switch open := s.ledger.open(names); {
		case len(open) == 0:
			return
		case time.Now().After(deadline):
			s.Fatalf("%s after the last fault, these lack their approval or their reason: %s", lab.Timeout, open)
		}
	}
}

func (s *soak) say(format string, args ...any) {
	fmt.Printf("%5.0fs  %s\n", time.Since(s.start).Seconds(), fmt.Sprintf(format, args...))
}

// Fatalf shows the end of nodevouch's log, and exits with status 1.
func (s *soak) Fatalf(format string, args ...any) {
	if s.daemon != nil {
		log := s.daemon.String()
		fmt.Fprintf(os.Stderr, "\nnodevouch's log ends:\n%s", log[max(0, len(log)-20000):])
	}
	fmt.Fprintf(os.Stderr, "\nThe soak with seed %d failed: %s\n", s.seed, fmt.Sprintf(format, args...))
	os.Exit(1)
}

// dice returns one of several streams, so that none depends on another's timing.
func (s *soak) dice(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(s.seed, stream)) }

func upTo(dice *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(limit)))
}
