package cluster

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"
)

// A value costs the parsers hundreds of bytes however short it is, and an alias costs all that
// it stands for. So the size of the file is no bound on their work, and these are.
const (
	// maxValues is about twice what a thousand clusters need.
	maxValues = 100_000
	maxDepth  = 100
)

var errTooManyValues = fmt.Errorf("it has more than the limit of %d values", maxValues)

// checkComplexity refuses a kubeconfig that client-go would take too much memory or time to parse.
func checkComplexity(data []byte) error {
	if countSeparators(data) > maxValues {
		return errTooManyValues
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		// client-go's parser may take what this one does not. That is safe only with no anchor to expand.
		if bytes.ContainsRune(data, '&') && bytes.ContainsRune(data, '*') {
			return brokenYAML{err}
		}
		return nil
	}
	// A key counts here as well as its value.
	left := yamlBudget{nodes: 2 * maxValues, bytes: maxKubeconfig}
	return left.spend(&document, 0)
}

// brokenYAML is a parser's error, which must not be shown: it can quote a credential.
type brokenYAML struct{ error }

// countSeparators counts the characters of which each YAML value needs one.
func countSeparators(data []byte) (count int) {
	for i, char := range data {
		switch char {
		case ',', ':', '[', '{', '?':
			count++
		case '-':
			isInWord := i+1 < len(data) && data[i+1] > ' ' && data[i+1] <= '~'
			if !isInWord {
				count++
			}
		}
	}
	return count
}

// yamlBudget is what a document may still grow to as its aliases are expanded.
type yamlBudget struct{ nodes, bytes int }

func (b *yamlBudget) spend(node *yaml.Node, depth int) error {
	if node.Alias != nil {
		node = node.Alias
	}
	b.nodes--
	b.bytes -= len(node.Value)
	switch {
	case depth > maxDepth:
		return fmt.Errorf("it nests deeper than the limit of %d levels", maxDepth)
	case b.nodes < 0:
		return fmt.Errorf("with its YAML aliases expanded, %w", errTooManyValues)
	case b.bytes < 0:
		return fmt.Errorf("with its YAML aliases expanded, it is larger than the limit of %d MiB", maxKubeconfig>>20)
	}
	for _, child := range node.Content {
		if err := b.spend(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// These find all that may be told of client-go's errors, which can quote a credential.
var (
	lineInError   = regexp.MustCompile(`yaml: (line \d+):`)
	fieldInError  = regexp.MustCompile(`cannot unmarshal .* into Go struct field \S*\.([\w-]+) of type (\S+)$`)
	repeatInError = regexp.MustCompile(`duplicate name ("[^"]{0,253}") in list`)
)

// halfWritten describes a kubeconfig that a parser has refused, and that may be whole in a moment.
func halfWritten(name string, err error) error {
	hint := "it must have apiVersion: v1 and kind: Config"
	if line := lineInError.FindStringSubmatch(err.Error()); line != nil {
		hint = "the YAML breaks at " + line[1]
	}
	return problem(HalfKubeconfig, "%s is half written, or is not a kubeconfig; %s", name, hint)
}

// findBadValue returns the value for which client-go refuses a kubeconfig that is good YAML, or nil.
func findBadValue(path string, data []byte) error {
	var document yaml.Node
	isYAML := yaml.Unmarshal(data, &document) == nil
	_, err := clientcmd.Load(data)
	if !isYAML || err == nil {
		return nil
	}
	bad := func(found, fix string) error {
		return PermanentError{withFix(problem(BadKubeconfig, "in the kubeconfig %s, %s", path, found), fix)}
	}
	if repeat := repeatInError.FindStringSubmatch(err.Error()); repeat != nil {
		return bad("two entries of one list have the name "+repeat[1], "remove or rename one of them")
	}
	// A file that is still being written can end in the middle of any value.
	if !bytes.HasSuffix(data, []byte("\n")) && !bytes.HasSuffix(data, []byte("}")) {
		return nil
	}
	if key := findBadBase64(&document); key != nil && errors.As(err, new(base64.CorruptInputError)) {
		return bad(fmt.Sprintf("%s on line %d is not base64", key.Value, key.Line),
			fmt.Sprintf("give it the output of `base64 -w0 FILE`, or give a file's path under the key %s",
				strings.TrimSuffix(key.Value, "-data")))
	}
	if field := fieldInError.FindStringSubmatch(err.Error()); field != nil {
		return bad(fmt.Sprintf("the value of %s is not %s", field[1], describeType(field[2])), "correct that value")
	}
	return nil
}

// findBadBase64 returns the first key whose value should be base64 and is not, or nil.
func findBadBase64(node *yaml.Node) *yaml.Node {
	for i, child := range node.Content {
		if key := findBadBase64(child); key != nil {
			return key
		}
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			continue
		}
		switch child.Value {
		case "certificate-authority-data", "client-certificate-data", "client-key-data":
			if _, err := base64.StdEncoding.DecodeString(node.Content[i+1].Value); err != nil {
				return child
			}
		}
	}
	return nil
}

func describeType(goType string) string {
	switch {
	case goType == "bool":
		return "true or false, with no quotes"
	case goType == "string":
		return "text; a number needs quotes"
	case goType == "[]uint8":
		return "base64"
	case strings.HasPrefix(goType, "[]"):
		return "a list"
	}
	return "a mapping of keys to values"
}
