package dhcp

import (
	"encoding/json"
	"errors"
)

// scalar is the text of a JSON string, number or boolean, for keys whose type differs between releases.
type scalar string

var errNotScalar = errors.New("want a string, a number, true or false")

func (s *scalar) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '{', '[':
		return errNotScalar
	case '"', 'n':
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

// describeJSONError says why valid JSON does not fit a struct, without quoting its value.
func describeJSONError(err error) string {
	if errors.Is(err, errNotScalar) {
		return errNotScalar.Error()
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrongType.Field != "" {
		return "want another kind of value for " + wrongType.Field
	}
	return "want {, the start of an object"
}
