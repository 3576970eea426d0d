package catalog_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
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

func TestFormat1KeepsItsAdministrator(t *testing.T) {
	file, _ := os.ReadFile("testdata/format1/catalog.json")
	_, body, _ := bytes.Cut(bytes.Replace(file, []byte(`"Verifier":""`), []byte(`"Verifier":"kept"`), 1), []byte("\n"))
	dir := t.TempDir()
	file = fmt.Appendf(nil, `{"Format":1,"Checksum":%d}`+"\n%s", crc32.ChecksumIEEE(body), body)
	if err := os.WriteFile(filepath.Join(dir, "catalog.json"), file, 0o600); err != nil {
		t.Fatal(err)
	}
	state, err := catalog.Read(catalog.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	role, imports := state.Role(catalog.Administrator), model.All[*model.Import](state)
	if !state.Consistent() || role.Verifier != "kept" || !role.Superuser || !role.Login || imports[0].Owner != role.OID {
		t.Errorf("the administrator is %+v, and the import %+v", role, imports[0])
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
