package snapshot

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestReadSnapshot(t *testing.T) {
	const a, b = `{"version":1,"hosts":[{"name":"a"}]}`, `{"hosts":[{"name":"b"}],"newKey":1}`
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(a + "\r\n")) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for text, want := range map[string]string{
		a: "a", "\ufeff" + a: "a", wide: "a", a + "\n" + b: "b", a + b[:9]: "a",
		"":                          "it is empty",
		a[:9]:                       "it is cut off",
		`{"hosts":7,"version":3}`:   "its format is version 3, and this nodevouch reads version 1",
		`{"version":2,"hosts":7}`:   "its format is version 2, and this nodevouch reads version 1",
		`{"version":1,"event":"x"}`: "it is not the output of `nodevouch status -o json`: it has no key \"hosts\"",
		"NAME  DOMAIN": "it is not the output of `nodevouch status -o json`: " +
			"invalid character 'N' looking for beginning of value",
	} {
		s, err := Read(strings.NewReader(text))
		if err != nil && err.Error() != want || err == nil && s.Hosts[0].Name != want {
			t.Errorf("%q: got %+v, %v, want %s", text, s.Hosts, err, want)
		}
	}
}

func TestAStoredCSRHasWhatWasFound(t *testing.T) {
	for csr, want := range map[string]string{
		`{"message":"it is off; start it","fix":"start it"}`:                   "it is off",
		`{"message":"it is off; start it","fix":"start it","found":"as such"}`: "as such",
	} {
		s, err := Read(strings.NewReader(`{"hosts":[],"csrs":[` + csr + `]}`))
		if err != nil || s.CSRs[0].Found != want {
			t.Errorf("%s: got %+v, %v", csr, s.CSRs, err)
		}
	}
}

func TestReadRefusesWhatIsPastItsLimits(t *testing.T) {
	list := func(entry string, count int) string { return "[" + strings.Repeat(entry+",", count-1) + entry + "]" }
	for want, text := range map[string]string{
		"larger than the limit of 64 MiB": strings.Repeat(" ", maxBytes+1),
		"100000 entries in a list":        `{"hosts":` + list("{}", maxListLength+1) + "}",
		"1000000 in all":                  `{"hosts":` + list(`{"setAside":`+list("0", 1000)+"}", 1000) + "}",
		"100 levels":                      strings.Repeat("[", 1000),
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	name := `\"}\\` + strings.Repeat("[,", maxListLength)
	if s, err := Read(strings.NewReader(`{"hosts":[{"name":"` + name + `"}]}`)); err != nil || len(s.Hosts) != 1 {
		t.Errorf("brackets in a string count: %v", err)
	}
}

// BenchmarkRead shows by its bytes per operation that memory keeps in step with the input.
func BenchmarkRead(b *testing.B) {
	l := fixture.New()
	l.VM("lab_worker_0", fixture.Home).Reserve("worker-0", "192.0.2.10").Lease("", "192.0.2.10")
	s := new(Timeline).Add(Build(Input{Inventory: l.Join()}))
	texts := map[string]string{"empty entries": `{"hosts":[` + strings.Repeat("{},", 5<<20) + "{}]}"}
	for _, hosts := range []int{1500, 15_000} {
		var text strings.Builder
		_ = WriteJSON(&text, Snapshot{Hosts: slices.Repeat(s.Hosts, hosts)})
		texts[Count(hosts, "host")] = text.String()
	}
	for name, text := range texts {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = Read(strings.NewReader(text))
			}
			b.ReportMetric(float64(len(text)), "input-B")
		})
	}
}
