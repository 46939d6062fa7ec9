package figures

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestMedian(t *testing.T) {
	for want, samples := range map[float64][]float64{7: {7}, 2: {100, 1, 2}, 2.5: {3, 100, 1, 2}} {
		before := slices.Clone(samples)
		if got := Median(samples); got != want || !slices.Equal(samples, before) {
			t.Errorf("Median(%v) = %v and left %v, want %v", before, got, samples, want)
		}
	}
}

func TestIn(t *testing.T) {
	const d = 1500 * time.Millisecond
	if s, ms := In(Seconds, d), In(Milliseconds, d); s != 1.5 || ms != 1500 {
		t.Errorf("%s is %v s and %v ms", d, s, ms)
	}
}

func TestTable(t *testing.T) {
	var out strings.Builder
	missed, err := WriteTable(&out, []Figure{
		{Work: "at the ratio", Unit: Seconds, Samples: []float64{9, 3, 1}, Limit: []float64{2, 2, 8}, Target: 1.5,
			Relative: true},
		{Work: "over it", Unit: Milliseconds, Samples: []float64{0.5}, Limit: []float64{0.2}, Target: 2, Relative: true},
		{Work: "worst", Unit: MiB, Samples: []float64{40, 51, 41}, Limit: []float64{25.5}, Target: 50, Worst: true},
		{Work: "no writes", Unit: Count, Samples: []float64{0}},
		{Work: "a write", Unit: Count, Samples: []float64{1}},
		{Work: "CPU", Unit: Percent, Samples: []float64{0.149}, Target: 0.15},
	})
	const want = `WORK          FIGURE    RANGE                     LIMIT     RATIO  TARGET       RESULT
at the ratio  3.00 s    1.00 s to 9.00 s (3)      2.00 s    1.50x  <= 1.50x     met
over it       0.5 ms    -                         0.2 ms    2.50x  <= 2.00x     MISSED
worst         51.0 MiB  40.0 MiB to 51.0 MiB (3)  25.5 MiB  2.00x  <= 50.0 MiB  MISSED
no writes     0         -                         -         -      <= 0         met
a write       1         -                         -         -      <= 0         MISSED
CPU           0.149%    -                         -         -      <= 0.150%    met
`
	if diff := cmp.Diff(want, out.String()); diff != "" || missed != 3 || err != nil {
		t.Errorf("missed %d, want 3; error %v; table (-want +got):\n%s", missed, err, diff)
	}
}
