package snapshot

import "time"

// Node is a Kubernetes Node.
type Node struct {
	Name      string    `json:"name"`
	UUID      string    `json:"uuid"`
	Addresses []string  `json:"addresses"`
	Created   time.Time `json:"created"`
	Heartbeat time.Time `json:"heartbeat,omitzero"`
	Alive     bool      `json:"alive"`
	Ready     bool      `json:"ready"`
	// ReadyChanged is zero where the guest's clock cannot be right.
	ReadyChanged time.Time `json:"readyChanged,omitzero"`
	NotReady     string    `json:"notReady,omitempty"`
	Machine      string    `json:"machine,omitempty"`
	// WrongLink is set if it is linked to another host's Machine.
	WrongLink *WrongLink `json:"wrongLink,omitempty"`
	Proof
	// clockError is how far its guest's clock was ahead of the API server's at its last heartbeat.
	clockError time.Duration
	// Progress is set only if it is no host's.
	Progress *Progress `json:"progress,omitempty"`
}
