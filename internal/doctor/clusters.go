package doctor

import (
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// resultsVersion changes when the JSON for several clusters can no longer be read as before.
const resultsVersion = 1

// Results are the checks of several clusters.
type Results struct {
	Version  int             `json:"version"`
	Clusters []ClusterResult `json:"clusters"`
	// Problems are those of no one cluster, such as a kubeconfig that is skipped. Each is a fault.
	Problems []string `json:"problems"`
	Faults   int      `json:"faults"`
	Warnings int      `json:"warnings"`
	Skipped  int      `json:"skipped"`
}

// ClusterResult is the checks of one of them.
type ClusterResult struct {
	Name       string `json:"name"`
	Kubeconfig string `json:"kubeconfig"`
	Result     Result `json:"result"`
}

// NewResults adds up the faults and the warnings.
func NewResults(clusters []ClusterResult, problems []string) Results {
	r := Results{
		Version: resultsVersion, Clusters: snapshot.List(clusters), Problems: snapshot.List(problems), Faults: len(problems),
	}
	for _, c := range clusters {
		r.Faults += c.Result.Faults
		r.Warnings += c.Result.Warnings
		r.Skipped += c.Result.Skipped
	}
	return r
}

// Text has each cluster's checks under its name, and then the sum.
func (r Results) Text(style screen.Style) string {
	var text strings.Builder
	for _, c := range r.Clusters {
		title := snapshot.Printable(fmt.Sprintf("== %s (%s)", c.Name, c.Kubeconfig))
		text.WriteString(style.Bold(title) + "\n\n" + c.Result.Text(style) + "\n")
	}
	for _, problem := range r.Problems {
		text.WriteString(screen.Wrap(problem, style.Bad("Fault:")+" ", "       ") + "\n\n")
	}
	sum := Result{Faults: r.Faults, Warnings: r.Warnings, Skipped: r.Skipped}
	return fmt.Sprintf("%sIn all, for %s: %s\n", &text, snapshot.Count(len(r.Clusters), "cluster"), sum.summary(style))
}
