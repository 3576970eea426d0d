package catalog_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// The file's fields are those of Go types, so renaming one of these needs a new format.
func TestFormat1IsReadWithoutLoss(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "catalog.json")
	before, _ := os.ReadFile(path)
	store, err := catalog.Open(catalog.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	err = store.Update(func(state *model.State) (*model.State, error) { return state.With(state.Server("crm")), nil })
	if after, _ := os.ReadFile(path); err != nil || !within(contents(t, before), contents(t, after)) {
		t.Errorf("%v\nread  %s\nwrote %s", err, before, after)
	}
}

func contents(t *testing.T, file []byte) (parsed any) {
	t.Helper()
	_, body, _ := bytes.Cut(file, []byte("\n"))
	if err := json.Unmarshal(body, &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// within compares JSON values, of which the later may have more fields.
func within(earlier, later any) bool {
	switch earlier := earlier.(type) {
	case []any:
		later, _ := later.([]any)
		return slices.EqualFunc(earlier, later, within)
	case map[string]any:
		later, _ := later.(map[string]any)
		for name, value := range earlier {
			if !within(value, later[name]) {
				return false
			}
		}
		return true
	}
	return earlier == later || earlier == "" && later == nil
}
