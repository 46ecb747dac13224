package words

import "testing"

func TestFiguresAreShortAndGrouped(t *testing.T) {
	for _, c := range [][2]string{
		{Number(0), "0"}, {Number(0.01234), "0.0123"}, {Number(7.891), "7.89"}, {Number(99.96), "100"},
		{Number(12345.6), "12,346"}, {Number(-123), "-123"}, {Number(-1234567), "-1,234,567"},
		{Percent(0.05), "5%"}, {Percent(0.0123), "1.2%"}, {Percent(0.987), "99%"},
		{Seconds(0.000123), "123 µs"}, {Seconds(0.0456), "45.6 ms"}, {Seconds(7), "7.00 s"},
		{Seconds(600), "10.0 min"}, {Seconds(9000), "2.50 h"},
		{Count(1, "task"), "1 task"}, {Count(2000, "task"), "2,000 tasks"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
