package dhcp

import "testing"

func TestLibvirtStatus(t *testing.T) {
	const entry = `{"ip-address": "192.0.2.1", "mac-address": "` + mac1 + `"`
	const want = "lease 192.0.2.1 " + mac1
	runCases(t, readLeases, libvirtStatus, []readCase{
		{name: "all released", text: "[\n\n]\n"},
		{name: "no expiry", text: "[" + entry + `, "later": {"a": [1]}}]`, want: []string{want + " never"}},
		{
			name: "IPv6",
			text: `[{"iaid": "T1", "ip-address": "2001:db8::1", "mac-address": "` + mac2 + `", "client-id": "` +
				duid1 + `", "expiry-time": 0}]`,
			want: []string{"lease 2001:db8::1 " + mac2 + " id=" + duid1 + " never temporary"},
		},
		{
			name: "a name cannot forge",
			text: "[" + entry + `, "hostname": "\"},{\"ip-address\":\"192.0.2.9\u0022#/*", "expiry-time": 7}]`,
			want: []string{want + ` name="},{"ip-address":"192.0.2.9"#/* 7`},
		},
		{
			name: "bad entries",
			text: lines(`[{"ip-address": "\n", "mac-address": ""},`, entry+`, "expiry-time": "soon"},`,
				entry+`, "expiry-time": []},`, "7,", entry+"}]"),
			want:     []string{want + " never"},
			warnings: []string{"f:1: bad ip-address", "f:2: bad expiry-time", "f:3: want a string", "f:4: want {"},
		},
		{
			name: "cut before the expiry", text: "[" + entry + "},\n" + entry, want: []string{want + " never"},
			truncated: true, warnings: []string{"f:2: the file ends"},
		},
	})
	// A guest's text must open no file.
	_, err := readLeases(newMemFS(files{"f": "[" + entry + `}, <?include "a"?>]`, "a": entry + "}"}), "f")
	wantError(t, err, "f:1: not valid JSON")
}
