package screen

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Hosts has a row for each host, and then what was set aside.
func Hosts(s snapshot.Snapshot) string {
	rows := [][]string{{"DOMAIN", "STATE", "NETWORK", "MAC", "ADDRESSES", "NAME", "FROM"}}
	var notes []string
	for _, h := range s.Hosts {
		rows = append(rows, []string{h.Domain, h.State, strings.Join(h.Networks, ","), strings.Join(h.MACs, ","),
			strings.Join(h.Addresses, ","), h.Name, h.NamesFrom[h.Name]})
		// A further name gets a row of its own, but a further form of a name does not.
		shown := map[string]bool{snapshot.ShortName(h.Name): true}
		for _, name := range h.Names {
			if short := snapshot.ShortName(name); !shown[short] {
				shown[short], rows = true, append(rows, []string{" ", " ", " ", " ", " ", name, h.NamesFrom[name]})
			}
		}
		for _, aside := range h.SetAside {
			notes = append(notes, snapshot.Printable(fmt.Sprintf("  %s: %q (%s): %s",
				cmp.Or(h.Domain, strings.Join(h.MACs, ","), strings.Join(h.Addresses, ",")), aside.Value, aside.From, aside.Why)))
		}
	}
	if len(notes) == 0 {
		return plainTable(rows)
	}
	return plainTable(rows) + "\nSet aside:\n" + strings.Join(notes, "\n") + "\n"
}

// CSRs has a row for each CSR.
func CSRs(s snapshot.Snapshot) string {
	if len(s.CSRs) == 0 {
		return "No kubelet CSR was judged.\n"
	}
	rows := [][]string{{"CSR", "NODE", "KIND", "VERDICT", "REASON"}}
	for _, c := range s.CSRs {
		rows = append(rows, []string{c.Name, c.Node, c.Kind, c.Verdict, c.Reason})
	}
	return plainTable(rows)
}

func plainTable(rows [][]string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(snapshot.Printable(cell), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	return out.String()
}
