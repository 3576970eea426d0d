package timeline

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/fdw/types"
)

// List is the segments that a user names: a JSON array as Parse reads it, or the path of a
// file that holds one. The file is read anew each time.
type List string

func (l List) inline() bool { return strings.HasPrefix(strings.TrimSpace(string(l)), "[") }

// Folder is where the relative paths in the list start.
func (l List) Folder() string {
	if l.inline() {
		return ""
	}
	return filepath.Dir(string(l))
}

// List implements Lister.
func (l List) List(context.Context, string, Interval) ([]byte, error) { return l.read() }

func (l List) read() ([]byte, error) {
	if l.inline() {
		return []byte(l), nil
	}
	list, err := os.ReadFile(string(l))
	return bytes.TrimPrefix(list, []byte("\uFEFF")), objects.Explain(err, "read the segment list")
}

// Datasources names, in order, those that the list has segments of.
func (l List) Datasources() ([]string, error) {
	list, err := l.read()
	if err != nil {
		return nil, err
	}
	segments, err := Parse(list)
	if err != nil {
		return nil, types.Errorf(pgerrcode.DataCorrupted, "the segment list is not valid: %v", err)
	}
	var names []string
	for _, s := range segments {
		names = append(names, s.DataSource)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Close implements Lister.
func (List) Close() {}
