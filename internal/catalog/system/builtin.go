package system

import (
	_ "embed" // the list of system tables
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

//go:embed tables.tsv
var tableRows string

// builtin is a system table. PostgreSQL's system views are tables here too.
type builtin struct {
	relation // with the declared types, some of which are domains
	table    *plan.Table
	position map[string]int
	contents contents
	fixed    func() (arrow.RecordBatch, error) // the rows that no DDL changes
}

// tableOIDColumn is the one system column, by which clients join pg_description and pg_depend.
const tableOIDColumn = "tableoid"

// pgweave.accelerations is found by its full name only, and is in no listing. A real schema
// of that name would be the administrator's "$user", and so take the place of public.
const (
	ownSchema            = "pgweave"
	accelerations        = "accelerations"
	accelerationsOID     = tempOID - 1
	accelerationsColumns = "schema_name:name table_name:name state:text progress:float8 lag:interval current_at:timestamptz rows:int8 bytes:int8 user_mapping:name error:text relid:oid"
)

type qualified struct {
	schema uint32
	name   string
}

type builtinIndex struct {
	all    []*builtin
	byOID  map[uint32]*builtin
	byName map[qualified]*builtin
}

var (
	loadedBuiltins builtinIndex
	loadBuiltins   sync.Once
)

func builtins() *builtinIndex {
	loadBuiltins.Do(func() {
		x := builtinIndex{byOID: map[uint32]*builtin{}, byName: map[qualified]*builtin{}}
		filled := allContents()
		for _, line := range strings.Split(strings.TrimSpace(tableRows), "\n")[1:] {
			fields := strings.Split(strings.TrimSpace(line), "\t")
			b := newBuiltin(fields)
			b.contents = filled[fields[1]]
			x.all, x.byOID[b.OID], x.byName[qualified{b.Schema, b.Name}] = append(x.all, b), b, b
		}
		own := newBuiltin([]string{strconv.Itoa(accelerationsOID), accelerations, "v", accelerationsColumns})
		own.contents, own.schema, own.table.Schema = filled[accelerations], ownSchema, ownSchema
		x.byOID[own.OID] = own
		loadedBuiltins = x
	})
	return &loadedBuiltins
}

func newBuiltin(fields []string) *builtin {
	oid, _ := strconv.ParseUint(fields[0], 10, 32)
	r := &model.Relation{Entry: model.Entry{OID: uint32(oid), Name: fields[1], Owner: model.AdministratorOID}, Schema: catalogOID}
	if name, ok := strings.CutPrefix(r.Name, pgdef.InformationSchema+"."); ok {
		r.Name, r.Schema = name, informationOID
	}
	if !slices.Contains(secretTables, r.Name) {
		r.ACL = model.Grants(r).With(model.Grant{Grantee: model.Public, Grantor: r.Owner, Privileges: model.Select})
	}
	b := &builtin{relation: relation{r, builtinSchemas[r.Schema], fields[2][0]}, position: map[string]int{}}
	b.table = &plan.Table{OID: r.OID, Schema: b.schema, Name: r.Name}
	for i, spec := range strings.Fields(fields[3]) {
		spec, notNull := strings.CutSuffix(spec, "!")
		name, typeName, _ := strings.Cut(spec, ":")
		declared := pgdef.TypeByName(pgdef.CatalogSchema, typeName)
		if declared == nil {
			declared = pgdef.TypeByName(pgdef.InformationSchema, typeName)
		}
		r.AddColumn(plan.TableColumn{Name: name, Type: declared.OID.Type(), NotNull: notNull})
		column := r.Columns[i]
		column.Type = baseType(column.Type)
		b.table.Columns, b.position[name] = append(b.table.Columns, column), i
	}
	if b.kind == tableKind {
		b.position[tableOIDColumn] = len(b.table.Columns)
		b.table.Columns = append(b.table.Columns, plan.TableColumn{Name: tableOIDColumn, Number: -6, Type: types.Oid.Type(), Hidden: true})
	}
	b.fixed = sync.OnceValues(b.fixedRows)
	return b
}

// baseType looks through a domain.
func baseType(t types.Type) types.Type {
	if declared := pgdef.TypeByOID(t.OID); declared != nil && declared.Base != 0 {
		return types.Type{OID: declared.Base, Mod: declared.Mod}
	}
	return t
}

func builtinSchemaOID(name string) uint32 {
	if name == pgdef.InformationSchema {
		return informationOID
	}
	return catalogOID
}

// classOID is the OID of a table of pg_catalog.
func classOID(name string) uint32 { return builtins().byName[qualified{catalogOID, name}].OID }
