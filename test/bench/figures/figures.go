// Package figures turns the benchmark's samples into a table of targets met and missed.
package figures

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// Unit is the format of a number.
type Unit string

// The units.
const (
	Seconds      Unit = "%.2f s"
	Milliseconds Unit = "%.1f ms"
	MiB          Unit = "%.1f MiB"
	Percent      Unit = "%.3f%%"
	Count        Unit = "%.0f"
)

// Format writes a number with its unit.
func (u Unit) Format(value float64) string { return fmt.Sprintf(string(u), value) }

// In converts a duration to Seconds or Milliseconds.
func In(u Unit, d time.Duration) float64 {
	if u == Milliseconds {
		return d.Seconds() * 1000
	}
	return d.Seconds()
}

// Figure is one line of the table. Less is always better.
type Figure struct {
	Work    string
	Unit    Unit
	Samples []float64
	// Worst judges the greatest sample, and not the median.
	Worst bool
	// Limit has the samples to compare with, if any.
	Limit []float64
	// Target is the greatest ratio to Limit, if Relative is set, or else the greatest value.
	Target   float64
	Relative bool
}

// Median must be given at least one sample.
func Median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Value is the number that is judged.
func (f Figure) Value() float64 {
	if f.Worst {
		return slices.Max(f.Samples)
	}
	return Median(f.Samples)
}

func (f Figure) ratio() float64 { return f.Value() / Median(f.Limit) }

// Met reports whether the target holds.
func (f Figure) Met() bool {
	if f.Relative {
		return f.ratio() <= f.Target
	}
	return f.Value() <= f.Target
}

// WriteTable writes a line for each figure, and returns how many miss their target.
func WriteTable(out io.Writer, all []Figure) (missed int, err error) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err = fmt.Fprintln(table, "WORK\tFIGURE\tRANGE\tLIMIT\tRATIO\tTARGET\tRESULT")
	for _, f := range all {
		spread, limit, ratio, target, result := "-", "-", "-", f.Unit.Format(f.Target), "met"
		if len(f.Samples) > 1 {
			spread = fmt.Sprintf("%s to %s (%d)", f.Unit.Format(slices.Min(f.Samples)),
				f.Unit.Format(slices.Max(f.Samples)), len(f.Samples))
		}
		if len(f.Limit) > 0 {
			limit, ratio = f.Unit.Format(Median(f.Limit)), fmt.Sprintf("%.2fx", f.ratio())
		}
		if f.Relative {
			target = fmt.Sprintf("%.2fx", f.Target)
		}
		if !f.Met() {
			missed, result = missed+1, "MISSED"
		}
		_, lineErr := fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t<= %s\t%s\n", f.Work, f.Unit.Format(f.Value()), spread,
			limit, ratio, target, result)
		err = cmp.Or(err, lineErr)
	}
	return missed, cmp.Or(err, table.Flush())
}
