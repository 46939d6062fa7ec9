package snapshot

// WrongLink is a Node's link to another host's Machine, and its repair.
type WrongLink struct {
	Why string `json:"why"`
	Fix string `json:"fix"`
	// Command is the last step of the fix.
	Command string `json:"command"`
}

// WrongLinks has a line for each Node with one.
func (s Snapshot) WrongLinks() []string {
	var lines []string
	for _, n := range s.Nodes {
		if n.WrongLink != nil {
			lines = append(lines, n.WrongLink.Why+"; "+n.WrongLink.Fix)
		}
	}
	return lines
}
