package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Hosts has a row for each host, and then what was set aside.
func Hosts(s snapshot.Snapshot) string {
	rows := []row{newRow(nil, "DOMAIN", "STATE", "NETWORK", "MAC", "ADDRESSES", "NAME", "FROM")}
	notes := ""
	for _, h := range s.Hosts {
		networks := strings.Join(h.Networks, ",")
		macs := strings.Join(h.MACs, ",")
		addresses := strings.Join(h.Addresses, ",")
		rows = append(rows, newRow(nil, h.Domain, h.State, networks, macs, addresses, h.Name, h.NamesFrom[h.Name]))
		// A further name gets a row of its own, but a further form of a name does not.
		shown := map[string]bool{snapshot.ShortName(h.Name): true}
		for _, name := range h.Names {
			if short := snapshot.ShortName(name); !shown[short] {
				shown[short] = true
				rows = append(rows, newRow(nil, " ", " ", " ", " ", " ", name, h.NamesFrom[name]))
			}
		}
		for _, a := range h.SetAside {
			note := fmt.Sprintf("  %s: %q (%s): %s", cmp.Or(h.Domain, macs, addresses), a.Value, a.From, a.Why)
			notes += snapshot.Printable(note) + "\n"
		}
	}
	return table(rows) + unlessEmpty("\nSet aside:\n%s", notes)
}

// CSRs has a row for each CSR.
func CSRs(s snapshot.Snapshot) string {
	if len(s.CSRs) == 0 {
		return "No kubelet CSR was judged.\n"
	}
	rows := []row{newRow(nil, "CSR", "NODE", "KIND", "VERDICT", "REASON")}
	for _, c := range s.CSRs {
		rows = append(rows, newRow(nil, c.Name, c.Node, c.Kind, c.Verdict, c.Reason))
	}
	return table(rows)
}

type row []cell

type cell struct {
	text string
	// paint may be nil.
	paint func(string) string
}

func newRow(paint func(string) string, texts ...string) row {
	var r row
	for _, text := range texts {
		r = append(r, cell{cmp.Or(snapshot.Printable(text), "-"), paint})
	}
	return r
}

// table shortens the widest of the elastic columns until the rows fit Width.
// With no such column, every cell stays whole.
func table(rows []row, elastic ...int) string {
	const gap, narrowest = 2, 7
	widths := make([]int, len(rows[0]))
	total := -gap
	for i := range widths {
		for _, r := range rows {
			widths[i] = max(widths[i], columns(r[i].text))
		}
		total += widths[i] + gap
	}
	for ; total > Width && len(elastic) > 0; total-- {
		widest := slices.MaxFunc(elastic, func(a, b int) int { return widths[a] - widths[b] })
		widths[widest] = max(widths[widest]-1, narrowest)
	}
	var out strings.Builder
	for _, r := range rows {
		line := ""
		for i, c := range r {
			text := shorten(c.text, widths[i])
			if c.paint != nil {
				text = c.paint(text)
			}
			line += text + strings.Repeat(" ", widths[i]+gap-columns(text))
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return out.String()
}
