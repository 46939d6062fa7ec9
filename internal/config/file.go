package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/nodevouch/nodevouch/internal/userfile"
)

const (
	fileVersion = "1"
	// maxFileSize is room for about 30,000 hosts.
	maxFileSize = 2 * userfile.MiB
)

// readFile returns each key's values. It reads YAML nodes, not a struct, to
// keep line numbers and to take scalars as typed: a network may be named 010.
func readFile(path string) (map[string][]value, error) {
	root, err := parseFile(path)
	if err != nil {
		return nil, fmt.Errorf("config file %s: %w", path, err)
	}
	values := map[string][]value{}
	reader := keyReader{path: path}
	for pair := range slices.Chunk(root.Content, 2) {
		key, node := pair[0], pair[1]
		where := fmt.Sprintf("%s:%d", path, key.Line)
		if isSafeToQuote(key.Value, root) {
			where += fmt.Sprintf(": key %q", key.Value)
		}
		if _, seen := values[key.Value]; seen {
			return nil, fmt.Errorf("%s is given twice", where)
		}
		values[key.Value], err = reader.read(key.Value, node)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
	}
	return values, nil
}

var plainWord = regexp.MustCompile(`^[\w-]{1,30}$`)

// isSafeToQuote is true of a plain word in a file that resembles a config file. Any
// other file may have been given by mistake, and hold a token or a password.
func isSafeToQuote(key string, root *yaml.Node) bool {
	for pair := range slices.Chunk(root.Content, 2) {
		if pair[0].Value == "version" || similarSetting(pair[0].Value) != "" {
			return plainWord.MatchString(key)
		}
	}
	return false
}

// parseFile quotes nothing of the file in its errors, since it may hold a secret.
func parseFile(path string) (*yaml.Node, error) {
	data, err := userfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	// A no-break space can also make a valid file with another meaning.
	if err := userfile.CheckPasted(data); err != nil {
		return nil, err
	}
	root := &yaml.Node{}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(err, data)
		case doc.Content[0].Tag == "!!null":
		case root.Kind != 0:
			return nil, fmt.Errorf("line %d: a second YAML document would be ignored", doc.Line)
		case doc.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: want lines of the form key: value", doc.Content[0].Line)
		default:
			root = doc.Content[0]
		}
	}
}

var (
	// anchorName is the only text of the file that the YAML parser puts into an error.
	anchorName = regexp.MustCompile(`anchor '.*'`)
	tabIndent  = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)
)

// explainSyntax adds the usual causes to an error of the YAML parser.
func explainSyntax(err error, data []byte) error {
	if anchorName.MatchString(err.Error()) {
		return errors.New("a value starts with *, which YAML takes for an unknown alias; put that value in quotes")
	}
	if tab := tabIndent.FindIndex(data); tab != nil {
		line := 1 + bytes.Count(data[:tab[0]], []byte("\n"))
		return fmt.Errorf("%w; line %d is indented with a tab, and YAML wants spaces", err, line)
	}
	return err
}

// keyReader reads the keys of one file.
type keyReader struct {
	path string
	// size is that of all values so far, with their aliases written out.
	size int
}

func (r *keyReader) read(key string, node *yaml.Node) ([]value, error) {
	if key == "version" {
		if node.Value != fileVersion {
			return nil, fmt.Errorf("this nodevouch reads version %s only", fileVersion)
		}
		return nil, nil
	}
	at := slices.IndexFunc(settings, func(s setting) bool { return s.name == key })
	if at < 0 {
		return nil, unknownKey(key)
	}
	s, items := settings[at], []*yaml.Node{resolveAlias(node)}
	switch {
	case s.shape.isList() && items[0].Kind == yaml.SequenceNode:
		items = items[0].Content
	case s.shape.isList() && items[0].Tag == "!!null":
		return nil, nil
	}
	var values []value
	for _, item := range items {
		item = resolveAlias(item)
		// In a file with no aliases, each value is followed by at least one byte.
		r.size += len(item.Value) + 1
		switch {
		case r.size > maxFileSize:
			return nil, fmt.Errorf("its aliases make the file larger than the limit of %d MiB", maxFileSize/userfile.MiB)
		case item.Kind != yaml.ScalarNode && s.shape.isList():
			return nil, errors.New("want a list of plain values, each written as for the flag")
		case item.Kind != yaml.ScalarNode || item.Tag == "!!null":
			return nil, errors.New("want one plain value")
		}
		text := item.Value
		if s.isPath && text != "" && !filepath.IsAbs(text) && !strings.HasPrefix(text, "~/") {
			text = s.under(filepath.Dir(r.path), text)
		}
		values = append(values, value{text, fmt.Sprintf("%s:%d: key %q", r.path, item.Line, key)})
	}
	return values, nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// similarSetting returns the setting that key is but for case, hyphens or a plural, or "".
func similarSetting(key string) string {
	loose := func(s string) string { return strings.TrimRight(withoutHyphens.Replace(strings.ToLower(s)), "es") }
	key = loose(key)
	for _, s := range settings {
		if loose(s.name) == key {
			return s.name
		}
	}
	return ""
}

var withoutHyphens = strings.NewReplacer("-", "", "_", "")

func unknownKey(key string) error {
	if name := similarSetting(key); name != "" {
		return fmt.Errorf("no such key; did you mean %q?", name)
	}
	names := lo.Map(settings, func(s setting, _ int) string { return s.name })
	return fmt.Errorf("no such key; the keys are version, %s", strings.Join(names, ", "))
}
