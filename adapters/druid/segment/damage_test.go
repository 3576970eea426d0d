package segment_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/segment/segmenttest"
	"github.com/pgweave/pgweave/fdw/types"
)

const chunk = "00000.smoosh"

func write(t testing.TB, table segmenttest.Table) (dir string) {
	t.Helper()
	dir = t.TempDir()
	_, err := table.Write(t.Context(), dir)
	must(t, err)
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t testing.TB, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return data
}

func wantError(t *testing.T, err error, code, part string) {
	t.Helper()
	cause, ok := errors.AsType[*types.Error](err)
	if !ok || cause.Code != code || !strings.HasPrefix(cause.Message, "Druid segment clicks_1 ") || !strings.Contains(cause.Message, part) {
		t.Errorf("got %#v; want %s, with the segment's name and %q", err, code, part)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) }
	}
	cut := func(data []byte) []byte { return data[:len(data)-1] }
	remove := func([]byte) []byte { return nil }
	for _, c := range []struct {
		file       string
		change     func([]byte) []byte
		code, part string
	}{
		{"version.bin", replace("\x09", "\x0B"), pgerrcode.FeatureNotSupported, "format version 11"},
		{"version.bin", cut, pgerrcode.DataCorrupted, "cut short"},
		{"version.bin", remove, pgerrcode.DataCorrupted, "neither version.bin"},
		{"meta.smoosh", cut, pgerrcode.DataCorrupted, "cut short"},
		{"meta.smoosh", remove, pgerrcode.DataCorrupted, "meta.smoosh is missing"},
		{"meta.smoosh", replace("\ntext,", "\ntxet,"), pgerrcode.DataCorrupted, `"text" is missing`},
		{chunk, cut, pgerrcode.DataCorrupted, "past the end"},
		{chunk, remove, pgerrcode.DataCorrupted, chunk + " is missing"},
		{chunk, replace("stringDictionary", "stringDictionar2"), pgerrcode.FeatureNotSupported, `"stringDictionar2"`},
		{chunk, replace(`{"valueType"`, `["valueType"`), pgerrcode.DataCorrupted, "bad JSON"},
	} {
		t.Run(c.file+" "+c.part, func(t *testing.T) {
			dir := write(t, segmenttest.Random(1, 50, "text"))
			data, path := c.change(contents(t, dir, c.file)), filepath.Join(dir, c.file)
			if must(t, os.Remove(path)); data != nil {
				must(t, os.WriteFile(path, data, 0o600))
			}
			s, err := segment.Open(dir, "clicks_1")
			if err == nil {
				defer s.Close()
				_, err = segmenttest.Read(s)
			}
			wantError(t, err, c.code, c.part)
		})
	}
	_, err := segment.Open(filepath.Join(t.TempDir(), "gone"), "clicks_1")
	wantError(t, err, pgerrcode.UndefinedFile, "is missing")
}

func TestFileCutWhileMapped(t *testing.T) {
	dir := write(t, segmenttest.Random(1, 20_000, "double", "many", "record"))
	whole, path := contents(t, dir, chunk), filepath.Join(dir, chunk)
	// The last cut leaves every page, so nothing faults.
	for _, size := range []int{0, 5000, len(whole) / 5, len(whole) / 2, len(whole) - 1} {
		must(t, os.WriteFile(path, whole, 0o600))
		s, err := segment.Open(dir, "clicks_1")
		must(t, err)
		_, err = segmenttest.Read(s)
		must(t, err)
		must(t, os.Truncate(path, int64(size)))
		_, err = segmenttest.Read(s)
		wantError(t, err, pgerrcode.IOError, "cut short while it was open")
		s.Close()
	}
}

func TestCheckSeesDeletionAndReplacement(t *testing.T) {
	table := segmenttest.Random(1, 100, "text")
	dir := write(t, table)
	s, err := segment.Open(dir, "clicks_1")
	must(t, err)
	defer s.Close()
	must(t, s.Check())
	must(t, os.RemoveAll(dir))
	wantError(t, s.Check(), pgerrcode.IOError, "deleted")
	must(t, table.ByTime().Compare(s))
	must(t, os.Rename(write(t, table), dir))
	wantError(t, s.Check(), pgerrcode.IOError, "replaced")
}

func TestCloseWaitsForGuards(t *testing.T) {
	table := segmenttest.Random(1, 100, "text")
	s, err := segment.Open(write(t, table), "clicks_1")
	must(t, err)
	must(t, s.Guard(func() error {
		s.Close()
		return table.ByTime().Compare(s)
	}))
	wantError(t, s.Guard(func() error { return nil }), pgerrcode.InternalError, "closed")
}

func survive(t *testing.T, meta, data []byte) (refused bool) {
	refused, err := segmenttest.Survive(len(meta)+len(data), func(name string) (*segment.Segment, error) {
		if len(meta) == 0 {
			return segment.OpenFiles(name, map[string][]byte{"druid.segment": data})
		}
		return segment.OpenFiles(name, map[string][]byte{"version.bin": {0, 0, 0, 9}, "meta.smoosh": meta, chunk: data})
	})
	must(t, err)
	return refused
}

var sampleColumns = []string{"float", "bits12", "table3", "text", "multi", "doubles", "texts", "document"}

func TestEveryByteDamaged(t *testing.T) {
	for _, column := range sampleColumns {
		dir := write(t, segmenttest.Random(2, 6, column))
		meta, data := contents(t, dir, "meta.smoosh"), contents(t, dir, chunk)
		refusals := 0
		for _, file := range [][]byte{meta, data} {
			for i, old := range file {
				for _, file[i] = range []byte{0, 0x7F, 0xFF, old + 1} {
					if survive(t, meta, data) {
						refusals++
					}
				}
				file[i] = old
			}
		}
		if refusals < len(data) {
			t.Errorf("%s: only %d changes to %d bytes were refused", column, refusals, len(data))
		}
	}
}

// FuzzSegment takes an empty table of contents for the format v10.
func FuzzSegment(f *testing.F) {
	for _, column := range sampleColumns {
		dir := write(f, segmenttest.Random(3, 10, column))
		f.Add(contents(f, dir, "meta.smoosh"), contents(f, dir, chunk))
	}
	f.Add([]byte{}, []byte("\x0A\xFE\x02\x00\x00\x00{}"))
	f.Fuzz(func(t *testing.T, meta, data []byte) { survive(t, meta, data) })
}
