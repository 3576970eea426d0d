package system

import (
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// relationContents fills the tables of pg_catalog about relations, their columns and their keys.
func relationContents() map[string]contents {
	tableStatistics := perRelation(func(r relation) bool { return r.kind == tableKind && r.OID >= model.FirstOID }, func(r relation) Row {
		return Row{"relid": r.OID, "schemaname": r.schema, "relname": r.Name}
	})
	indexStatistics := perRelation(hasKey, func(r relation) Row {
		return Row{
			"relid": r.OID, "indexrelid": r.PrimaryKey.IndexOID, "schemaname": r.schema, "relname": r.Name, "indexrelname": r.PrimaryKey.Name,
		}
	})
	return map[string]contents{
		"pg_class":       withIndexes(classRow),
		"pg_attribute":   withIndexes(attributeRows),
		"pg_index":       perRelation(hasKey, indexRow),
		"pg_constraint":  perConstraint(constraintRow),
		"pg_description": {ofState: objectComments, ofRelation: relationComments},
		"pg_depend":      {ofState: dependencyRows},
		"pg_tables": perOwned(tableKind, "tableowner", func(r relation) Row {
			return Row{
				"schemaname": r.schema, "tablename": r.Name, "hasindexes": hasKey(r),
				"hasrules": false, "hastriggers": false, "rowsecurity": false,
			}
		}),
		"pg_views": perOwned(viewKind, "viewowner", func(r relation) Row {
			return Row{"schemaname": r.schema, "viewname": r.Name, "definition": r.viewDefinition()}
		}),
		"pg_matviews": perOwned(materializedKind, "matviewowner", func(r relation) Row {
			return Row{"schemaname": r.schema, "matviewname": r.Name, "hasindexes": false, "ispopulated": r.populated(), "definition": r.viewDefinition()}
		}),
		"pg_indexes": perRelation(hasKey, func(r relation) Row {
			return Row{"schemaname": r.schema, "tablename": r.Name, "indexname": r.PrimaryKey.Name, "indexdef": r.indexDefinition(r.qualifiedName())}
		}),
		"pg_stat_all_tables": tableStatistics, "pg_stat_user_tables": tableStatistics,
		"pg_stat_all_indexes": indexStatistics, "pg_stat_user_indexes": indexStatistics,
	}
}

func hasKey(r relation) bool { return r.PrimaryKey != nil }

func isKind(kind byte) func(relation) bool { return func(r relation) bool { return r.kind == kind } }

func perRelation(wanted func(relation) bool, row func(relation) Row) contents {
	return contents{ofRelation: func(_ *model.State, r relation, add emit) {
		if wanted(r) {
			add(row(r))
		}
	}}
}

// perOwned is perRelation for one kind, with the owner's name in a column.
func perOwned(kind byte, ownerColumn string, row func(relation) Row) contents {
	return contents{ofRelation: func(state *model.State, r relation, add emit) {
		if r.kind == kind {
			add(row(r), Row{ownerColumn: state.RoleName(r.Owner)})
		}
	}}
}

func withIndexes(rows func(*model.State, relation, emit)) contents {
	return contents{ofRelation: func(state *model.State, r relation, add emit) {
		rows(state, r, add)
		if hasKey(r) {
			rows(state, r.index(), add)
		}
	}}
}

func perConstraint(rows func(constraint, emit)) contents {
	return contents{ofRelation: func(state *model.State, r relation, add emit) {
		for _, c := range r.constraints(state) {
			rows(c, add)
		}
	}}
}

func classRow(state *model.State, r relation, add emit) {
	row := Row{
		"oid": r.OID, "relname": r.Name, "relnamespace": r.Schema, "relowner": r.Owner, "reltuples": -1.0,
		"relhasindex": hasKey(r), "relpersistence": "p", "relkind": r.kind, "relnatts": len(r.visibleColumns()),
		"relispopulated": r.populated(), "relreplident": "n", "relacl": aclItems(state, r.ACL), "reloptions": ViewOptions(r.Relation),
		// psql looks for foreign keys only on tables that have triggers, as both ends do in PostgreSQL.
		"relhastriggers": hasKey(r) || len(r.Foreign) > 0,
	}
	if rowType := pgdef.TypeByName(r.schema, r.Name); rowType != nil {
		row["reltype"] = rowType.OID
	}
	switch {
	case r.kind == indexKind:
		row["relam"] = btreeOID
	case (r.kind == tableKind || r.kind == materializedKind) && r.OID >= model.FirstOID:
		row["relreplident"] = "d"
	}
	if r.Schema == tempOID {
		row["relpersistence"] = "t"
	}
	add(row)
}

// cCollationOID is the collation of the text columns of system tables.
const cCollationOID = 950

func (r relation) collation(t types.Type) uint32 {
	collation := pgdef.TypeByOID(t.OID).Collation
	if collation != 0 && r.OID < model.FirstOID {
		return cCollationOID
	}
	return collation
}

func attributeRows(state *model.State, r relation, add emit) {
	for _, c := range r.Columns {
		t := pgdef.TypeByOID(c.Type.OID)
		dimensions := 0
		if t.Category == 'A' && r.kind == tableKind {
			dimensions = 1
		}
		add(Row{
			"attrelid": r.OID, "attname": c.Name, "atttypid": t.OID, "attlen": t.Length, "attnum": c.Number,
			"attcacheoff": -1, "atttypmod": c.Type.Mod, "attndims": dimensions,
		}, Row{
			"attbyval": t.ByValue, "attalign": t.Align, "attstorage": t.Storage, "attnotnull": c.NotNull, "attislocal": true,
			"attcollation": r.collation(c.Type), "attfdwoptions": optionList(c.Options), "attacl": aclItems(state, r.ColumnACL[c.Number]),
		})
	}
}

func indexRow(r relation) Row {
	key := r.PrimaryKey
	return Row{
		"indexrelid": key.IndexOID, "indrelid": r.OID, "indnatts": len(key.Columns), "indnkeyatts": len(key.Columns),
		"indisunique": true, "indisprimary": true, "indimmediate": true, "indisvalid": true, "indisready": true, "indislive": true,
		"indkey": key.Columns, "indclass": make([]uint32, len(key.Columns)), "indoption": make([]int16, len(key.Columns)),
		"indcollation": mapped(r.index().Columns, func(c plan.TableColumn) uint32 { return r.collation(c.Type) }),
	}
}

func constraintRow(c constraint, add emit) {
	row := Row{
		"oid": c.OID, "conname": c.Name, "connamespace": c.table.Schema, "contype": "p", "convalidated": true, "conrelid": c.table.OID,
		"confupdtype": " ", "confdeltype": " ", "confmatchtype": " ", "conislocal": true, "connoinherit": true, "conkey": c.Columns,
	}
	if key := c.uniqueKey(); key != nil {
		row["conindid"] = key.IndexOID
	}
	if c.target == nil {
		add(row)
		return
	}
	add(row, Row{"contype": "f", "confrelid": c.Table, "confkey": c.References, "confupdtype": "a", "confdeltype": "a", "confmatchtype": "s"})
}

func addComment(add emit, class string, oid uint32, column int16, text string) {
	if text != "" {
		add(Row{"objoid": oid, "classoid": classOID(class), "objsubid": column, "description": text})
	}
}

func objectComments(s *Scope, add emit) {
	for _, schema := range model.All[*model.Schema](s.State) {
		addComment(add, "pg_namespace", schema.OID, 0, schema.Comment)
	}
	for _, server := range model.All[*model.Server](s.State) {
		addComment(add, "pg_foreign_server", server.OID, 0, server.Comment)
	}
}

func relationComments(_ *model.State, r relation, add emit) {
	addComment(add, "pg_class", r.OID, 0, r.Comment)
	for _, c := range r.Columns {
		addComment(add, "pg_class", r.OID, c.Number, c.Comment)
	}
}

// classOf names the table of pg_catalog that lists an object, or is "" if none does.
func classOf(object model.Object) string {
	switch object.(type) {
	case *model.Schema:
		return "pg_namespace"
	case *model.Server:
		return "pg_foreign_server"
	case *model.Mapping:
		return "pg_user_mapping"
	case *model.Relation:
		return "pg_class"
	case *model.Role:
		return "pg_authid"
	}
	return ""
}

func dependencyRows(s *Scope, add emit) {
	depends := func(class string, oid uint32, onClass string, on uint32, kind string) Row {
		return Row{"classid": classOID(class), "objid": oid, "refclassid": classOID(onClass), "refobjid": on, "deptype": kind}
	}
	for _, needed := range model.All[model.Object](s.State) {
		for _, dependent := range model.Dependents[model.Object](s.State, needed.ID()) {
			if class := classOf(dependent); class != "" {
				add(depends(class, dependent.ID(), classOf(needed), needed.ID(), "n"))
			}
		}
		table, ok := needed.(*model.Relation)
		if !ok {
			continue
		}
		for _, c := range stored(s.State, table).constraints(s.State) {
			for _, column := range c.Columns {
				add(depends("pg_constraint", c.OID, "pg_class", table.OID, "a"), Row{"refobjsubid": column})
			}
			switch key := c.uniqueKey(); {
			case c.target == nil:
				add(depends("pg_class", key.IndexOID, "pg_constraint", c.OID, "i"))
			case key != nil:
				add(depends("pg_constraint", c.OID, "pg_class", key.IndexOID, "n"))
			}
		}
	}
}
