package catalog

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/pgweave/pgweave/internal/catalog/model"
)

// The catalog's file is two lines of JSON: a header, and the contents that it
// vouches for. It is replaced as a whole, so a crash leaves the old or the new one.
const (
	fileName   = "catalog.json"
	lockName   = "catalog.lock"
	fileFormat = 2
)

type header struct {
	Format   int
	Checksum uint32
}

// settings is what the file holds besides the objects.
type settings struct {
	Init     InitRecord `json:",omitempty"`
	DecoyKey string     `json:",omitempty"`
}

// InitRecord holds, by a digest of each statement of --init that has run, the
// objects that it made or changed.
type InitRecord map[string][]uint32

type contents struct {
	settings
	Verifier  string            `json:",omitempty"` // the administrator's, in format 1
	LastOID   uint32            `json:",omitempty"`
	Database  *model.Database   `json:",omitempty"`
	Roles     []*model.Role     `json:",omitempty"`
	Servers   []*model.Server   `json:",omitempty"`
	Mappings  []*model.Mapping  `json:",omitempty"`
	Schemas   []*model.Schema   `json:",omitempty"`
	Imports   []*model.Import   `json:",omitempty"`
	Relations []*model.Relation `json:",omitempty"`
}

func contentsOf(objects []model.Object) *contents {
	c := &contents{}
	for _, object := range objects {
		switch o := object.(type) {
		case *model.Database:
			c.Database = o
		case *model.Role:
			c.Roles = append(c.Roles, o)
		case *model.Server:
			c.Servers = append(c.Servers, o)
		case *model.Mapping:
			c.Mappings = append(c.Mappings, o)
		case *model.Schema:
			c.Schemas = append(c.Schemas, o)
		case *model.Import:
			c.Imports = append(c.Imports, o)
		case *model.Relation:
			c.Relations = append(c.Relations, o)
		}
	}
	return c
}

func (c *contents) objects() (objects []model.Object) {
	if c.Database != nil {
		objects = append(objects, c.Database)
	}
	objects = appendObjects(objects, c.Roles)
	objects = appendObjects(objects, c.Servers)
	objects = appendObjects(objects, c.Mappings)
	objects = appendObjects(objects, c.Schemas)
	objects = appendObjects(objects, c.Imports)
	return appendObjects(objects, c.Relations)
}

func (c *contents) state() *model.State { return model.New(c.objects()...) }

func appendObjects[T model.Object](objects []model.Object, more []T) []model.Object {
	for _, o := range more {
		objects = append(objects, o)
	}
	return objects
}

func firstContents() *contents {
	public := &model.Schema{Entry: model.Entry{
		OID: model.PublicSchemaOID, Name: "public", Owner: model.AdministratorOID, Comment: "standard public schema",
	}}
	first := &contents{LastOID: model.FirstOID - 1, Schemas: []*model.Schema{public}}
	first.addRoles()
	return first
}

// addRoles brings format 1, in which the administrator was the only role, up to date.
func (c *contents) addRoles() {
	c.Database = &model.Database{Entry: model.Entry{OID: model.DatabaseOID, Owner: model.AdministratorOID}}
	c.Roles, c.DecoyKey = model.FirstRoles(), rand.Text()
	c.Roles[0].Verifier = c.Verifier
	for _, imp := range c.Imports {
		imp.Owner = model.AdministratorOID
	}
	for _, schema := range c.Schemas {
		if schema.OID == model.PublicSchemaOID {
			schema.ACL = model.Grants(schema).With(model.Grant{Grantee: model.Public, Grantor: schema.Owner, Privileges: model.Usage})
		}
	}
}

func readFile(path string) (*contents, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return firstContents(), nil
	}
	if err != nil {
		return nil, err
	}
	first, body, _ := bytes.Cut(data, []byte("\n"))
	var head header
	if json.Unmarshal(first, &head) == nil && head.Format > fileFormat {
		return nil, fmt.Errorf("the catalog %s has format %d, and this pgweave reads format %d: use a newer pgweave",
			path, head.Format, fileFormat)
	}
	var stored contents
	if head.Format < 1 || head.Checksum != crc32.ChecksumIEEE(body) || json.Unmarshal(body, &stored) != nil {
		return nil, fmt.Errorf("the catalog %s is damaged: restore it from a backup, or move it away to start afresh", path)
	}
	if head.Format == 1 {
		stored.addRoles()
	}
	return &stored, nil
}

func writeFile(path string, state *model.State, with settings, lastOID uint32) error {
	stored := contentsOf(model.All[model.Object](state))
	stored.settings, stored.LastOID = with, lastOID
	body, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	body = append(body, '\n')
	head := fmt.Appendf(nil, `{"Format":%d,"Checksum":%d}`+"\n", fileFormat, crc32.ChecksumIEEE(body))
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := renameio.WriteFile(path, append(head, body...), 0o600, renameio.WithTempDir(dir.Name()), renameio.IgnoreUmask()); err != nil {
		return err
	}
	// The new file is in place even where a folder cannot be synced.
	_ = dir.Sync()
	return nil
}

// removeUnfinished removes what a crash in writeFile left behind.
func removeUnfinished(dir string) {
	names, _ := fs.Glob(os.DirFS(dir), "."+fileName+"*")
	for _, name := range names {
		_ = os.Remove(filepath.Join(dir, name))
	}
}
