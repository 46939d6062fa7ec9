package dhcp

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	keaHeader4 = "address,hwaddr,client_id,valid_lifetime,expire,subnet_id," +
		"fqdn_fwd,fqdn_rev,hostname,state,user_context"
	keaHeader6 = "address,duid,valid_lifetime,expire,subnet_id,pref_lifetime,lease_type,iaid,prefix_len," +
		"fqdn_fwd,fqdn_rev,hostname,hwaddr,state,user_context,hwtype,hwaddr_source"
)

func keaRow4(host, name string) string {
	return "192.0.2." + host + "," + mac1 + ",,60,99,1,0,0," + name + ",0,"
}

func keaWant4(host, name string) string {
	return "lease 192.0.2." + host + " " + mac1 + " name=" + name + " 99"
}

func TestKeaLeases(t *testing.T) {
	row6 := func(host, kind, source string) string {
		return "2001:db8::" + host + "," + duid1 + ",60,99,1,60," + kind + ",1,128,0,0,," + mac1 + ",0,,1," + source
	}
	a := keaRow4("1", "a")
	state := func(n string) string { return strings.TrimSuffix(a, "0,") + n + "," }
	wantA := []string{keaWant4("1", "a")}
	runCases(t, readLeases, keaLeases, []readCase{
		{name: "only a header", text: lines(keaHeader4)},
		{
			name: "bare quotes and escapes",
			text: lines(keaHeader4, keaRow4("1", "a&#x2cb&#x26#x2c&#xg")+`{ "a": "b" }`),
			want: []string{keaWant4("1", "a,b&#x2c&#xg")},
		},
		{
			name: "infinite", text: lines(keaHeader4, "192.0.2.1,,01:"+mac1+",4294967295,6093165158,1,0,0,,0,"),
			want: []string{"lease 192.0.2.1 id=" + duid1 + " never"},
		},
		{name: "deleted", text: lines(keaHeader4, a, strings.Replace(a, ",60,", ",0,", 1))},
		{name: "declined", text: lines(keaHeader4, a, state("1"))},
		{name: "reclaimed", text: lines(keaHeader4, a, state("2"))},
		{name: "released", text: lines(keaHeader4, a, state("3"))},
		{name: "registered", text: lines(keaHeader4, a, state("4"))},
		{name: "leased again", text: lines(keaHeader4, a, state("3"), a), want: wantA},
		{name: "unfinished last row", text: lines(keaHeader4, a) + keaRow4("1", "b"), want: wantA},
		{
			name: "bad first line", text: lines("junk", keaHeader4, a), want: wantA,
			warnings: []string{"f:1: text before"},
		},
		{
			name: "a name cannot forge",
			text: lines(keaHeader4, a, keaRow4("2", "x\n"+strings.ReplaceAll(keaRow4("3", "c"), ",", "&#x2c"))),
			want: wantA, warnings: []string{"f:3: want 11 columns", "f:4: want 11 columns"},
		},
		{
			name: "IPv6",
			text: lines(keaHeader6, row6("1", "0", "2"), row6("2", "0", "1"), row6("3", "1", ""), row6("4", "2", "1")),
			want: []string{
				"lease 2001:db8::1 id=" + duid1 + " 99", "lease 2001:db8::2 " + mac1 + " id=" + duid1 + " 99",
				"lease 2001:db8::3 id=" + duid1 + " 99 temporary",
			},
		},
		{
			name: "rotated, each with its own header", text: lines(keaHeader4+",pool_id", keaRow4("3", "plain")+",0"),
			others: files{
				"f.2": lines(keaHeader4, keaRow4("1", "two"), keaRow4("2", "two")),
				"f.1": lines(keaHeader4, keaRow4("2", "one"), keaRow4("3", "one")),
			},
			want: []string{keaWant4("1", "two"), keaWant4("2", "one"), keaWant4("3", "plain")},
		},
		{
			name: "completed", text: lines(keaHeader4),
			others: files{"f.completed": lines(keaHeader4, a), "f.2": lines(keaHeader4, keaRow4("2", "b")),
				"f.1": lines(keaHeader4, keaRow4("3", "c"))}, want: wantA,
		},
		{name: "plain file still empty", others: files{"f.1": lines(keaHeader4, a)}, want: wantA},
	})
}

