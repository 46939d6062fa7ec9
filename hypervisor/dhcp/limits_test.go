package dhcp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Each reader starts three records short of the limit, which keeps the files small.
func TestEachFormatCountsItsRecords(t *testing.T) {
	eachLayout(func(l layout, _ readFunc) {
		for n, refused := range map[int]bool{3: false, 4: true} {
			r := newReader(newMemFS(files{"f": l.text(n)}), "f")
			r.records = maxRecords - 3
			src, _ := r.load("f")
			if f := recognise(src); slices.Contains(leaseFormats, f) {
				r.leaseFile("f")
			} else {
				r.reservationFile(src, f)
			}
			if errors.Is(r.err, ErrLimit) != refused {
				t.Errorf("%s with %d records: %v", l.name, n, r.err)
			}
		}
	})
}

func TestSmallFilesThatStandForTooMuch(t *testing.T) {
	for text, want := range map[string]string{
		"$ORIGIN a.\n" + strings.Repeat("$GENERATE 1-60000 w$ A 192.0.2.1\n", 1000):       "records than the limit of 100000",
		strings.Repeat(mac1+",", 500) + strings.Repeat("[2001:db8::/124],", 20):           "than the limit of 100000",
		"host a {" + strings.Repeat("fixed-address 192.0.2.1;", maxHostAddresses+1) + "}": "addresses for one host",
	} {
		_, err := readReservations(newMemFS(files{"f": text}), "f")
		wantError(t, err, "f has more ", want)
	}
}

func TestTheSizeLimitIsForAllFilesTogether(t *testing.T) {
	dir := writeFiles(t, files{"conf": "addn-hosts=big", "big": "", "zero": "conf-file=/dev/zero"})
	if err := os.Truncate(filepath.Join(dir, "big"), maxSize); err != nil {
		t.Fatal(err)
	}
	_, err := ReadReservations(filepath.Join(dir, "conf"))
	wantError(t, err, "conf:1: ", "big, with the files read before it", "limit of 64 MiB")
	_, err = ReadReservations(filepath.Join(dir, "zero"))
	wantError(t, err, "zero:1: /dev/zero is not a regular file", "limit of 64 MiB")
}

func TestAnISCHostHasAllOfItsAddressesOrIsRefused(t *testing.T) {
	for _, n := range []int{513, maxHostAddresses, maxHostAddresses + 1, 3 * maxHostAddresses} {
		addrs := make([]string, n)
		for i := range addrs {
			addrs[i] = fmt.Sprintf("10.0.%d.%d", i/256, i%256)
		}
		text := "host a { hardware ethernet " + mac1 + "; fixed-address " + strings.Join(addrs, ", ") + "; }"
		got, err := readReservations(newMemFS(files{"f": text}), "f")
		if n > maxHostAddresses {
			wantError(t, err, "more addresses for one host than the limit of 1024")
		} else if err != nil || len(got.Reservations) != n {
			t.Errorf("%d addresses give %d reservations, and the error %v", n, len(got.Reservations), err)
		}
	}
}
