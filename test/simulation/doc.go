// Package simulation tests what docs/security.md guarantees. It has only tests.
//
// Each run generates a lab whose truth it knows, lets an attacker make the moves that the page lists, and fails
// sources at random. It drives the pure packages as the daemon does, and compares every approval, write and piece of
// advice with the truth.
//
// The checks are written from the page and not from the product's code, so that they do not share its mistakes. To
// tolerate a new outcome, first add it to the page under "What they can still get".
package simulation
