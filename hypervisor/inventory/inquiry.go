package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// QuestionKind says who is asked, and for what.
type QuestionKind int

// The kinds of question.
const (
	// AddressesOf asks the resolver for a node's name. A wildcard's answer is none.
	AddressesOf QuestionKind = iota + 1
	// NamesOf asks the resolver for an address.
	NamesOf
	// SharedAddresses asks the resolver for an api or apps name.
	SharedAddresses
	// WhoAnswers asks the wire for an address.
	WhoAnswers
)

// Question has a Name or an Addr.
type Question struct {
	Kind QuestionKind
	Name string
	Addr netip.Addr
}

// Compare puts questions in a fixed order.
func (q Question) Compare(o Question) int {
	return cmp.Or(cmp.Compare(q.Kind, o.Kind), cmp.Compare(q.Name, o.Name), q.Addr.Compare(o.Addr))
}

// Answer is what the resolver or the wire said.
type Answer struct {
	Question
	// Names and Addrs are the resolver's.
	Names []string
	Addrs []netip.Addr
	// MAC answered on Bridge, which has learnt that MAC on Ports.
	MAC, Bridge string
	Ports       []string
}

// Reply is how a question stands that has been asked.
type Reply struct {
	// Fresh is set if its answer is new enough to back an approval.
	Fresh bool
	// None says why there is no answer, if there is none.
	None string
	// Failed is set if that is because nobody could be asked.
	Failed bool
}

// Kernel is what this machine's own kernel says of its links.
type Kernel struct {
	// Err is why it cannot be asked. The rest is then empty.
	Err     error
	Bridges []Bridge
	// Own are this machine's addresses, and Routers the gateways of its routes.
	Own, Routers []netip.Addr
	// Unplugged are the taps that are on no bridge.
	Unplugged []string
	// Heard are the neighbours that it has heard of unasked, by MAC. They are no evidence.
	Heard map[string][]netip.Addr
}

// Bridge is a Linux bridge.
type Bridge struct {
	Name string
	// Addrs are this machine's, each with its subnet's length.
	Addrs []netip.Prefix
}

// Inquiry is what was found out by asking. It only grants, and its failure
// makes no other source doubtful.
type Inquiry struct {
	Kernel Kernel
	// Resolver is set if one may be asked, and Probe if guests may.
	Resolver, Probe bool
	Answers         []Answer
}

func (inv *Inventory) addInquiry(found *Inquiry) {
	inv.inquiry = *found
	inv.inquiry.Answers = sorted(found.Answers, func(a, b Answer) int { return a.Compare(b.Question) })
	inv.answers = make(map[Question]Answer, len(found.Answers))
	for _, a := range found.Answers {
		inv.answers[a.Question] = a
	}
}

// HasAnswers reports whether anything in the inventory may rest on an answer.
func (inv *Inventory) HasAnswers() bool {
	return slices.ContainsFunc(inv.inquiry.Answers, func(a Answer) bool {
		return a.Kind == AddressesOf || a.Kind == WhoAnswers
	})
}

// HasAnswer reports whether a question has an answer, whatever came of that.
func (inv *Inventory) HasAnswer(q Question) bool {
	_, has := inv.answers[q]
	return has && q.Kind != SharedAddresses
}

// answersOf returns the answers of one kind.
func (inv *Inventory) answersOf(kind QuestionKind) []Answer {
	return filter(inv.inquiry.Answers, func(a Answer) bool { return a.Kind == kind })
}

// subnetsOn returns those that this machine has on a bridge.
func (inv *Inventory) subnetsOn(bridge string) []netip.Prefix {
	return find(inv.inquiry.Kernel.Bridges, func(b Bridge) bool { return b.Name == bridge }).Addrs
}
