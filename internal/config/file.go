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
	for pair := range slices.Chunk(root.Content, 2) {
		key, node := pair[0], pair[1]
		where := fmt.Sprintf("%s:%d: key %q", path, key.Line, key.Value)
		if _, seen := values[key.Value]; seen {
			return nil, fmt.Errorf("%s is given twice", where)
		}
		values[key.Value], err = readKey(key.Value, node, path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
	}
	return values, nil
}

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
			return nil, withLine(err, data)
		case doc.Content[0].Tag == "!!null":
		case root.Kind != 0:
			return nil, fmt.Errorf("line %d: a second YAML document would be ignored", doc.Line)
		case doc.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d is %s; want lines of the form key: value",
				doc.Content[0].Line, quoteLine(data, doc.Content[0].Line))
		default:
			root = doc.Content[0]
		}
	}
}

// withLine quotes the line that the parser's error is about, which it names only in words.
func withLine(err error, data []byte) error {
	number := 1
	// It gives no number for the first line.
	_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &number)
	return fmt.Errorf("%w; see at or after %s", err, quoteLine(data, number))
}

// password is a part of a libvirt URI.
var password = regexp.MustCompile(`://.*@`)

func quoteLine(data []byte, number int) string {
	var line []byte
	for line = range bytes.Lines(data) {
		number--
		if number <= 0 {
			break
		}
	}
	return fmt.Sprintf("%+.100q", password.ReplaceAll(bytes.TrimRight(line, "\r\n"), []byte("://...@")))
}

func readKey(key string, node *yaml.Node, path string) ([]value, error) {
	if key == "version" {
		if node.Value != fileVersion {
			return nil, fmt.Errorf("this nodevouch reads version %s, not %q", fileVersion, node.Value)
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
	size := 0
	for _, item := range items {
		item = resolveAlias(item)
		size += len(item.Value)
		switch {
		case size > maxFileSize:
			return nil, fmt.Errorf("its aliases make it larger than the limit of %d MiB", maxFileSize/userfile.MiB)
		case item.Kind != yaml.ScalarNode && s.shape.isList():
			return nil, errors.New("want a list of plain values, each written as for the flag")
		case item.Kind != yaml.ScalarNode || item.Tag == "!!null":
			return nil, errors.New("want one plain value")
		}
		text := item.Value
		if s.isPath && text != "" && !filepath.IsAbs(text) && !strings.HasPrefix(text, "~/") {
			text = filepath.Join(filepath.Dir(path), text)
		}
		values = append(values, value{text, fmt.Sprintf("%s:%d: key %q", path, item.Line, key)})
	}
	return values, nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func unknownKey(key string) error {
	loose := func(s string) string {
		return strings.TrimRight(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(s)), "es")
	}
	var names []string
	for _, s := range settings {
		if loose(s.name) == loose(key) {
			return fmt.Errorf("no such key; did you mean %q?", s.name)
		}
		names = append(names, s.name)
	}
	return fmt.Errorf("no such key; the keys are version, %s", strings.Join(names, ", "))
}
