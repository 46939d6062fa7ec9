package cluster

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// The API server limits a CSR only to about a megabyte, and anyone with the bootstrap
// credential can file one. These bound what an object can put into memory and the records.
const (
	// maxName is the most bytes of a DNS name, and of most objects' names.
	maxName = 253
	// maxUserName has room for a node's: a prefix, and then a name.
	maxUserName = 2 * maxName
	maxMessage  = 1024
	// maxRequest is over ten times the size of a kubelet's PEM request.
	maxRequest = 16 << 10
)

// clip cuts a text to at most limit bytes. A text that was cut ends in a hash of the whole, so
// two that differ still do. It also has a space, so it is no valid name of anything.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := fmt.Sprintf("... (%d bytes, %.8x)", len(text), sha256.Sum256([]byte(text)))
	return strings.ToValidUTF8(text[:limit-len(end)], "") + end
}
