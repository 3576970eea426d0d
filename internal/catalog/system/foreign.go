package system

import (
	"maps"
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// firstWrapperOID is above PostgreSQL's own objects, and below the users'.
const firstWrapperOID = 16000

// foreignContents fills the tables about wrappers, servers, user mappings and foreign tables.
func foreignContents() map[string]contents {
	const view = "information_schema."
	return map[string]contents{
		"pg_foreign_data_wrapper": perWrapper(func(oid int, name string) Row { return Row{"oid": oid, "fdwname": name, "fdwowner": owner} }),
		view + "foreign_data_wrappers": perWrapper(func(_ int, name string) Row {
			return Row{
				"foreign_data_wrapper_catalog": thisDatabase, "foreign_data_wrapper_name": name,
				"authorization_identifier": model.Administrator, "foreign_data_wrapper_language": "c",
			}
		}),

		"pg_foreign_server": perObject(func(s *Scope, server *model.Server, add emit) {
			wrapper := slices.IndexFunc(s.Wrappers, func(w fdw.Wrapper) bool { return w.Name == server.Wrapper })
			add(Row{
				"oid": server.OID, "srvname": server.Name, "srvowner": server.Owner, "srvfdw": firstWrapperOID + wrapper,
				"srvtype": orNull(server.Type), "srvversion": orNull(server.Version), "srvoptions": optionList(server.Options),
				"srvacl": aclItems(s.State, server.ACL),
			})
		}),
		view + "foreign_servers": perObject(func(s *Scope, server *model.Server, add emit) {
			add(serverNamed(s.State, server.OID), Row{
				"foreign_data_wrapper_catalog": thisDatabase, "foreign_data_wrapper_name": server.Wrapper,
				"foreign_server_type": orNull(server.Type), "foreign_server_version": orNull(server.Version),
				"authorization_identifier": s.State.RoleName(server.Owner),
			})
		}),
		view + "foreign_server_options": perObject(func(s *Scope, server *model.Server, add emit) {
			addOptions(add, server.Options, serverNamed(s.State, server.OID))
		}),

		"pg_user_mapping": perObject(func(_ *Scope, m *model.Mapping, add emit) {
			add(Row{"oid": m.OID, "umuser": m.Role, "umserver": m.Server, "umoptions": optionList(m.Options)})
		}),
		"pg_user_mappings": perObject(func(s *Scope, m *model.Mapping, add emit) {
			add(Row{
				"umid": m.OID, "srvid": m.Server, "srvname": model.Get[*model.Server](s.State, m.Server).Name,
				"umuser": m.Role, "usename": s.State.RoleName(m.Role), "umoptions": optionList(m.Options),
			})
		}),
		view + "user_mappings": perObject(func(s *Scope, m *model.Mapping, add emit) { add(mappingNamed(s.State, m)) }),
		view + "user_mapping_options": perObject(func(s *Scope, m *model.Mapping, add emit) {
			addOptions(add, m.Options, mappingNamed(s.State, m))
		}),

		"pg_foreign_table": perForeignTable(func(_ *model.State, r relation, add emit) {
			add(Row{"ftrelid": r.OID, "ftserver": r.Server, "ftoptions": optionList(r.Options)})
		}),
		view + "foreign_tables": perForeignTable(func(state *model.State, r relation, add emit) {
			add(r.named("foreign_table"), serverNamed(state, r.Server))
		}),
		view + "foreign_table_options": perForeignTable(func(_ *model.State, r relation, add emit) {
			addOptions(add, r.Options, r.named("foreign_table"))
		}),
		view + "column_options": perForeignTable(func(_ *model.State, r relation, add emit) {
			for _, c := range r.visibleColumns() {
				addOptions(add, c.Options, r.named("table"), Row{"column_name": c.Name})
			}
		}),
	}
}

func perWrapper(row func(oid int, name string) Row) contents {
	return contents{ofState: func(s *Scope, add emit) {
		for i, wrapper := range s.Wrappers {
			add(row(firstWrapperOID+i, wrapper.Name))
		}
	}}
}

func perObject[T model.Object](rows func(*Scope, T, emit)) contents {
	return contents{ofState: func(s *Scope, add emit) {
		for _, object := range model.All[T](s.State) {
			rows(s, object, add)
		}
	}}
}

func perForeignTable(rows func(*model.State, relation, emit)) contents {
	return contents{ofRelation: func(state *model.State, r relation, add emit) {
		if r.Server != 0 {
			rows(state, r, add)
		}
	}}
}

func serverNamed(state *model.State, oid uint32) Row {
	return Row{"foreign_server_catalog": thisDatabase, "foreign_server_name": model.Get[*model.Server](state, oid).Name}
}

func mappingNamed(state *model.State, m *model.Mapping) Row {
	row := serverNamed(state, m.Server)
	row["authorization_identifier"] = "PUBLIC"
	if m.Role != 0 {
		row["authorization_identifier"] = state.RoleName(m.Role)
	}
	return row
}

// optionList and addOptions are the only ways that options reach a system table.
func optionList(options plan.Options) []string {
	if len(options) == 0 {
		return nil
	}
	shown := model.Redact(options)
	return mapped(slices.Sorted(maps.Keys(shown)), func(name string) string { return name + "=" + shown[name] })
}

func addOptions(add emit, options plan.Options, of ...Row) {
	shown := model.Redact(options)
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		add(append(of, Row{"option_name": name, "option_value": shown[name]})...)
	}
}