func TestKeaWithoutPlainFile(t *testing.T) {
	got, err := readLeases(newMemFS(files{"f.1": lines(keaHeader4, keaRow4("1", "a"))}), "f")
	wantRecords(t, got, err, keaWant4("1", "a"))
	if want := []string{"f", "f.completed", "f.2", "f.1"}; !slices.Equal(got.Paths, want) {
		t.Errorf("paths = %q, want %q", got.Paths, want)
	}
	_, err = readLeases(newMemFS(files{"f.1": sample(t, "dnsmasq/dnsmasq.leases")}), "f")
	wantError(t, err, "does not exist")
}

// changingFS calls change before each Open.
type changingFS struct {
	memFS
	change func(name string)
}

func (c changingFS) Open(name string) (fs.File, error) {
	c.change(name)
	return c.memFS.Open(name)
}

func TestKeaCleanupDuringRead(t *testing.T) {
	m := newMemFS(files{"f": lines(keaHeader4), "f.1": lines(keaHeader4, keaRow4("1", "a"))})
	got, err := readLeases(changingFS{m, func(name string) {
		if name == "f.1" {
			m.files["f.2"] = m.files["f.1"]
			delete(m.files, "f.1")
		}
	}}, "f")
	wantRecords(t, got, err, keaWant4("1", "a"))

	reads := 0
	got, err = readLeases(changingFS{m, func(name string) {
		if name == "f" {
			reads++
			m.files["f.1"] = &fstest.MapFile{Data: []byte(keaHeader4 + strings.Repeat("\n", reads))}
		}
	}}, "f")
	wantRecords(t, got, err, keaWant4("1", "a"))
	if !got.Truncated || reads != maxKeaReads {
		t.Errorf("endless rotation: truncated %t after %d reads", got.Truncated, reads)
	}
}

