package probe

import (
	"errors"
	"reflect"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// freshFor is how long a result backs an approval or a patch.
const freshFor = 3 * time.Second

// longestGap is the most time between two equal results for which the second continues the first.
const longestGap = 2 * HandshakeTimeout

// noResult is the error of a query that could be made, and found nothing.
type noResult string

func (n noResult) Error() string { return string(n) }

// isFailure reports whether a query could not be made.
func isFailure(err error) bool {
	_, foundNothing := errors.AsType[noResult](err)
	return err != nil && !foundNothing
}

// lastResult is how a query last ended. It is zero before the first time.
type lastResult struct {
	status inventory.QueryStatus
	result *inventory.Result
}

// next returns what is kept once the query has ended again.
func (last lastResult) next(q inventory.Query, result inventory.Result, err error) lastResult {
	next := last.ended(q, result, err)
	next.status.Since = next.status.At
	// The wall clock alone runs on while the machine sleeps.
	gap := next.status.At.Round(0).Sub(last.status.At)
	if next.saysTheSameAs(last) && gap.Abs() <= longestGap {
		next.status.Since = last.status.Since
	}
	return next
}

func (last lastResult) ended(q inventory.Query, result inventory.Result, err error) lastResult {
	status := inventory.QueryStatus{At: time.Now(), Failed: isFailure(err)}
	if err == nil {
		result.Query = q
		// Many servers rotate their records. That must not change which name is the first.
		if last.result != nil && lo.ElementsMatch(last.result.Names, result.Names) {
			result.Names = last.result.Names
		}
		return lastResult{status, &result}
	}
	status.None = err.Error()
	// These two kinds only ever keep an address from a guest, so a failure must not end their results.
	onlyTakes := q.Kind == inventory.ClusterAddresses || q.Kind == inventory.NamesOf
	if status.Failed && onlyTakes {
		return lastResult{status, last.result}
	}
	return lastResult{status: status}
}

// isFresh goes by the wall clock too, which alone runs on while the machine sleeps.
func (last lastResult) isFresh() bool {
	at := last.status.At
	return time.Since(at) < freshFor && time.Since(at.Round(0)) < freshFor
}

// hasSettled reports whether it is a handshake that has ended the same way for as long as an approval needs.
func (last lastResult) hasSettled() bool {
	isHandshake := last.result != nil && last.result.Handshake != nil
	return isHandshake && last.status.At.Sub(last.status.Since) >= inventory.KubeletSettleTime
}

// saysTheSameAs reports whether only the time has changed. A query that has ended has either a
// result or a cause for having none, so it never says the same as one that has not ended.
func (last lastResult) saysTheSameAs(other lastResult) bool {
	other.status.At, other.status.Since = last.status.At, last.status.Since
	return reflect.DeepEqual(last, other)
}
