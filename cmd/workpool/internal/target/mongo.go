package target

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/cmd/workpool/internal/weather"
	"github.com/workpool/workpool/sweep"
)

// namespaceExists is MongoDB's error code for a collection that is in the way.
const namespaceExists = 48

func openMongo(ctx context.Context, spec Spec) (*Target, error) {
	if spec.Collection != "" && spec.Filter == "" {
		return nil, errors.New("--collection needs --filter; '{}' finds every document")
	}
	text, table, err := spec.orDemo(spec.Filter, demoFilter)
	if err != nil {
		return nil, err
	}
	template, err := table.JSON(text)
	if err != nil {
		return nil, fmt.Errorf("--filter: %w", err)
	}
	filter := func(row params.Row) (doc bson.D, err error) {
		if err := bson.UnmarshalExtJSON([]byte(template.Fill(row)), false, &doc); err != nil {
			return nil, fmt.Errorf("%s--filter: %w", table.Where(row), err)
		}
		return doc, nil
	}
	for _, row := range table.Rows {
		if _, err := filter(row); err != nil {
			return nil, err
		}
	}

	db, name, err := connectMongo(ctx, spec)
	if err != nil {
		return nil, err
	}
	// A find in a collection that is not there succeeds, and very quickly. A user who
	// may not list collections gets the benefit of the doubt.
	collection := db.Collection(cmp.Or(spec.Collection, DemoName))
	if found, err := exists(ctx, collection); err == nil && !found {
		disconnect(db)
		if spec.Collection == "" {
			return nil, errNoDemo("--collection and --filter")
		}
		return nil, fmt.Errorf("database %q has no collection %q", db.Name(), collection.Name())
	}

	return &Target{
		Description: sweep.Target{Name: name, Task: collection.Name() + ".find(" + text + ")"},
		params:      table,
		close:       func() { disconnect(db) },
		do: func(ctx context.Context, row params.Row) error {
			doc, err := filter(row)
			if err != nil {
				return err
			}
			cursor, err := collection.Find(ctx, doc)
			if err != nil {
				return err
			}
			defer cursor.Close(ctx)
			found, err := drain(func() bool { return cursor.Next(ctx) }, cursor.Err)
			sweep.AddRows(ctx, found)
			return err
		},
	}, nil
}

// connectMongo returns the URL's database, or "test" as the MongoDB shell does.
func connectMongo(ctx context.Context, spec Spec) (db *mongo.Database, name string, err error) {
	if name, err = publicURL(spec.Address); err != nil {
		return nil, "", err
	}
	// A retry would hide a failure. The driver also limits how many connections it opens at a
	// time, to 2.
	opts := options.Client().SetServerSelectionTimeout(connectTimeout).ApplyURI(spec.Address).
		SetRetryReads(false).SetMaxAdaptiveRetries(0).
		SetMinPoolSize(0).SetMaxPoolSize(uint64(spec.Conns)).SetMaxConnecting(uint64(spec.Conns))
	if spec.TLSCA != "" {
		opts.TLSConfig = cmp.Or(opts.TLSConfig, &tls.Config{})
		if opts.TLSConfig.RootCAs, err = spec.authorities(); err != nil {
			return nil, "", err
		}
	}
	client, err := mongo.Connect(opts)
	if err != nil {
		return nil, "", fmt.Errorf("bad MongoDB URL: %w", err)
	}
	_, hosts, _ := strings.Cut(name, "://")
	_, path, _ := strings.Cut(hosts, "/")
	dbName, _ := url.PathUnescape(path) // the driver has checked it
	db = client.Database(cmp.Or(dbName, "test"))
	if err := client.Ping(ctx, nil); err != nil {
		disconnect(db)
		return nil, "", cannotConnect(name, mongoCauses(err))
	}
	return db, name, nil
}

// mongoCauses picks each server's part out of the driver's report on the whole deployment.
func mongoCauses(err error) (causes []string) {
	selection, ok := errors.AsType[topology.ServerSelectionError](err)
	if !ok {
		return []string{err.Error()}
	}
	for _, server := range selection.Desc.Servers {
		cause := "answered, but is not suitable: it is a " + server.Kind.String()
		if network, ok := errors.AsType[*net.OpError](server.LastError); ok {
			cause = network.Err.Error()
		} else if server.LastError != nil {
			cause = server.LastError.Error()
		} else if server.Kind == description.Unknown {
			cause = "did not answer in time"
		}
		causes = append(causes, server.Addr.String()+": "+cause)
	}
	if len(causes) == 0 {
		return []string{"no host is a member of that replica set"}
	}
	return causes
}

func disconnect(db *mongo.Database) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout/3)
	defer cancel()
	_ = db.Client().Disconnect(ctx) // the server drops what is left
}

func exists(ctx context.Context, c *mongo.Collection) (bool, error) {
	names, err := c.Database().ListCollectionNames(ctx, bson.M{"name": c.Name()})
	return len(names) > 0, err
}

// loadMongo fills a collection of its own and then renames it, since creating a
// collection that exists is no error, and renaming onto one is.
func loadMongo(ctx context.Context, spec Spec, readings []weather.Reading) error {
	db, _, err := connectMongo(ctx, spec)
	if err != nil {
		return err
	}
	defer disconnect(db)

	draft := db.Collection(DemoName + "_" + bson.NewObjectID().Hex())
	defer draft.Drop(context.WithoutCancel(ctx)) //nolint:errcheck // the load's own error says more
	if _, err := draft.InsertMany(ctx, readings); err != nil {
		return err
	}
	if _, err := draft.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.M{"region": 1}}); err != nil {
		return err
	}
	err = db.Client().Database("admin").RunCommand(ctx, bson.D{
		{Key: "renameCollection", Value: db.Name() + "." + draft.Name()},
		{Key: "to", Value: db.Name() + "." + DemoName},
	}).Err()
	if failure := (mongo.CommandError{}); errors.As(err, &failure) && failure.Code == namespaceExists {
		return errDemoExists
	}
	return err
}
