package target

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// hostile would change any query or filter that it was spliced into.
const hostile = `x'); DROP TABLE seen; --", "$ne": "`

// freshDatabase returns the server's URL from the environment, and that of a
// database on it which no other test uses.
func freshDatabase(t *testing.T, variable string) (server string, fresh *url.URL) {
	t.Helper()
	server = os.Getenv(variable)
	switch {
	case server == "" && os.Getenv("CI") == "true":
		t.Fatalf("%s is not set, and CI skips nothing; run the tests under scripts/with-databases", variable)
	case server == "":
		t.Skipf("%s is not set; run the tests under scripts/with-databases", variable)
	}
	fresh, err := url.Parse(server)
	check(t, err)
	fresh.Path = "/test_" + strings.ToLower(rand.Text())
	return server, fresh
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freshPostgres(t *testing.T) (*url.URL, *pgx.Conn) {
	t.Helper()
	server, fresh := freshDatabase(t, "WORKPOOL_POSTGRES_URL")
	ctx := context.WithoutCancel(t.Context()) // for the clean-up too
	admin, err := pgx.Connect(ctx, server)
	check(t, err)
	_, err = admin.Exec(ctx, "CREATE DATABASE "+fresh.Path[1:])
	check(t, err)
	conn, err := pgx.Connect(ctx, fresh.String())
	check(t, err)
	t.Cleanup(func() {
		defer admin.Close(ctx)
		conn.Close(ctx)
		_, err := admin.Exec(ctx, "DROP DATABASE "+fresh.Path[1:]+" WITH (FORCE)")
		check(t, err)
	})
	return fresh, conn
}

func freshMongo(t *testing.T) (*url.URL, *mongo.Database) {
	t.Helper()
	_, fresh := freshDatabase(t, "WORKPOOL_MONGODB_URL")
	db, _, err := connectMongo(t.Context(), Spec{Address: fresh.String(), Conns: 2})
	check(t, err)
	t.Cleanup(func() {
		defer disconnect(db)
		check(t, db.Drop(context.WithoutCancel(t.Context())))
	})
	return fresh, db
}

// testDemo loads the demo data, takes one region away with remove, and checks that
// loading again does not bring it back.
func testDemo(t *testing.T, address string, remove func(), count func() int) {
	t.Helper()
	wantError(t, firstError(t, Spec{Address: address}), `run "workpool load-demo" first`)
	n, err := LoadDemo(t.Context(), Spec{Address: address})
	check(t, err)
	if got := count(); n != 20000 || got != n {
		t.Errorf("loaded %d readings, and found %d", n, got)
	}
	together(t, open(t, Spec{Address: address, Conns: 4}), 4)

	remove()
	_, err = LoadDemo(t.Context(), Spec{Address: address})
	wantError(t, err, "already exists")
	if got := count(); got != 19800 {
		t.Errorf("after a second load there are %d readings, want 19800", got)
	}
}

func TestPostgresDemoIsLoadedOnce(t *testing.T) {
	address, conn := freshPostgres(t)
	testDemo(t, address.String(), func() {
		_, err := conn.Exec(t.Context(), "DELETE FROM "+DemoName+" WHERE region = 'north-01'")
		check(t, err)
	}, func() (n int) {
		check(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM "+DemoName).Scan(&n))
		return n
	})
}

func TestMongoDemoIsLoadedOnce(t *testing.T) {
	address, db := freshMongo(t)
	testDemo(t, address.String(), func() {
		_, err := db.Collection(DemoName).DeleteMany(t.Context(), bson.M{"region": "north-01"})
		check(t, err)
	}, func() int {
		n, err := db.Collection(DemoName).CountDocuments(t.Context(), bson.M{})
		check(t, err)
		return int(n)
	})
	names, err := db.ListCollectionNames(t.Context(), bson.M{})
	if err != nil || len(names) != 1 {
		t.Errorf("got collections %v and %v, want no draft left", names, err)
	}
}

const createSeen = "CREATE TABLE seen (n integer, s text)"

// testBinding runs an insert with hostile parameters, and reads the row back by scan.
func testBinding(t *testing.T, address string, scan func(query string, n *int, s *string) error) {
	t.Helper()
	values := writeFile(t, "p.csv", "s,n\n\""+strings.ReplaceAll(hostile, `"`, `""`)+"\",42\n")
	check(t, firstError(t, Spec{Address: address, Query: "INSERT INTO seen VALUES ({{n}}, {{s}})", Params: values}))
	var n int
	var s string
	check(t, scan("SELECT n, s FROM seen WHERE n = 42", &n, &s))
	if s != hostile {
		t.Errorf("the database has %q", s)
	}
	wantError(t, firstError(t, Spec{Address: address, Query: "SELEC 1"}), "syntax error")
}

func TestPostgresBindsParameters(t *testing.T) {
	address, conn := freshPostgres(t)
	_, err := conn.Exec(t.Context(), createSeen)
	check(t, err)
	testBinding(t, address.String(), func(query string, n *int, s *string) error {
		return conn.QueryRow(t.Context(), query).Scan(n, s)
	})
	// The error comes with the last row.
	wantError(t, firstError(t, Spec{Address: address.String(), Query: "SELECT 1/(9999-n) FROM generate_series(1, 9999) n"}), "division by zero")
}

func TestSQLiteBindsParameters(t *testing.T) {
	path, db := freshSQLite(t, createSeen)
	testBinding(t, path, func(query string, n *int, s *string) error { return db.QueryRow(query).Scan(n, s) })
}

func TestMongoBindsParameters(t *testing.T) {
	address, db := freshMongo(t)
	check(t, db.CreateCollection(t.Context(), "c"))
	check(t, db.RunCommand(t.Context(), bson.M{"profile": 2}).Err())
	check(t, firstError(t, Spec{
		Address: address.String(), Collection: "c", Filter: `{"s": "{{s}}", "n": {{n}}}`,
		Params: writeFile(t, "p.csv", "s,n\n\""+strings.ReplaceAll(hostile, `"`, `""`)+"\",42\n"),
	}))
	asked := bson.M{"command.filter.s": hostile, "command.filter.n": 42}
	if err := db.Collection("system.profile").FindOne(t.Context(), asked).Err(); err != nil {
		t.Errorf("the server saw no find with those values: %v", err)
	}
	wantError(t, firstError(t, Spec{Address: address.String(), Collection: "c", Filter: `{"n": {"$bad": 1}}`}), "unknown operator")
	wantError(t, firstError(t, Spec{Address: address.String(), Collection: "typo", Filter: "{}"}), `no collection "typo"`)
}

func TestAWrongPasswordIsRefusedAndNotShown(t *testing.T) {
	for _, variable := range []string{"WORKPOOL_POSTGRES_URL", "WORKPOOL_MONGODB_URL"} {
		t.Run(variable, func(t *testing.T) {
			_, address := freshDatabase(t, variable)
			address.User = url.UserPassword("me", "hunter2")
			wantError(t, firstError(t, Spec{Address: address.String()}), "uthentication failed")
		})
	}
}

func TestALeastPoolSizeInTheURLIsOverridden(t *testing.T) {
	t.Run("MongoDB", func(t *testing.T) {
		address, _ := freshMongo(t)
		address.RawQuery = "minPoolSize=5"
		_, err := LoadDemo(t.Context(), Spec{Address: address.String()})
		check(t, err)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		address, _ := freshPostgres(t)
		address.RawQuery = "pool_min_conns=5"
		_, err := LoadDemo(t.Context(), Spec{Address: address.String()})
		check(t, err)
	})
}

// In the next two tests the server holds each task until all have reached it, which
// they cannot if the driver's pool keeps the size that the URL gives it.

func TestPostgresHasAConnectionForEachWorker(t *testing.T) {
	const workers = 12
	address, conn := freshPostgres(t)
	address.RawQuery = "pool_max_conns=2"
	_, err := conn.Exec(t.Context(), "SELECT pg_advisory_lock(1)")
	check(t, err)
	target := open(t, Spec{Address: address.String(), Query: "SELECT pg_advisory_xact_lock_shared(1)", Conns: workers})
	if target.SpareConns < 50 || target.SpareConns > 180 {
		t.Errorf("a server of 200 connections has %d to spare", target.SpareConns)
	}
	whileHeld(t, target, workers, func() (held int) {
		check(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted").Scan(&held))
		return held
	})
}

func TestMongoHasAConnectionForEachWorker(t *testing.T) {
	const workers = 6
	address, db := freshMongo(t)
	address.RawQuery = "maxPoolSize=2"
	_, err := db.Collection("c").InsertOne(t.Context(), bson.M{})
	check(t, err)
	target := open(t, Spec{Address: address.String(), Collection: "c", Filter: `{"$where": "sleep(50000)"}`, Conns: workers})
	whileHeld(t, target, workers, func() int {
		var current struct{ Inprog []bson.Raw }
		command := bson.D{{Key: "currentOp", Value: 1}, {Key: "ns", Value: db.Name() + ".c"}}
		check(t, db.Client().Database("admin").RunCommand(t.Context(), command).Decode(&current))
		return len(current.Inprog)
	})
}

// whileHeld starts n tasks, and cancels them once the server says that it holds n.
func whileHeld(t *testing.T, target *Target, n int, held func() int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	for i := range n {
		tasks.Go(func() { wantError(t, target.Do(ctx, i), "context") })
	}
	for got := held(); got < n; got = held() {
		if ctx.Err() != nil {
			t.Fatalf("only %d of %d tasks reached the server", got, n)
		}
	}
}
