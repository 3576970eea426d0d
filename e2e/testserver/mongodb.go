package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"
)

// MongoVersion is an installed MongoDB, by the name of its package.
type MongoVersion string

// The versions. The build of 8.0 is a debug build, too slow for benchmarks.
const (
	Mongo7 MongoVersion = "mongodb7"
	Mongo8 MongoVersion = "mongodb8"
)

// MongoServer is a standalone server, a replica set or a sharded cluster.
type MongoServer struct {
	Hosts      []string // what clients connect to; a replica set's primary is first
	ReplicaSet string
	processes  []*Process
}

var sharedMongo = map[MongoVersion]func() (*MongoServer, error){
	Mongo7: sync.OnceValues(func() (*MongoServer, error) { return StartMongo(Mongo7) }),
	Mongo8: sync.OnceValues(func() (*MongoServer, error) { return StartMongo(Mongo8) }),
}

// MongoDB gives the URL of an empty database on a standalone MongoDB 7.0. The
// tests of one binary share the server.
func MongoDB(t testing.TB) string {
	t.Helper()
	return MongoDBOf(t, Mongo7)
}

// MongoDBOf is MongoDB for any version.
func MongoDBOf(t testing.TB, version MongoVersion) string {
	t.Helper()
	server, err := sharedMongo[version]()
	if err != nil {
		t.Fatal(err)
	}
	return server.URL(newDatabaseName())
}

// ConnectMongo opens the database that a URL names, until the test ends.
func ConnectMongo(t testing.TB, address string) *mongo.Database {
	t.Helper()
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	client, err := mongo.Connect(options.Client().ApplyURI(address))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Disconnect(context.Background()) })
	return client.Database(strings.TrimPrefix(parsed.Path, "/"))
}

// URL is the address of a database.
func (s *MongoServer) URL(database string) string {
	address := "mongodb://" + strings.Join(s.Hosts, ",") + "/" + database
	if s.ReplicaSet != "" {
		address += "?replicaSet=" + s.ReplicaSet
	}
	return address
}

// Stop ends all the server's processes.
func (s *MongoServer) Stop() {
	for _, p := range s.processes {
		p.Stop()
	}
}

// StartMongo starts a standalone server of the caller's own, with more of mongod's arguments.
func StartMongo(version MongoVersion, args ...string) (*MongoServer, error) {
	dir, err := TempDir("mongodb")
	if err != nil {
		return nil, err
	}
	return StartMongoIn(dir, version, append([]string{"--wiredTigerCacheSizeGB", "1"}, args...)...)
}

// StartMongoIn is StartMongo on a folder that may hold data, and with the default cache size.
func StartMongoIn(dir string, version MongoVersion, args ...string) (*MongoServer, error) {
	return startMongoProgram(version, "mongod", append([]string{"--dbpath", dir}, args...))
}

func startMongoProgram(version MongoVersion, name string, args []string) (*MongoServer, error) {
	program, err := Program(string(version), name)
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	args = append(args, "--bind_ip", "127.0.0.1", "--port", strconv.Itoa(port), "--nounixsocket",
		"--setParameter", "enableTestCommands=1", "--setParameter", "diagnosticDataCollectionEnabled=false")
	process, err := Start(exec.Command(program, args...), syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	return &MongoServer{Hosts: []string{fmt.Sprintf("127.0.0.1:%d", port)}, processes: []*Process{process}}, awaitMongo(process)
}

// awaitMongo reads the log, which tells of a server that wants TLS or a password too.
func awaitMongo(process *Process) error {
	return process.Await(func(context.Context) error {
		if !strings.Contains(process.Log(), "Waiting for connections") {
			return errors.New("it is not listening")
		}
		return nil
	})
}

// Restart kills the first process, and starts it on the same data and port.
func (s *MongoServer) Restart() error {
	process, err := s.processes[0].again()
	if err != nil {
		return err
	}
	s.processes[0] = process
	return awaitMongo(process)
}

// StartMongoReplicaSet starts a replica set whose first member is always the primary.
func StartMongoReplicaSet(version MongoVersion, name string, members int, args ...string) (*MongoServer, error) {
	set := &MongoServer{ReplicaSet: name}
	var config bson.A
	for i := range members {
		member, err := StartMongo(version, append([]string{"--replSet", name, "--oplogSize", "100"}, args...)...)
		if err != nil {
			return nil, err
		}
		set.Hosts, set.processes = append(set.Hosts, member.Hosts...), append(set.processes, member.processes...)
		// With the only vote, the first member is elected at once.
		config = append(config, bson.M{"_id": i, "host": member.Hosts[0], "priority": max(0, 1-i), "votes": max(0, 1-i)})
	}
	if _, err := adminCommand(set.Hosts[0], "replSetInitiate", bson.M{"_id": name, "members": config}); err != nil {
		return nil, err
	}
	for i, process := range set.processes {
		err := process.Await(func(context.Context) error {
			hello, err := adminCommand(set.Hosts[i], "hello", 1)
			if err == nil && hello["isWritablePrimary"] != true && (i == 0 || hello["secondary"] != true) {
				err = errors.New("it has not joined its replica set")
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

// StartMongoCluster starts a mongos over the shards "first" and "second". They never delete orphaned documents.
func StartMongoCluster(version MongoVersion) (*MongoServer, error) {
	var sets [3]*MongoServer
	var starting errgroup.Group
	for i, name := range []string{"settings", "first", "second"} {
		role := "--shardsvr"
		if i == 0 {
			role = "--configsvr"
		}
		starting.Go(func() (err error) {
			sets[i], err = StartMongoReplicaSet(version, name, 1, role, "--setParameter", "orphanCleanupDelaySecs=86400")
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		return nil, err
	}
	seed := func(set *MongoServer) string { return set.ReplicaSet + "/" + set.Hosts[0] }
	router, err := startMongoProgram(version, "mongos", []string{"--configdb", seed(sets[0])})
	for i := 0; i < len(sets) && err == nil; i++ {
		if router.processes = append(router.processes, sets[i].processes...); i > 0 {
			_, err = adminCommand(router.Hosts[0], "addShard", seed(sets[i]))
		}
	}
	return router, err
}

func adminCommand(host, name string, value any) (reply bson.M, err error) {
	client, err := mongo.Connect(options.Client().SetHosts([]string{host}).SetDirect(true))
	if err != nil {
		return nil, err
	}
	ctx := context.Background()
	err = client.Database("admin").RunCommand(ctx, bson.D{{Key: name, Value: value}}).Decode(&reply)
	return reply, errors.Join(err, client.Disconnect(ctx))
}
