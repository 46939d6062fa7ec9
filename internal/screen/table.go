package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Hosts has a row for each host, and then the names and addresses that were rejected.
func Hosts(s snapshot.Snapshot) string {
	rows := [][]string{row("DOMAIN", "STATE", "NETWORK", "MAC", "ADDRESSES", "NAME", "FROM")}
	notes, answered := "", ""
	for _, h := range s.Hosts {
		networks := strings.Join(h.Networks, ",")
		macs := strings.Join(h.MACs, ",")
		addresses := strings.Join(h.Addresses, ",")
		rows = append(rows, row(h.Domain, h.State, networks, macs, addresses, h.Name, h.NamesFrom[h.Name]))
		// A further name gets a row of its own, but a further form of a name does not.
		for _, name := range lo.Drop(lo.UniqBy(h.Names, snapshot.ShortName), 1) {
			rows = append(rows, row(" ", " ", " ", " ", " ", name, h.NamesFrom[name]))
		}
		for _, addr := range h.Addresses {
			if from := h.AddressesFrom[addr]; from == "wire" {
				answered += snapshot.Printable(fmt.Sprintf("  %s: %s (%s)", h.Domain, addr, from)) + "\n"
			}
		}
		for _, a := range h.Rejected {
			note := fmt.Sprintf("  %s: %q (%s): %s", cmp.Or(h.Domain, macs, addresses), a.Value, a.From, a.Why)
			notes += snapshot.Printable(note) + "\n"
		}
	}
	return table(rows) + unlessEmpty("\nStatic addresses that the guest itself answers for:\n%s", answered) +
		unlessEmpty("\nIgnored:\n%s", notes)
}

// CSRs has a row for each CSR.
func CSRs(s snapshot.Snapshot) string {
	if len(s.CSRs) == 0 {
		return "No kubelet CSR was judged.\n"
	}
	rows := [][]string{row("CSR", "NODE", "KIND", "VERDICT", "REASON")}
	for _, c := range s.CSRs {
		rows = append(rows, row(c.Name, c.Node, c.Kind, c.Verdict, c.Reason))
	}
	return table(rows)
}

// row makes each text printable, and marks an empty one.
func row(texts ...string) []string {
	return lo.Map(texts, func(text string, _ int) string { return cmp.Or(snapshot.Printable(text), "-") })
}

// table shortens the widest of the elastic columns until the rows fit Width.
// With no such column, every cell stays whole.
func table(rows [][]string, elastic ...int) string {
	const gap, narrowest = 2, 7
	widths := make([]int, len(rows[0]))
	total := -gap
	for i := range widths {
		for _, r := range rows {
			widths[i] = max(widths[i], ansi.StringWidth(r[i]))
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
		for i, cell := range r {
			text := shorten(cell, widths[i])
			line += text + strings.Repeat(" ", widths[i]+gap-ansi.StringWidth(text))
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return out.String()
}
