package system

import (
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

const (
	owner = model.AdministratorOID

	defaultTablespaceOID = 1663
	heapOID              = 2
	btreeOID             = 403
	internalLanguageOID  = 12
	defaultCollationOID  = 100
	utf8Encoding         = 6
	locale               = "C.UTF-8"
)

var collations = []struct {
	oid      uint32
	name     string
	provider byte
}{{defaultCollationOID, "default", 'd'}, {950, "C", 'c'}, {951, "POSIX", 'c'}}

// clusterContents fills the tables about schemas, the database and the session.
func clusterContents() map[string]contents {
	all := map[string]contents{
		"pg_am": fixedRows(
			Row{"oid": heapOID, "amname": "heap", "amhandler": functionOID("heap_tableam_handler"), "amtype": "t"},
			Row{"oid": btreeOID, "amname": "btree", "amhandler": functionOID("bthandler"), "amtype": "i"}),
		"pg_tablespace": fixedRows(
			Row{"oid": defaultTablespaceOID, "spcname": "pg_default", "spcowner": owner},
			Row{"oid": 1664, "spcname": "pg_global", "spcowner": owner}),
		"pg_language":       fixedRows(Row{"oid": internalLanguageOID, "lanname": "internal", "lanowner": owner}),
		"pg_collation":      {fixed: collationRows},
		"pg_timezone_names": {ofClient: zoneRows},
		"pg_database":       {ofClient: databaseRow},
		"pg_namespace": perSchema(func(state *model.State, schema *model.Schema) Row {
			return Row{"oid": schema.OID, "nspname": schema.Name, "nspowner": schema.Owner, "nspacl": aclItems(state, schema.ACL)}
		}),
	}
	for _, table := range []string{"pg_settings", "pg_stat_activity", "pg_stat_ssl", "pg_stat_progress_copy", "pg_cursors", "pg_prepared_statements", accelerations} {
		all[table] = contents{ofClient: func(s *Scope, add emit) {
			for _, row := range s.SessionRows(table) {
				add(row)
			}
		}}
	}
	// An empty one of these would be a wrong answer.
	for _, table := range []string{"sql_features", "sql_implementation_info", "sql_parts", "sql_sizing"} {
		all[pgdef.InformationSchema+"."+table] = contents{unknown: true}
	}
	all["pg_timezone_abbrevs"] = contents{unknown: true}
	return all
}

// functionOID is the number of the first function of a name, or 0.
func functionOID(name string) uint32 {
	if found := pgdef.FunctionsNamed(pgdef.CatalogSchema, name); len(found) > 0 {
		return found[0].OID
	}
	return 0
}

func collationRows(add emit) {
	for _, c := range collations {
		row := Row{
			"oid": c.oid, "collname": c.name, "collnamespace": catalogOID, "collowner": owner,
			"collprovider": c.provider, "collisdeterministic": true, "collencoding": -1,
		}
		if c.oid != defaultCollationOID {
			row["collcollate"], row["collctype"] = c.name, c.name
		}
		add(row)
	}
}

func databaseRow(s *Scope, add emit) {
	add(Row{
		"oid": model.DatabaseOID, "datname": s.Database, "datdba": owner, "encoding": utf8Encoding, "datlocprovider": "c",
		"datallowconn": true, "datconnlimit": -1, "dattablespace": defaultTablespaceOID, "datcollate": locale, "datctype": locale,
		"datacl": aclItems(s.State, s.State.Database().ACL),
	})
}

func perSchema(row func(*model.State, *model.Schema) Row) contents {
	builtin := func(oid uint32) Row {
		return row(model.New(), &model.Schema{Entry: model.Entry{OID: oid, Name: builtinSchemas[oid], Owner: owner}})
	}
	return contents{
		fixed: func(add emit) {
			add(builtin(catalogOID))
			add(builtin(informationOID))
		},
		ofState: func(s *Scope, add emit) {
			for _, schema := range model.All[*model.Schema](s.State) {
				add(row(s.State, schema))
			}
		},
		ofClient: func(s *Scope, add emit) {
			if len(s.Temp) > 0 {
				add(builtin(tempOID))
			}
		},
	}
}
