package target

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/workpool/workpool/cmd/workpool/internal/weather"
)

// A kind is one sort of target, with the flags that it takes.
type kind struct {
	name     string
	flags    []string
	open     func(context.Context, Spec) (*Target, error)
	loadDemo func(context.Context, Spec, []weather.Reading) error // nil if load-demo does not apply
}

var (
	commandKind  = kind{"a command", []string{"params"}, openCommand, nil}
	builtinKind  = kind{"a built-in task", nil, openBuiltin, nil}
	sqliteKind   = kind{"SQLite", []string{"query", "query-file", "params"}, openSQLite, nil}
	postgresKind = kind{"PostgreSQL", []string{"query", "query-file", "params", "tls-ca"}, openPostgres, loadPostgres}
	mongoKind    = kind{"MongoDB", []string{"collection", "filter", "params", "tls-ca"}, openMongo, loadMongo}
	httpKind     = kind{"HTTP", []string{"method", "header", "body", "body-file", "params", "tls-ca"}, openHTTP, nil}

	schemes = map[string]kind{
		"postgres": postgresKind, "postgresql": postgresKind,
		"mongodb": mongoKind, "mongodb+srv": mongoKind,
		"http": httpKind, "https": httpKind,
	}
)

// Schemes returns the schemes of the URLs that can be targets, in order.
func Schemes() []string {
	return slices.Sorted(maps.Keys(schemes))
}

func (s Spec) kind() (kind, error) {
	if len(s.Command) > 0 {
		return commandKind, nil
	}
	if IsBuiltin(s.Address) {
		return builtinKind, nil
	}
	if _, err := os.Stat(s.Address); err != nil && isKeywordSettings(s.Address) {
		return postgresKind, nil
	}
	scheme := schemeOf(s.Address)
	if scheme == "" {
		return sqliteKind, nil
	}
	if k, ok := schemes[scheme]; ok {
		return k, nil
	}
	return kind{}, fmt.Errorf("unknown scheme %q: use one of %s, or the path of a SQLite file", scheme, strings.Join(Schemes(), ", "))
}

// schemeOf returns "" for anything but a URL.
func schemeOf(address string) string {
	if scheme, _, ok := strings.Cut(address, "://"); ok && !strings.Contains(scheme, "=") {
		return scheme
	}
	return ""
}

// withLowerScheme returns address as drivers want it. pgx takes a URL with capitals in its
// scheme for a list of keywords, and connects to the default server.
func withLowerScheme(address string) string {
	scheme := schemeOf(address)
	return strings.ToLower(scheme) + address[len(scheme):]
}
