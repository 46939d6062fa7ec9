package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	fileVersion = "1"
	maxFileSize = 64 << 20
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
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(data) > maxFileSize {
		return nil, errors.New("it is larger than 64 MiB")
	}

	root := &yaml.Node{}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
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
	for _, item := range items {
		item = resolveAlias(item)
		switch {
		case item.Kind != yaml.ScalarNode && s.shape.isList():
			return nil, errors.New("want a list of plain values, each written as for the flag")
		case item.Kind != yaml.ScalarNode || item.Tag == "!!null":
			return nil, errors.New("want one plain value")
		}
		text := item.Value
		if s.isPath && text != "" && !filepath.IsAbs(expandHome(text)) {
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
