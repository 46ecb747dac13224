package target

import (
	"cmp"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// deadAddress returns one on which nothing listens.
func deadAddress(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, l.Close())
	return l.Addr().String()
}

// withoutDefaultServer keeps a test that fails from reaching a PostgreSQL that it did not start.
func withoutDefaultServer(t *testing.T) {
	t.Helper()
	host, port, _ := net.SplitHostPort(deadAddress(t))
	t.Setenv("PGHOST", host)
	t.Setenv("PGPORT", port)
}

func TestPostgresIsFoundHoweverItIsNamed(t *testing.T) {
	withoutDefaultServer(t)
	address, _ := freshPostgres(t)
	password, _ := address.User.Password()
	for _, spelling := range []string{
		"POSTGRES" + strings.TrimPrefix(address.String(), "postgres"),
		"PostgreSQL" + strings.TrimPrefix(address.String(), "postgres"),
		fmt.Sprintf("application_name=a://b host=%s port = %s user=workpool password = '%s' dbname=%s", address.Hostname(), address.Port(), password, address.Path[1:]),
	} {
		target := open(t, Spec{Address: spelling, Query: "SELECT 1/(current_database() = '" + address.Path[1:] + "')::int"})
		check(t, target.Do(t.Context(), 0))
		if name := target.Description.Name; !strings.HasSuffix(name, "://"+address.Host+address.Path) {
			t.Errorf("it is called %q", name)
		}
	}
}

func TestMongoTakesCapitalsInItsScheme(t *testing.T) {
	address, _ := freshMongo(t)
	wantError(t, firstError(t, Spec{Address: "MongoDB" + strings.TrimPrefix(address.String(), "mongodb")}), "no demo data")
}

func TestPostgresSettingsThatWouldBeIgnoredAreRefused(t *testing.T) {
	withoutDefaultServer(t)
	for address, want := range map[string]string{
		"dbname=x HOST=127.0.0.1 password = hunter2": `does not know "HOST"`,
		"postgres:///x?hostaddr=127.0.0.1":           `does not know "hostaddr"`,
		"host=127.0.0.1 password = 'hunter2":         "bad PostgreSQL settings",
		"host=127.0.0.1 password = my hunter2":       "bad PostgreSQL settings",
		"Host=127.0.0.1;Password = hunter2":          "is not a SQLite file",
	} {
		wantError(t, firstError(t, Spec{Address: address}), want)
	}
}

func TestEachHostsErrorIsShown(t *testing.T) {
	for variable, c := range map[string]struct{ options, want string }{
		"WORKPOOL_POSTGRES_URL": {"/none", `database "none" does not exist`},
		"WORKPOOL_MONGODB_URL":  {"/x?tls=true&serverSelectionTimeoutMS=1000", "certificate"},
	} {
		t.Run(variable, func(t *testing.T) {
			_, address := freshDatabase(t, variable)
			dead, user := deadAddress(t), ""
			if address.User != nil {
				user = address.User.String() + "@"
			}
			err := firstError(t, Spec{Address: address.Scheme + "://" + user + dead + "," + address.Host + c.options})
			wantError(t, err, c.want)
			wantError(t, err, "connection refused")
		})
	}
}

func TestPostgresLeavesATenthOfEachLimit(t *testing.T) {
	address, conn := freshPostgres(t)
	role := "role_" + strings.ToLower(rand.Text())
	password, _ := address.User.Password()
	_, err := conn.Exec(t.Context(), fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", role, password))
	check(t, err)
	for _, c := range []struct {
		limit string
		want  int
	}{
		{"ALTER DATABASE " + address.Path[1:] + " CONNECTION LIMIT 21", 18}, // of which conn has one
		{"ALTER ROLE " + role + " CONNECTION LIMIT 10", 9},
	} {
		_, err = conn.Exec(t.Context(), c.limit)
		check(t, err)
		for others := 1; others > 0; { // a backend outlives its connection for a moment
			check(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_activity WHERE usename = $1", role).Scan(&others))
		}
		if got := open(t, Spec{Address: strings.Replace(address.String(), "workpool:", role+":", 1), Query: "SELECT 1"}).SpareConns; got != c.want {
			t.Errorf("%s: got %d to spare, want %d", c.limit, got, c.want)
		}
	}
}

func TestPreparedStatementsBehindPgBouncerNameTheSetting(t *testing.T) {
	direct, _ := freshPostgres(t)
	_, address := freshDatabase(t, "WORKPOOL_PGBOUNCER_URL")
	address.Path = direct.Path
	address.RawQuery += "&default_query_exec_mode=cache_statement"

	// The two clients take turns on the one backend that PgBouncer has opened.
	spec := Spec{Address: address.String(), Query: "SELECT 1"}
	err := cmp.Or(firstError(t, spec), firstError(t, spec))
	if err == nil {
		t.Skip("this PgBouncer keeps track of prepared statements")
	}
	wantError(t, err, "default_query_exec_mode=exec")
}

func TestMongoDoesNotRetryUnseen(t *testing.T) {
	address, db := freshMongo(t)
	check(t, db.CreateCollection(t.Context(), "c"))
	address.RawQuery = "appName=" + db.Name()
	target := open(t, Spec{Address: address.String(), Collection: "c", Filter: "{}"})
	check(t, db.Client().Database("admin").RunCommand(t.Context(), bson.D{
		{Key: "configureFailPoint", Value: "failCommand"},
		{Key: "mode", Value: bson.M{"times": 1}},
		{Key: "data", Value: bson.M{"failCommands": []string{"find"}, "closeConnection": true, "appName": db.Name()}},
	}).Err())
	wantError(t, target.Do(t.Context(), 0), "connection")
	check(t, target.Do(t.Context(), 1))
}

// httpsServer returns the URL of a server, and a file with its authority.
func httpsServer(t *testing.T) (address, authority string) {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			w.WriteHeader(http.StatusHTTPVersionNotSupported)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, writeFile(t, "my ca's.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func TestHTTPTrustsAPrivateAuthority(t *testing.T) {
	address, authority := httpsServer(t)
	wantError(t, firstError(t, Spec{Address: address}), "unknown authority")
	together(t, open(t, Spec{Address: address, TLSCA: authority}), 4)
}

func TestDatabasesTrustOnlyThePrivateAuthority(t *testing.T) {
	_, other := httpsServer(t)
	for _, variable := range []string{"WORKPOOL_POSTGRES_URL", "WORKPOOL_MONGODB_URL"} {
		t.Run(variable, func(t *testing.T) {
			server, _ := freshDatabase(t, variable)
			wantError(t, firstError(t, Spec{Address: server, TLSCA: other}), "unknown authority")
			wantError(t, firstError(t, Spec{Address: server, TLSCA: os.Getenv("WORKPOOL_TLS_CA")}), "no demo data")
		})
	}
}
