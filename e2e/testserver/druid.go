package testserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// DruidVariable holds a DruidCluster as JSON. Tests then use that running cluster, and start none.
const DruidVariable = "TEST_DRUID"

// DruidCluster is a Druid 33 on loopback. Calls without credentials may do anything.
type DruidCluster struct {
	Broker      string // http://host:port
	Coordinator string // it is the overlord too
	DeepStorage string // a folder

	// A cluster for benchmarks has none of these.
	Metadata  string // the URL of a PostgreSQL database, with credentials
	Password  string // of the user admin, for basic authentication
	TLSBroker string // https://host:port
	CAFile    string // the certificate of TLSBroker

	processes []*Process
}

var sharedDruid = sync.OnceValues(func() (*DruidCluster, error) {
	if running := os.Getenv(DruidVariable); running != "" {
		var c DruidCluster
		return &c, json.Unmarshal([]byte(running), &c)
	}
	return StartDruid(DruidOptions{})
})

// Druid gives the cluster that the tests of one binary share. Each test uses datasources of its own.
func Druid(t testing.TB) *DruidCluster {
	t.Helper()
	c, err := sharedDruid()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// URL is the address of a foreign server for the cluster.
func (c *DruidCluster) URL() string { return strings.Replace(c.Broker, "http", "druid", 1) }

// Stop ends the cluster.
func (c *DruidCluster) Stop() {
	for _, p := range c.processes {
		p.Stop()
	}
}

// DruidOptions set up a cluster of the caller's own.
type DruidOptions struct {
	// Benchmark gives Java its optimising compiler and more memory, and keeps the metadata in Dir.
	Benchmark  bool
	Dir        string   // for all its data; a temporary folder by default
	Properties []string // such as "druid.storage.zip=true"
}

const druidProperties = `druid.host=127.0.0.1
druid.bindOnHost=true
druid.extensions.loadList=[]
druid.indexer.logs.directory=task-logs
druid.lookup.enableLookupSyncOnStartup=false
druid.processing.numThreads=2
druid.processing.numMergeBuffers=4
druid.coordinator.asOverlord.enabled=true
druid.coordinator.asOverlord.overlordService=druid/overlord
druid.coordinator.startDelay=PT1S
druid.coordinator.period=PT1S
druid.manager.segments.pollDuration=PT1S
druid.manager.rules.pollDuration=PT1S
druid.indexer.queue.startDelay=PT0S
druid.indexer.storage.type=metadata
druid.indexer.task.baseDir=tasks
druid.sql.planner.metadataRefreshPeriod=PT1S
druid.sql.planner.metadataSegmentPollPeriod=1000`

const druidSecurity = `druid.auth.authenticatorChain=["basic","anonymous"]
druid.auth.authenticator.basic.type=basic
druid.auth.authenticator.basic.initialAdminPassword=%s
druid.auth.authenticator.basic.authorizerName=basic
druid.auth.authenticator.basic.credentialIterations=1
druid.auth.authenticator.anonymous.type=anonymous
druid.auth.authenticator.anonymous.authorizerName=allowAll
druid.auth.authorizers=["basic","allowAll"]
druid.auth.authorizer.basic.type=basic
druid.auth.authorizer.allowAll.type=allowAll
druid.auth.basic.common.pollingPeriod=2000
druid.auth.basic.common.maxRandomDelay=500`

// StartDruid starts ZooKeeper, a coordinator, a broker, a historical and an indexer.
func StartDruid(o DruidOptions) (c *DruidCluster, err error) {
	if o.Dir == "" {
		if o.Dir, err = TempDir("druid"); err != nil {
			return nil, err
		}
	}
	ports, err := freePorts("zookeeper", "derby", "tls", "broker", "coordinator", "historical", "indexer")
	if err := errors.Join(err, os.MkdirAll(o.Dir, 0o700)); err != nil {
		return nil, err
	}
	c = &DruidCluster{
		Broker: fmt.Sprint("http://127.0.0.1:", ports["broker"]), Coordinator: fmt.Sprint("http://127.0.0.1:", ports["coordinator"]),
		DeepStorage: filepath.Join(o.Dir, "segments"),
	}
	properties := []string{druidProperties, fmt.Sprint("druid.zk.service.host=127.0.0.1:", ports["zookeeper"]), "druid.storage.storageDirectory=" + c.DeepStorage}
	flags := map[string][]string{
		"broker": {"-Xmx1g"}, "coordinator": {"-Xmx512m"}, "indexer": {"-Xmx3g"},
		"historical": {"-Xmx1g", `-Ddruid.segmentCache.locations=[{"path":"cache","maxSize":"20g"}]`},
	}
	var common []string
	if o.Benchmark {
		properties = append(properties, "druid.processing.buffer.sizeBytes=100MiB", "druid.worker.capacity=2", fmt.Sprintf(`druid.metadata.storage.connector.host=127.0.0.1
druid.metadata.storage.connector.port=%d
druid.metadata.storage.connector.connectURI=jdbc:derby://127.0.0.1:%[1]d/metadata;create=true`, ports["derby"]))
	} else {
		common, c.Password = frugalJava, rand.Text()
		metadata, errMetadata := c.usePostgres()
		tls, errTLS := c.useTLS(o.Dir, ports["tls"])
		if err := errors.Join(errMetadata, errTLS); err != nil {
			return nil, err
		}
		flags["broker"] = append(flags["broker"], tls...)
		properties = append(properties, "druid.processing.buffer.sizeBytes=16MiB", "druid.worker.capacity=6", metadata, fmt.Sprintf(druidSecurity, c.Password))
	}
	zookeeper := fmt.Sprintf("dataDir=zookeeper\nclientPortAddress=127.0.0.1\nclientPort=%d\nadmin.enableServer=false\nforceSync=no\n", ports["zookeeper"])
	if err := errors.Join(
		os.RemoveAll(filepath.Join(o.Dir, "zookeeper")), // it would remember the servers of an earlier run
		os.WriteFile(filepath.Join(o.Dir, "zoo.cfg"), []byte(zookeeper), 0o600),
		os.WriteFile(filepath.Join(o.Dir, "common.runtime.properties"), []byte(strings.Join(append(properties, o.Properties...), "\n")), 0o600),
		c.startJava(o.Dir, frugalJava, "-Xmx128m", "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"),
	); err != nil {
		return nil, err
	}
	for role, own := range flags {
		err = errors.Join(err, c.startJava(o.Dir, append(own, common...), "-Ddruid.service=druid/"+role, fmt.Sprint("-Ddruid.plaintextPort=", ports[role]),
			"org.apache.druid.cli.Main", "server", role))
	}
	if err == nil {
		err = c.await()
	}
	if err == nil && c.Password != "" {
		// The first password is hashed 10,000 times at each call, whatever credentialIterations says.
		err = c.Call(http.MethodPost, c.Coordinator+"/druid-ext/basic-security/authentication/db/basic/users/admin/credentials", JSON{"password": c.Password}, nil)
	}
	if err != nil {
		c.Stop()
	}
	return c, err
}

// frugalJava starts in half the time, and runs short tests with less CPU.
var frugalJava = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms128m"}

// freePorts finds a different port for each name.
func freePorts(names ...string) (map[string]int, error) {
	ports, taken := map[string]int{}, map[int]bool{0: true}
	for _, name := range names {
		for taken[ports[name]] {
			var err error
			if ports[name], err = FreePort(); err != nil {
				return nil, err
			}
		}
		taken[ports[name]] = true
	}
	return ports, nil
}

func (c *DruidCluster) usePostgres() (properties string, err error) {
	server, err := sharedPostgres()
	if err != nil {
		return "", err
	}
	name := newDatabaseName()
	c.Metadata = server.URL(name)
	return fmt.Sprintf(`druid.metadata.storage.type=postgresql
druid.metadata.storage.connector.connectURI=jdbc:postgresql://127.0.0.1:%d/%s
druid.metadata.storage.connector.user=postgres
druid.metadata.storage.connector.password=%s`, server.Port, name, server.Password), server.Exec("postgres", "CREATE DATABASE "+name)
}

func (c *DruidCluster) useTLS(dir string, port int) (flags []string, err error) {
	keytool, err := Program("java17", "keytool")
	if err != nil {
		return nil, err
	}
	c.TLSBroker, c.CAFile = fmt.Sprint("https://127.0.0.1:", port), filepath.Join(dir, "broker.pem")
	store := filepath.Join(dir, "broker.p12")
	for _, args := range [][]string{
		{"-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"},
		{"-exportcert", "-rfc", "-file", c.CAFile},
	} {
		if out, err := exec.Command(keytool, append(args, "-alias", "broker", "-keystore", store, "-storepass", "secret")...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("keytool: %w\n%s", err, out)
		}
	}
	return []string{
		"-Ddruid.enableTlsPort=true", fmt.Sprint("-Ddruid.tlsPort=", port), "-Ddruid.server.https.keyStorePath=" + store,
		"-Ddruid.server.https.keyStoreType=PKCS12", "-Ddruid.server.https.keyStorePassword=secret", "-Ddruid.server.https.certAlias=broker",
	}, nil
}

func (c *DruidCluster) startJava(dir string, flags []string, args ...string) error {
	home, err := CacheDir("druid33")
	if err != nil {
		return err
	}
	cmd, err := javaCommand(dir, fmt.Sprintf(".:%s/classes:%[1]s/jars/*", home), flags...)
	if err != nil {
		return err
	}
	for _, pkg := range []string{"java.nio", "sun.nio.ch", "jdk.internal.ref", "jdk.internal.misc", "java.io", "java.lang"} {
		cmd.Args = append(cmd.Args, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	cmd.Args = append(append(cmd.Args, "--add-opens=jdk.management/com.sun.management.internal=ALL-UNNAMED", "-XX:MaxDirectMemorySize=1g",
		"-Dcom.amazonaws.sdk.disableEc2Metadata=true", "-Daws.region=us-east-1"), args...)
	p, err := Start(cmd, syscall.SIGKILL)
	if err == nil {
		c.processes = append(c.processes, p)
	}
	return err
}

func javaCommand(dir, classPath string, flags ...string) (*exec.Cmd, error) {
	java, err := Program("java17", "java")
	if err != nil {
		return nil, fmt.Errorf("run `make druid`: %w", err)
	}
	cmd := exec.Command(java, append([]string{"-cp", classPath, "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8", "-Djava.io.tmpdir=" + dir}, flags...)...)
	cmd.Dir = dir
	return cmd, nil
}

func (c *DruidCluster) await() error {
	return c.processes[0].Await(func(context.Context) error {
		for _, p := range c.processes[1:] {
			if p.Exited() {
				c.processes[0].Stop()
				return errors.New(p.LogTail())
			}
		}
		var workers, historicals []any
		if err := errors.Join(
			c.Call(http.MethodGet, c.Coordinator+"/druid/indexer/v1/workers", nil, &workers),
			c.Call(http.MethodGet, c.Coordinator+"/druid/coordinator/v1/tiers", nil, &historicals),
		); err != nil || len(workers) == 0 || len(historicals) == 0 {
			return errors.Join(err, errors.New("the indexer or the historical has not joined"))
		}
		return c.Call(http.MethodPost, c.Broker+"/druid/v2/sql", JSON{"query": "SELECT 1"}, nil)
	})
}
