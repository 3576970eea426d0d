package testserver

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// DruidStream is a datasource that a real-time task fills from a Kafka of its own.
type DruidStream struct {
	t          testing.TB
	cluster    *DruidCluster
	dir, kafka string
	supervisor string // its URL
	topic      string
}

const kafkaProperties = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:%[2]d
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:%[1]d,CONTROLLER://127.0.0.1:%[2]d
log.dirs=log
log.cleaner.enable=false
offsets.topic.replication.factor=1`

// Stream starts Kafka and a supervisor, until the test ends. The ingestion's Rows are the first that are sent.
func (c *DruidCluster) Stream(t testing.TB, i Ingestion) *DruidStream {
	t.Helper()
	s := &DruidStream{t: t, cluster: c, dir: t.TempDir(), topic: "rows", supervisor: c.Coordinator + "/druid/indexer/v1/supervisor/" + url.PathEscape(i.Datasource)}
	s.must(s.startKafka())
	s.Send(i.Rows)
	s.must(c.Call(http.MethodPost, c.Coordinator+"/druid/indexer/v1/supervisor", JSON{"type": "kafka", "spec": JSON{
		"dataSchema": i.dataSchema(),
		"ioConfig": with(JSON{
			"topic": s.topic, "inputFormat": JSON{"type": "json"}, "consumerProperties": JSON{"bootstrap.servers": s.kafka},
			"useEarliestOffset": true, "startDelay": "PT0S", "period": "PT1S",
		}, i.IOConfig),
		"tuningConfig": with(JSON{"type": "kafka"}, i.TuningConfig),
	}}, nil))
	t.Cleanup(func() { s.must(c.Call(http.MethodPost, s.supervisor+"/terminate", nil, nil)) })
	return s
}

// Send produces a JSON object from each line. The broker shows them a little later.
func (s *DruidStream) Send(rows string) {
	s.t.Helper()
	s.must(s.run(rows, "org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", s.kafka, "--topic", s.topic))
}

// Suspend makes the task publish its rows and end. It does not wait for that.
func (s *DruidStream) Suspend() {
	s.t.Helper()
	s.must(s.cluster.Call(http.MethodPost, s.supervisor+"/suspend", nil, nil))
}

func (s *DruidStream) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *DruidStream) startKafka() error {
	ports, err := freePorts("broker", "controller")
	if err != nil {
		return err
	}
	s.kafka = fmt.Sprint("127.0.0.1:", ports["broker"])
	if err := os.WriteFile(filepath.Join(s.dir, "kafka.properties"), fmt.Appendf(nil, kafkaProperties, ports["broker"], ports["controller"]), 0o600); err != nil {
		return err
	}
	if err := s.run("", "kafka.tools.StorageTool", "format", "--cluster-id", "pgweavepgweavepgweaveA", "--config", "kafka.properties"); err != nil {
		return err
	}
	cmd, err := s.command("kafka.Kafka", "kafka.properties")
	if err != nil {
		return err
	}
	server, err := Start(cmd, syscall.SIGKILL)
	if err != nil {
		return err
	}
	s.t.Cleanup(server.Stop)
	return server.Await(func(context.Context) error {
		conn, err := net.Dial("tcp", s.kafka)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (s *DruidStream) command(args ...string) (*exec.Cmd, error) {
	jars, err := CacheDir("kafka4", "jars", "*")
	if err != nil {
		return nil, err
	}
	return javaCommand(s.dir, jars, append(append([]string{"-Xmx384m"}, frugalJava...), args...)...)
}

func (s *DruidStream) run(input string, args ...string) error {
	cmd, err := s.command(args...)
	if err != nil {
		return err
	}
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args[0], err, out)
	}
	return nil
}
