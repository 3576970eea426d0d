package testserver

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

// JSON is an object in a request.
type JSON = map[string]any

// Call sends request, unless it is nil, and decodes the answer into reply, unless that is nil.
func (*DruidCluster) Call(method, address string, request, reply any) error {
	var body []byte
	var err error
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	call, err := http.NewRequest(method, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	call.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch body, err = io.ReadAll(response.Body); {
	case err != nil || response.StatusCode >= http.StatusMultipleChoices:
		return errors.Join(err, fmt.Errorf("%s %s: %s %.2000s", method, address, response.Status, body))
	case reply == nil || len(body) == 0:
		return nil
	}
	return json.Unmarshal(body, reply)
}

// Datasource makes up a name that starts with prefix. The datasource is dropped with the test.
func (c *DruidCluster) Datasource(t testing.TB, prefix string) string {
	name := prefix + "_" + strings.ToLower(rand.Text()[:8])
	t.Cleanup(func() { _ = c.Call(http.MethodDelete, c.DatasourceURL(name), nil, nil) }) // it may never have been made
	return name
}

// DatasourceURL is a datasource's address at the coordinator.
func (c *DruidCluster) DatasourceURL(name string) string {
	return c.Coordinator + "/druid/coordinator/v1/datasources/" + url.PathEscape(name)
}

// Ingestion is a batch task. By default it has no rollup and daily segments, discovers the
// columns' types, and replaces the days that it has rows for.
type Ingestion struct {
	Datasource string
	Rows       string // a JSON object on each line, whose __time is ISO text or milliseconds
	Dimensions []any  // names of strings, or objects such as JSON{"name": "n", "type": "long"}
	Metrics    []any
	// These add to, or override, the parts of the spec with the same names.
	DimensionsSpec, GranularitySpec, IOConfig, TuningConfig JSON
}

func with(defaults, overrides JSON) JSON {
	maps.Copy(defaults, overrides)
	return defaults
}

func (i Ingestion) dataSchema() JSON {
	return JSON{
		"dataSource":      i.Datasource,
		"timestampSpec":   JSON{"column": "__time", "format": "auto"},
		"dimensionsSpec":  with(JSON{"dimensions": i.Dimensions, "useSchemaDiscovery": i.Dimensions == nil}, i.DimensionsSpec),
		"metricsSpec":     i.Metrics,
		"granularitySpec": with(JSON{"segmentGranularity": "day", "queryGranularity": "none", "rollup": false}, i.GranularitySpec),
	}
}

// Task is the task as the overlord takes it.
func (i Ingestion) Task() JSON {
	return JSON{"type": "index", "spec": JSON{
		"dataSchema":   i.dataSchema(),
		"ioConfig":     with(JSON{"type": "index", "inputSource": JSON{"type": "inline", "data": i.Rows}, "inputFormat": JSON{"type": "json"}}, i.IOConfig),
		"tuningConfig": with(JSON{"type": "index", "maxParseExceptions": 0}, i.TuningConfig),
	}}
}

// Ingest runs tasks side by side, and waits until the broker serves their rows.
func (c *DruidCluster) Ingest(t testing.TB, ingestions ...Ingestion) {
	t.Helper()
	var tasks []JSON
	for _, i := range ingestions {
		tasks = append(tasks, i.Task())
	}
	err := c.RunTasks(tasks...)
	for _, i := range ingestions {
		if err == nil {
			err = c.AwaitServed(i.Datasource)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

// RunTasks submits tasks, and waits until all have succeeded.
func (c *DruidCluster) RunTasks(tasks ...JSON) error {
	submitted := make([]struct{ Task string }, len(tasks))
	for i, task := range tasks {
		if err := c.Call(http.MethodPost, c.Coordinator+"/druid/indexer/v1/task", task, &submitted[i]); err != nil {
			return err
		}
	}
	for _, s := range submitted {
		var reply struct {
			Status struct{ Status, ErrorMsg string }
		}
		if err := Poll("the end of task "+s.Task, func() (bool, error) {
			err := c.Call(http.MethodGet, c.Coordinator+"/druid/indexer/v1/task/"+url.PathEscape(s.Task)+"/status", nil, &reply)
			return reply.Status.Status == "SUCCESS" || reply.Status.Status == "FAILED", err
		}); err != nil {
			return err
		}
		if reply.Status.Status == "FAILED" {
			return fmt.Errorf("task %s failed: %s", s.Task, reply.Status.ErrorMsg)
		}
	}
	return nil
}

// AwaitServed waits until the broker serves each segment of a datasource that is published and not replaced.
func (c *DruidCluster) AwaitServed(datasource string) error {
	const eternity = "-146136543-09-08T08:23:32.096Z/146140482-04-24T15:36:27.903Z"
	return Poll("the segments of "+datasource, func() (bool, error) {
		var percent map[string]float64
		var loaded []string
		var known [][]string
		err := c.Call(http.MethodGet, c.DatasourceURL(datasource)+"/loadstatus?forceMetadataRefresh=true&interval="+eternity, nil, &percent)
		if err != nil || percent[datasource] < 100 {
			return false, err
		}
		err = errors.Join(
			c.Call(http.MethodGet, c.DatasourceURL(datasource)+"/segments", nil, &loaded),
			c.SQL(&known, "SELECT segment_id FROM sys.segments WHERE is_available = 1 AND datasource = ?", datasource),
		)
		for _, row := range known {
			loaded = slices.DeleteFunc(loaded, func(id string) bool { return id == row[0] })
		}
		return len(loaded) == 0, err
	})
}

// SQL runs a query of Druid's own SQL, and decodes its rows, which are arrays.
func (c *DruidCluster) SQL(rows any, query string, texts ...string) error {
	parameters := []JSON{}
	for _, text := range texts {
		parameters = append(parameters, JSON{"type": "VARCHAR", "value": text})
	}
	return c.Call(http.MethodPost, c.Broker+"/druid/v2/sql", JSON{"query": query, "parameters": parameters, "resultFormat": "array"}, rows)
}

// Poll calls done until it reports true or fails.
func Poll(what string, done func() (bool, error)) error {
	patience := time.Hour // for a benchmark's large tasks
	if testing.Testing() {
		patience = 5 * time.Minute
	}
	for start := time.Now(); time.Since(start) < patience; time.Sleep(200 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}
