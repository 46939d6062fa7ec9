package main

import (
	"testing"

	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

func TestOnlyAProblemThatHidesHostsFailsAListing(t *testing.T) {
	for kind, wantsFailure := range map[inventory.ProblemKind]bool{
		inventory.Unread: true, inventory.NoNetwork: true,
		inventory.Unmatched: false, metal3.WrongLink: false, cluster.Forbidden: false,
	} {
		log, hook := logtest.NewNullLogger()
		fails := len(warnOfOtherProblems([]snapshot.Problem{{Kind: kind, Found: "something"}}, log)) > 0
		if warns := len(hook.Entries) > 0; fails != wantsFailure || warns == wantsFailure {
			t.Errorf("%s: it fails is %t, and it warns is %t", kind, fails, warns)
		}
	}
}
