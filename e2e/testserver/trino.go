package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// trinoHomes gives each version's Java and its own folder, within the cache.
var trinoHomes = map[string]struct{ java, home string }{
	"434": {"trino434", "trino434/opt/trino-server"},
	"476": {"java25", "trino476"},
}

// Trino is a running Trino of one node. It refuses queries for some seconds after it starts.
type Trino struct {
	*Process
	URL string
}

// StartTrino starts version 434 or 476 with catalogs, each given as the text of its properties file.
func StartTrino(version string, catalogs map[string]string) (*Trino, error) {
	paths, ok := trinoHomes[version]
	if !ok {
		return nil, fmt.Errorf("there is no Trino %s: choose 434 or 476", version)
	}
	java, errJava := Program(paths.java, "java")
	home, errHome := CacheDir(paths.home)
	dir, errDir := TempDir("trino")
	port, errPort := FreePort()
	if err := errors.Join(errJava, errHome, errDir, errPort); err != nil {
		return nil, err
	}
	t := &Trino{URL: fmt.Sprintf("http://127.0.0.1:%d", port)}
	config := fmt.Sprintf(`coordinator=true
node-scheduler.include-coordinator=true
node.environment=bench
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=%d
http-server.log.enabled=false
discovery.uri=%s
query.max-memory-per-node=4GB
`, port, t.URL)
	errs := []error{
		os.MkdirAll(filepath.Join(dir, "etc", "catalog"), 0o700), os.Mkdir(filepath.Join(dir, "plugin"), 0o700),
		os.WriteFile(filepath.Join(dir, "etc", "config.properties"), []byte(config), 0o600),
	}
	for name, properties := range catalogs {
		errs = append(errs, os.WriteFile(filepath.Join(dir, "etc", "catalog", name+".properties"), []byte(properties), 0o600))
	}
	// The PostgreSQL connector needs the geometry type.
	for _, plugin := range []string{"mongodb", "mysql", "postgresql", "geospatial"} {
		errs = append(errs, os.Symlink(filepath.Join(home, "plugin", plugin), filepath.Join(dir, "plugin", plugin)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	cmd := exec.Command(java, "-server", "-Xmx6G", "-XX:+UseG1GC", "-XX:G1HeapRegionSize=32M", "-XX:ReservedCodeCacheSize=512M",
		"-XX:PerMethodRecompilationCutoff=10000", "-XX:PerBytecodeRecompilationCutoff=10000", "-XX:+ExitOnOutOfMemoryError",
		"-Djdk.attach.allowAttachSelf=true", "-Djdk.nio.maxCachedBufferSize=2000000", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC",
		"-Dconfig=etc/config.properties", "-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer")
	cmd.Dir = dir
	var err error
	if t.Process, err = Start(cmd, syscall.SIGKILL); err != nil {
		return nil, err
	}
	return t, t.Await(func(context.Context) error {
		response, err := http.Get(t.URL + "/v1/info")
		if err == nil {
			err = response.Body.Close()
		}
		return err
	})
}
