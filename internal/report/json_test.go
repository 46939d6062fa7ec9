package report

import (
	"os"
	"strings"
	"testing"
	"unicode/utf16"
)

// The first release wrote the file, with the code behind `run --once -o json`.
func TestTheFirstReleasesSnapshotOpens(t *testing.T) {
	file, err := os.Open("testdata/snapshot-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	s, err := ReadSnapshot(file)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for _, name := range []string{s.Hosts[0].Domain, s.CSRs[1].Name} {
		if err := s.WriteExplanation(&out, name, Style{}); err != nil {
			t.Fatal(err)
		}
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{s.Hosts[0].UUID, s.Hosts[0].Addresses[0], "(from its reservation)", s.CSRs[0].Message, s.CSRs[1].Message} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, &out)
		}
	}
}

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
		`{"version":2,"hosts":7}`:   "its format is version 2, and this nodevouch reads version 1",
		`{"version":1,"event":"x"}`: "it is not the output of `nodevouch status -o json`: it has no key \"hosts\"",
		"NAME  DOMAIN":              "it is not the output of `nodevouch status -o json`: invalid character 'N' looking for beginning of value",
	} {
		s, err := ReadSnapshot(strings.NewReader(text))
		if err != nil && err.Error() != want || err == nil && s.Hosts[0].Name != want {
			t.Errorf("%q: got %+v, %v, want %s", text, s.Hosts, err, want)
		}
	}
}

func TestALiveFrameNeverScrolls(t *testing.T) {
	frame := "a\n" + strings.Repeat("b", 15) + "\nc\nd\n"
	for height, want := range map[int]string{0: "a b+ c d", 6: "a b+ c d", 5: "a b+ (2 more lines)", 4: "a (3 more lines)"} {
		got := strings.NewReplacer("\x1b[H", "", "\x1b[K", "", "\x1b[J", "", strings.Repeat("b", 15), "b+").Replace(redraw(frame, 10, height, false))
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("in %d rows: got %q, want %q", height, got, want)
		}
	}
}
