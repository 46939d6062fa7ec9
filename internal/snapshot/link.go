package snapshot

import "github.com/nodevouch/nodevouch/metal3"

// WrongLink is a Node's link to another host's Machine, and its repair.
type WrongLink struct {
	Why string `json:"why"`
	Fix string `json:"fix"`
	// Command is the whole repair.
	Command string `json:"command"`
}

// WrongLinks has a problem for each Node with one.
func (s Snapshot) WrongLinks() []Problem {
	var problems []Problem
	for _, n := range s.Nodes {
		if n.WrongLink != nil {
			problems = append(problems, Problem{Kind: metal3.WrongLink, Found: n.WrongLink.Why, Fix: n.WrongLink.Fix})
		}
	}
	return problems
}
