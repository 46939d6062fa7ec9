package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// WriteHosts prints a row for each host, and then what was set aside.
func (s Snapshot) WriteHosts(w io.Writer) error {
	rows := [][]string{{"DOMAIN", "STATE", "NETWORK", "MAC", "ADDRESSES", "NAME", "FROM"}}
	var notes []string
	for _, h := range s.Hosts {
		rows = append(rows, []string{h.Domain, h.State, strings.Join(h.Networks, ","), strings.Join(h.MACs, ","),
			strings.Join(h.Addresses, ","), h.Name, h.NamesFrom[h.Name]})
		// A further name gets a row of its own, but a further form of a name does not.
		shown := map[string]bool{inventory.ShortName(h.Name): true}
		for _, name := range h.Names {
			if short := inventory.ShortName(name); !shown[short] {
				shown[short], rows = true, append(rows, []string{" ", " ", " ", " ", " ", name, h.NamesFrom[name]})
			}
		}
		for _, aside := range h.SetAside {
			notes = append(notes, Printable(fmt.Sprintf("  %s: %q (%s): %s",
				cmp.Or(h.Domain, strings.Join(h.MACs, ","), strings.Join(h.Addresses, ",")), aside.Value, aside.From, aside.Why)))
		}
	}
	if err := writeTable(w, rows); err != nil || len(notes) == 0 {
		return err
	}
	_, err := fmt.Fprintf(w, "\nSet aside:\n%s\n", strings.Join(notes, "\n"))
	return err
}

// WriteCSRs prints a row for each CSR.
func (s Snapshot) WriteCSRs(w io.Writer) error {
	if len(s.CSRs) == 0 {
		_, err := fmt.Fprintln(w, "No kubelet CSR was judged.")
		return err
	}
	rows := [][]string{{"CSR", "NODE", "KIND", "VERDICT", "REASON"}}
	for _, c := range s.CSRs {
		rows = append(rows, []string{c.Name, c.Node, c.Kind, c.Verdict, c.Reason})
	}
	return writeTable(w, rows)
}

func writeTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(Printable(cell), "-")
		}
		if _, err := fmt.Fprintln(table, strings.Join(row, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}
