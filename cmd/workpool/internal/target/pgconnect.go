package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// serverKeywords are the settings that say which PostgreSQL server and account are meant.
var serverKeywords = []string{"host", "hostaddr", "port", "dbname", "user", "password", "service"}

var keywordSettings = regexp.MustCompile(`^\s*(?:\w+\s*=.*\s)?(?:` + strings.Join(serverKeywords, "|") + `)\s*=`)

// isKeywordSettings reports whether address is of the form "host=db user=me".
func isKeywordSettings(address string) bool {
	return keywordSettings.MatchString(address)
}

// postgresConfig returns the settings of spec, and a name for them that holds no secret.
func postgresConfig(spec Spec) (config *pgxpool.Config, name string, err error) {
	form, keywords := "URL", isKeywordSettings(spec.Address)
	if keywords {
		form = "settings"
	} else if name, err = publicURL(spec.Address); err != nil {
		return nil, "", err
	}
	address := spec.Address
	if spec.TLSCA != "" {
		if _, err := spec.authorities(); err != nil {
			return nil, "", err
		}
		// In its default mode the driver would check no certificate, and might not encrypt.
		address = withSetting(address, "sslrootcert", spec.TLSCA)
		if !strings.Contains(spec.Address, "verify-ca") {
			address = withSetting(address, "sslmode", "verify-full")
		}
	}
	if config, err = pgxpool.ParseConfig(address); err != nil {
		// The outer error quotes the whole address.
		return nil, "", fmt.Errorf("bad PostgreSQL %s: %w", form, cmp.Or(errors.Unwrap(err), err))
	}
	c := config.ConnConfig
	for key := range c.RuntimeParams {
		// The driver passes on what it does not know, and would connect to the default server.
		if slices.Contains(serverKeywords, strings.ToLower(key)) {
			return nil, "", fmt.Errorf("bad PostgreSQL %s: the driver does not know %q; use host, port, dbname, user and password, in lower case", form, key)
		}
	}
	if keywords {
		name = "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database
	}

	config.MaxConns = int32(spec.Conns)
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, connectTimeout)
	// Connections idle between a size's rounds. A ping for each would be measured.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	return config, name, nil
}

// withSetting adds a setting to an address, where it overrides an earlier one.
func withSetting(address, key, value string) string {
	if isKeywordSettings(address) {
		return address + " " + key + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
	}
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return strings.TrimRight(address, "&") + separator + key + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

// A postgres is a pool of connections to a server.
type postgres struct {
	*pgxpool.Pool
	name  string
	spare int // see [Target.SpareConns]
}

// poolerSpareConns is nine tenths of the clients that PgBouncer takes by default. A pooler does
// not tell its clients the true number.
const poolerSpareConns = 90

// spareConnsQuery leaves other clients a tenth of the connections that the server, the role and
// the database have free. The connection that asks counts as free.
const spareConnsQuery = `WITH others AS (
	SELECT usename, datname FROM pg_stat_activity
	WHERE pid <> pg_backend_pid() AND datname IS NOT NULL AND usename IS NOT NULL)
SELECT (least(
	current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
		- coalesce(current_setting('reserved_connections', true)::int, 0) - (SELECT count(*) FROM others),
	CASE WHEN NOT rolsuper AND rolconnlimit >= 0 THEN rolconnlimit - (SELECT count(*) FROM others WHERE usename = rolname) END,
	CASE WHEN NOT rolsuper AND datconnlimit >= 0 THEN datconnlimit - (SELECT count(*) FROM others o WHERE o.datname = d.datname) END
) * 9 / 10)::int
FROM pg_roles, pg_database d WHERE rolname = session_user AND d.datname = current_database()`

func connectPostgres(ctx context.Context, spec Spec) (*postgres, error) {
	config, name, err := postgresConfig(spec)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
			err = failure.Unwrap() // a line for each host and protocol that it tried
		}
		return nil, cannotConnect(name, strings.Split(err.Error(), "\n"))
	}
	p := &postgres{name: name}
	pooled := p.survey(ctx, conn)
	_ = conn.Close(ctx) // the server drops what is left

	// A pooler may give each transaction another backend, which has not seen a prepared statement.
	if pooled && !strings.Contains(spec.Address, "default_query_exec_mode") {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	p.Pool, err = pgxpool.NewWithConfig(ctx, config)
	return p, err
}

// survey finds the spare connections, and reports whether conn goes through a pooler. One gives
// its clients process ids of its own. Servers that only speak the protocol may not answer.
func (p *postgres) survey(ctx context.Context, conn *pgx.Conn) (pooled bool) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var pid int64
	if conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid) == nil && pid != int64(conn.PgConn().PID()) {
		p.spare = poolerSpareConns
		return true
	}
	if conn.QueryRow(ctx, spareConnsQuery, pgx.QueryExecModeExec).Scan(&p.spare) == nil {
		p.spare = max(p.spare, 1)
	}
	return false
}
