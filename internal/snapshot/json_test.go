package snapshot

import (
	"strings"
	"testing"
	"unicode/utf16"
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
