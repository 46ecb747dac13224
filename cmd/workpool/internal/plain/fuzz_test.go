package plain

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

// The secret has a marker at each end, so that showing either part of it is caught.
func FuzzRedactor(f *testing.F) {
	for _, seed := range []string{"", " ", "a b", `'`, `\`, `"`, "&x=", "@/?#", "%41", "\n", "é\xff", " password=", "://"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		secret := "ZQZQ" + middle + "QZQZ"
		inQuotes := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(secret)
		bare := strings.NewReplacer(" ", `\ `, "\t", "\\\t", "\n", "\\\n", "\r", "\\\r", "\f", "\\\f").Replace(inQuotes)
		for _, args := range [][]string{
			{"postgres://" + url.UserPassword("me", secret).String() + "@db/x"},
			{"postgres://db/x?password=" + strings.ReplaceAll(url.QueryEscape(secret), "+", "%20") + "&sslmode=disable"},
			{"host=db password = '" + inQuotes + "' user=me"},
			{"host=db password =" + bare + " user=me"},
			{"--header", "X-Thing: " + secret},
			{"mysql", "--password", secret},
		} {
			arg := args[len(args)-1]
			got := NewRedactor(args).Error(fmt.Errorf("bad %s, or %q: no %s", arg, arg, secret)).Error()
			if strings.Contains(got, "ZQ") || !strings.HasPrefix(got, "bad ") {
				t.Errorf("%q: got %q", args, got)
			}
		}
	})
}
