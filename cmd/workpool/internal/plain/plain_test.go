package plain

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestLineLeavesATerminalNothingToActOn(t *testing.T) {
	got := Line("a\r\n\tb \x1b[2Jc\u202ed\x9b Zürich")
	if want := "a b \ufffd[2Jc\ufffdd\ufffd Zürich"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRedactorHidesSecrets(t *testing.T) {
	for _, args := range [][]string{
		{"postgres://me:hunter2@db/x"},
		{"postgres://me:hunter%32@db/x"},
		{"mongodb://me:hunter2@a:1,b:2/x"},
		{"postgres://db/x?sslmode=disable&password=hunter2"},
		{"http://h/?api_key=hunter2"},
		{"host=db password=hunter2"},
		{"host=db password = hunter2 user=me"},
		{"Server=db;Password = hunter2"},
		{"me:hunter2@tcp(db)/x"},
		{"-H", "X-Thing:hunter2"},
		{"-HX-Thing:hunter2"},
		{"--header=X-Thing: hunter2"},
		{"--header", "Authorization: Bearer hunter2"},
		{"curl", "-u", "me:hunter2"},
		{"mysql", "--password", "hunter2"},
	} {
		quoted := errors.New("bad " + strings.Join(args, " ") + ": refused hunter2")
		got := NewRedactor(args).Error(quoted).Error()
		if strings.Contains(got, "hunter") || !strings.Contains(got, ": refused ") {
			t.Errorf("%q: got %q", args, got)
		}
	}
}

func TestRedactorHidesSecretsThatHaveQuotes(t *testing.T) {
	for _, arg := range []string{`postgres://me:a"hunter2@db`, `host=db password=a\hunter2`, `host=db password='a hunter2'`} {
		if got := NewRedactor([]string{arg}).Error(fmt.Errorf("bad %q", arg)); strings.Contains(got.Error(), "hunter") {
			t.Errorf("got %v", got)
		}
	}
}

func TestRedactorHidesAShortSecretWithoutGarblingTheRest(t *testing.T) {
	got := NewRedactor([]string{"postgres://me:1@db"}).Error(errors.New("postgres://me:1@db: 127.0.0.1 refused"))
	if want := "postgres://me:xxxxx@db: 127.0.0.1 refused"; got.Error() != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
