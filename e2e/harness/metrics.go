package harness

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Get gives the status and the body of a page on the HTTP port.
func (p *Proxy) Get(t testing.TB, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get("http://" + p.HTTP + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// Metric reads one series, written as in pgweave_source_rows_total{server="crm"}. One that is absent fails the test.
func (p *Proxy) Metric(t testing.TB, series string) int {
	t.Helper()
	_, page := p.Get(t, "/metrics")
	_, rest, _ := strings.Cut(page, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("there is no metric %s", series)
	}
	return int(value)
}

// AwaitMetric waits until a series has a value from least to most.
func (p *Proxy) AwaitMetric(t testing.TB, series string, least, most int) {
	t.Helper()
	Await(t, series, func() int { return p.Metric(t, series) }, least, most)
}

// AwaitNoSpill waits until the temporary files are gone. The engine keeps an empty one as a mark.
func (p *Proxy) AwaitNoSpill(t testing.TB) {
	t.Helper()
	p.AwaitMetric(t, `pgweave_spill_used_bytes{by="engine"}`, 0, 0)
	p.AwaitMetric(t, `pgweave_spill_used_bytes{by="buffers"}`, 0, 0)
	Await(t, "spill files", func() int {
		files, err := os.ReadDir(filepath.Join(p.DataDir, "spill"))
		if err != nil {
			t.Fatal(err)
		}
		return len(slices.DeleteFunc(files, func(file os.DirEntry) bool { return strings.HasSuffix(file.Name(), "_owner") }))
	}, 0, 0)
}

// Await polls until a count is from least to most.
func Await(t testing.TB, what string, count func() int, least, most int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if n := count(); n >= least && n <= most {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s: still %d, and not from %d to %d", what, n, least, most)
		}
	}
}
