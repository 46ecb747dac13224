package observe

import (
	"net/url"
	"testing"
)

func TestKeyTextHasNoSecrets(t *testing.T) {
	for key, want := range map[any]string{
		"https://ann:secret@host/@bob?secret#secret":   "https://host/@bob",
		"https://ann:se?c@ret@host":                    "https://host",
		"//ann:secret@host/":                           "//host/",
		"nats://ann:secret@a,nats://bob:secret@b":      "nats://a,nats://b",
		"GET /a?secret HTTP/1.1\n/b#secret":            "GET /a HTTP/1.1\n/b",
		"ann:secret@tcp(db:3306)/shop":                 "tcp(db:3306)/shop",
		"host/a?secret":                                "host/a",
		"orders?token=secret":                          "orders",
		url.URL{Host: "host", RawQuery: "secret"}:      "//host",
		"why? ann@example.com owner/repo#12 #1 c# a=b": "why? ann@example.com owner/repo#12 #1 c# a=b",
		7:   "7",
		nil: "",
	} {
		if got := KeyText(key); got != want {
			t.Errorf("KeyText(%q) = %q, want %q", key, got, want)
		}
	}
}
