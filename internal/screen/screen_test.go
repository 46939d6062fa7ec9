package screen

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestTables(t *testing.T) {
	l := fixture.New()
	l.VM("lab_worker_0", fixture.Home).Reserve("worker-0", "192.0.2.10").Lease("", "2001:db8::a")
	l.DNS("etcd-0.home.test", "192.0.2.10")
	l.VM("rude_", fixture.Home).Off().Lease("a\tb\x1b[2J", "192.0.2.11")
	csr := snapshot.CSR{Name: "csr\n\x1b\u202e", Kind: "client", Verdict: snapshot.Pending, Reason: "Malformed"}
	s := snapshot.Build(snapshot.Input{Inventory: l.Join()})
	s.CSRs = []snapshot.CSR{csr}
	want := `DOMAIN        STATE    NETWORK  MAC                ADDRESSES               NAME              FROM
lab_worker_0  running  home     52:54:00:ab:00:01  2001:db8::a,192.0.2.10  worker-0          reservation
                                                                           etcd-0.home.test  dns
rude_         off      home     52:54:00:ab:00:02  192.0.2.11              -                 -

Ignored:
  rude_: "a\tb\x1b[2J" (lease): it is not a valid host name
CSR              NODE  KIND    VERDICT  REASON
csr\n\x1b\u202e  -     client  pending  Malformed
`
	if diff := cmp.Diff(want, Hosts(s)+CSRs(s)); diff != "" {
		t.Error(diff)
	}
}

// The first release wrote the file, with the code behind `run --once -o json`.
func TestTheFirstReleasesSnapshotOpens(t *testing.T) {
	file, err := os.Open("../snapshot/testdata/snapshot-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	s, err := snapshot.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for _, name := range []string{s.Hosts[0].Domain, s.CSRs[1].Name} {
		out.WriteString(Explanation(s.About(name), Style{}))
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		s.Hosts[0].UUID, s.Hosts[0].Addresses[0], "(from its reservation)", s.CSRs[0].Message, s.CSRs[1].Message,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, &out)
		}
	}
}

func TestALiveFrameNeverScrolls(t *testing.T) {
	frame := "a\n" + strings.Repeat("b", 15) + "\nc\nd\n"
	for height, want := range map[int]string{
		0: "a b+ c d", 6: "a b+ c d", 5: "a b+ (2 more lines)", 4: "a (3 more lines)",
	} {
		got := strings.NewReplacer("\x1b[H", "", "\x1b[K", "", "\x1b[J", "", strings.Repeat("b", 15), "b+").
			Replace(redraw(frame, 10, height, false))
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("in %d rows: got %q, want %q", height, got, want)
		}
	}
}

func TestHostsShortensNoCell(t *testing.T) {
	long := strings.Repeat("d", 2*Width)
	if got := Hosts(snapshot.Snapshot{Hosts: []snapshot.Host{{Domain: long}}}); !strings.Contains(got, long) {
		t.Errorf("got %s", got)
	}
}

func TestAFixCanBePasted(t *testing.T) {
	for _, command := range []string{
		"nodevouch approve worker-0 --domain lab_worker_0 --address 192.0.2.99",
		"nodevouch approve worker-0.ostest.test.metalkube.org --domain ostest_worker_0 --address 192.0.2.99",
	} {
		p := &page{}
		p.fixWithCommand(strings.Repeat(" ", 24), "if it has a static address, run: "+command, command)
		if !strings.HasSuffix(p.String(), " "+command+"\n") {
			t.Errorf("got:\n%s", p)
		}
	}
}

func TestALongFixIsStillOneCommand(t *testing.T) {
	const command = "nodevouch approve worker-0.ostest.test.metalkube.org --domain 'ostest: worker 0' " +
		"--address 192.0.2.99 --address fd2e:6f44:5dd8:c956::17"
	p := &page{}
	p.fixWithCommand("  ", "if it has a static address, run: "+command, command)
	_, pasted, _ := strings.Cut(p.String(), "\n")
	pasted = strings.TrimSpace(strings.ReplaceAll(pasted, "\\\n", ""))
	if strings.Contains(pasted, "\n") || strings.Join(strings.Fields(pasted), " ") != command {
		t.Errorf("got:\n%s", p)
	}
}

func TestAFixBreaksBeforeItsCommandWhateverItsPunctuation(t *testing.T) {
	const command = "virsh start 'lab: worker 0'"
	words := strings.Repeat("word ", 16) + "then"
	p := &page{}
	p.fixWithCommand("", words+" "+command, command)
	if want := "Fix: " + words + "\n     " + command + "\n"; p.String() != want {
		t.Errorf("got:\n%s", p)
	}
}

func TestWrappingSplitsNoFlagOrName(t *testing.T) {
	for padding := 60; padding < Width; padding++ {
		got := Wrap(strings.Repeat("x", padding)+" add --dns-domain for worker-0", "", "")
		if !strings.Contains(got, "--dns-domain") || !strings.Contains(got, "worker-0") {
			t.Errorf("got:\n%s", got)
		}
	}
}

func TestShorteningFitsWideCharacters(t *testing.T) {
	for room := 7; room < 12; room++ {
		got := shorten("a"+strings.Repeat("名", 20)+"z", room)
		if ansi.StringWidth(got) > room || !strings.HasPrefix(got, "a") || !strings.HasSuffix(got, "z") {
			t.Errorf("in %d columns: %q", room, got)
		}
	}
}

// Every field is hostile here, as it may be in a snapshot.json that somebody has edited.
func TestNoTextOnThePageIsRaw(t *testing.T) {
	const rude = "<script>\x1b\u202e"
	holdup := snapshot.Holdup{Stage: rude, Lacks: rude, Why: rude, Fix: rude, From: fixture.Now, Open: true}
	holdup.Until = fixture.Now.Add(time.Hour)
	host := snapshot.HostHistory{
		Name: rude, Domain: rude, Address: rude, Timeline: []snapshot.Step{{What: rude}}, Holdups: []snapshot.Holdup{holdup},
		Proof: snapshot.Proof{ProofState: rude, Message: rude, Fix: rude, Warning: rude},
	}
	joined := host
	joined.Joined = fixture.Now
	page, err := HTML(snapshot.Snapshot{
		Cluster: rude, Problems: []snapshot.Problem{{Found: rude}}, History: snapshot.History{host, host, joined},
	})
	if err != nil || strings.Contains(string(page), "<script") || strings.ContainsAny(string(page), "\x1b\u202e") {
		t.Errorf("got %v and:\n%s", err, page)
	}
}
