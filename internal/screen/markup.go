package screen

import (
	"strings"

	"golang.org/x/net/html"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// A page is built as a tree, which escapes all text when it is written. A template
// would keep the linker from dropping unused methods, and cost every daemon 7 MiB.

type markup = *html.Node

// tag takes a name, and classes after dots. It skips children that are nil.
func tag(name string, children ...markup) markup {
	name, classes, _ := strings.Cut(name, ".")
	n := &html.Node{Type: html.ElementNode, Data: name}
	if classes != "" {
		with(n, "class", strings.ReplaceAll(classes, ".", " "))
	}
	return add(n, children...)
}

func add(parent markup, children ...markup) markup {
	for _, child := range children {
		if child != nil {
			parent.AppendChild(child)
		}
	}
	return parent
}

// with sets attributes, each given as a key and then its value.
func with(n markup, pairs ...string) markup {
	for i := 0; i < len(pairs); i += 2 {
		n.Attr = append(n.Attr, html.Attribute{Key: pairs[i], Val: snapshot.Printable(pairs[i+1])})
	}
	return n
}

func words(text string) markup {
	return &html.Node{Type: html.TextNode, Data: snapshot.Printable(text)}
}

// saying is an element with a text, or nil if that is empty.
func saying(name, text string) markup {
	if text == "" {
		return nil
	}
	return tag(name, words(text))
}

// define adds a term to a list, unless its first part is nil.
func define(list markup, term string, parts ...markup) markup {
	if parts[0] == nil {
		return list
	}
	return add(list, saying("dt", term), tag("dd", parts...))
}
