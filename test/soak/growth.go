package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

const (
	metricsAddress = "127.0.0.1:9090"
	// minSamples gives each third of a run one.
	minSamples = 3
)

// gauge is a figure that must stay flat.
type gauge struct {
	name, metric string
	unit         float64
	// slack is how much it may grow. It is the same for a run of any length.
	slack float64
}

var gauges = [...]gauge{
	{"goroutines", "go_goroutines", 1, 4},
	{"open files", "process_open_fds", 1, 2},
	{"resident MiB", "process_resident_memory_bytes", 1 << 20, 5},
}

type sample [len(gauges)]float64

func (s sample) String() string {
	var parts []string
	for i, g := range gauges {
		parts = append(parts, fmt.Sprintf("%.4g %s", s[i], g.name))
	}
	return strings.Join(parts, ", ")
}

// measure takes the least of several samples, which leaves out the work in
// hand and keeps what has leaked.
func (s *soak) measure() sample {
	least := s.scrape()
	for range 7 {
		time.Sleep(250 * time.Millisecond)
		for i, value := range s.scrape() {
			least[i] = min(least[i], value)
		}
	}
	return least
}

func (s *soak) scrape() (values sample) {
	response, err := (&http.Client{Timeout: lab.Timeout}).Get("http://" + metricsAddress + "/metrics")
	lab.Must(s, err)
	text, err := io.ReadAll(response.Body)
	lab.Must(s, errors.Join(err, response.Body.Close()))
	for i, g := range gauges {
		_, rest, _ := strings.Cut(string(text), "\n"+g.metric+" ")
		number, _, _ := strings.Cut(rest, "\n")
		if values[i], err = strconv.ParseFloat(number, 64); err != nil {
			s.Fatalf("the metrics lack %s", g.metric)
		}
		values[i] /= g.unit
	}
	return values
}

// printGrowth compares the medians of the first and last thirds, and returns the gauges that grew.
func printGrowth(samples []sample) (grown []string) {
	fmt.Printf("%-28s %12s %12s %8s %8s\n", "AFTER A ROUND", "FIRST THIRD", "LAST THIRD", "HIGHEST", "MAY GROW")
	for i, g := range gauges {
		var values []float64
		for _, s := range samples {
			values = append(values, s[i])
		}
		third := len(values) / 3
		first, last := median(values[:third]), median(values[len(values)-third:])
		fmt.Printf("%-28s %12.4g %12.4g %8.4g %8.4g\n", g.name, first, last, slices.Max(values), g.slack)
		if last > first+g.slack {
			grown = append(grown, g.name)
		}
	}
	fmt.Println()
	return grown
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