func TestKeaConfig(t *testing.T) {
	subnet := func(entries ...string) string {
		return `{"Dhcp4": {"subnet4": [{"reservations": [` + strings.Join(entries, ",\n") + `]}]}}`
	}
	const entry = `{"hw-address": "` + mac1 + `"}`
	one := []string{"host " + mac1}
	runCases(t, readReservations, keaConfig, []readCase{
		{
			name: "no reservations", text: `{"Logging": {}, "Dhcp6": {"ddns-qualifying-suffix": "lab.example."}}`,
			domain: "lab.example",
		},
		{
			name: "domain option", text: `{"Dhcp4": {"option-data": [{"data": "lab", "name": "domain-name"}]}}`,
			domain: "lab",
		},
		{
			name: "IPv6",
			text: `{"Dhcp6": {"shared-networks": [{"subnet6": [{"reservations": [
				{"duid": "` + duid1 + `", "hostname": "a.",
				"ip-addresses": ["2001:db8::1", "2001:db8::2",], "prefixes": ["2001:db8:1::/56"],},]}]}]}}`,
			want: []string{"host id=" + duid1 + " name=a. 2001:db8::1 2001:db8::2"},
		},
		{
			name: "identifiers",
			text: subnet(`{"client-id": "01:`+mac1+`"}`, `{"client-id": "'ab'"}`, `{"hw-address": "0x525400AA0001"}`,
				`{"flex-id": "1 2"}`, `{"circuit-id": "'a'"}`),
			want: []string{
				"host id=" + duid1, "host id=ff:ff:61:62", "host " + mac1,
				"host id=ff:ff:66:6c:65:78:2d:69:64:3d:01:02", "host id=ff:ff:63:69:72:63:75:69:74:2d:69:64:3d:61",
			},
		},
		{
			name: "global, enabled later",
			text: `{"Dhcp4": {"reservations": [` + entry + `], "subnet4": [{"reservations-global": true}]}}`, want: one,
		},
		{
			name: "global, old switch",
			text: `{"Dhcp4": {"reservations": [` + entry + `], "reservation-mode": "global"}}`, want: one,
		},
		{
			name: "global, not enabled", text: `{"Dhcp4": {"reservations": [` + entry + `]}}`,
			warnings: []string{"f:1: Kea does not use"},
		},
		{
			name:     "subnet, disabled",
			text:     `{"Dhcp4": {"subnet4": [{"reservations": [` + entry + `]}], "reservations-in-subnet": false}}`,
			warnings: []string{"f:1: Kea does not use"},
		},
		{
			name: "in user-context",
			text: `{"Dhcp4": {"subnet4": [{"user-context": {"reservations": [` + entry + `]}}]}}`,
		},
		{name: "dropped", text: subnet(`{"hw-address": "` + mac1 + `", "client-classes": ["DROP"]}`)},
		{
			name: "database", text: `{"Dhcp4": {"hosts-database": {"type": "mysql"}}}`,
			warnings: []string{"f:1: reservations in a database"},
		},
		{
			name: "bad entries",
			text: subnet(`{"hostname": "a"}`, `{"hw-address": "1:2"}`, `{"duid": "01", "ip-address": "x"}`,
				`{"duid": []}`, entry), want: one,
			warnings: []string{
				"f:1: a reservation needs", "f:2: hw-address is not", "f:3: not an IP address", "f:4: want a string",
			},
		},
		{
			name:   "includes",
			text:   `{"Dhcp4": {"subnet4": [<?include "d/s"?>, <?include "d/s" ?>]}} // <?include "no"?>`,
			others: files{"d/s": `{"reservations": <?include "r"?>}`, "d/r": "[" + entry + "]"},
			want:   append(one, one...),
		},
		{name: "spare commas", text: subnet("", entry, "", `{,"hw-address": "`+mac1+`",,}`, ""), want: append(one, one...)},
		{name: "a missing comma", text: subnet(entry + entry), want: append(one, one...)},
		{
			name: "numbers that only Kea takes",
			text: `{"Dhcp4": {"t1-percent": .5, "user-context": {"a": [+1, 1., -01, 00.5]},
				"option-data": [{"code": 015, "data": "lab"}]}}`,
			domain: "lab",
		},
		{
			name: "a list that is given twice",
			text: `{"Dhcp4": {"subnet4": [{"reservations": [` + entry + `], "reservations": []}], "subnet4": []}}`,
			want: one,
		},
		{
			name: "no list", text: `{"Dhcp4": {"subnet4": [{"reservations": 7, "reservations": [` + entry + `]}]}}`,
			want: one, warnings: []string{"f:1: want {"},
		},
		{name: "all in an include", text: `<?include "a"?>`, others: files{"a": subnet(entry)}, want: one},
		{
			name: "a bad entry in an include", text: subnet(entry, `<?include "a"?>`, `{"hostname": 7}`),
			others: files{"a": "// One more\n\n{}"}, want: one,
			warnings: []string{"a:3: a reservation needs", "f:3: want another kind of value for hostname"},
		},
	})

	// Kea refuses these too.
	for text, want := range map[string]string{
		subnet(entry, `{"duid": "01, "hostname": "a"}`):          "f:2: a string, a comment or an include is never closed",
		subnet(entry, `{"duid": "01"`+entry):                     "f:2: not valid JSON",
		subnet(entry, `{"duid" "01"}`, entry):                    "f:2: not valid JSON",
		subnet(entry, `{"duid": 01x}`):                           "f:2: not valid JSON",
		subnet(entry) + "/* ":                                    "f:1: a string, a comment or an include is never closed",
		strings.TrimSuffix(subnet(entry, entry), "}]}]}}"):       "f:2: not valid JSON: the file ends before a bracket",
		lines(`{"Dhcp4": {`, `"valid-lifetime" 60,`, `"a": 1}}`): "f:2: not valid JSON",
	} {
		_, err := readReservations(newMemFS(files{"f": text}), "f")
		wantError(t, err, want)
	}
}
