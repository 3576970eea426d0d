package session

import (
	"crypto/tls"
	"net"
	"strings"
	"time"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

const maxShownQuery = 1023

func clip(query string) string {
	return strings.ToValidUTF8(query[:min(len(query), maxShownQuery)], "")
}

// activity is what pg_stat_activity shows of a session.
type activity struct {
	state, query                         string
	transactionBegan, queryBegan, change time.Time
}

var idleStates = map[wire.Status]string{
	wire.Idle: "idle", wire.InTransaction: "idle in transaction", wire.Failed: "idle in transaction (aborted)",
}

func (s *Session) noteActive(st *statement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity = activity{"active", st.shown, s.tx.began, s.received, s.received}
}

func (s *Session) noteIdle(status wire.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity.state, s.activity.transactionBegan, s.activity.change = idleStates[status], s.tx.began, time.Now()
}

// SystemRows implements catalog.Session.
func (s *Session) SystemRows(table string) []catalog.Row {
	var rows []catalog.Row
	switch table {
	case "pg_settings":
		return s.settings.Rows()
	case "pg_stat_activity":
		for _, each := range s.hub.all() {
			rows = append(rows, each.activityRow(s.mayWatch(each)))
		}
	case "pg_stat_ssl":
		for _, each := range s.hub.all() {
			if s.mayWatch(each) {
				rows = append(rows, each.tlsRow())
			}
		}
	case "pg_stat_progress_copy":
		return s.progressRows()
	case "accelerations":
		_, role := s.Roles()
		return s.hub.Copies.Rows(role)
	case "pg_cursors":
		return s.cursorRows()
	case "pg_prepared_statements":
		return s.preparedRows()
	}
	return rows
}

func (s *Session) activityRow(inFull bool) catalog.Row {
	if !inFull {
		return catalog.Row{
			"pid": int64(s.conn.PID()), "datname": s.database, "datid": int64(model.DatabaseOID), "usename": s.login.Name, "usesysid": int64(s.login.OID),
			"application_name": s.settings.Get(settings.ApplicationName), "query": "<insufficient privilege>",
		}
	}
	s.mu.Lock()
	a := s.activity
	s.mu.Unlock()
	row := catalog.Row{
		"pid": int64(s.conn.PID()), "datname": s.database, "usename": s.login.Name, "backend_type": "client backend",
		"datid": int64(model.DatabaseOID), "usesysid": int64(s.login.OID),
		"application_name": s.settings.Get(settings.ApplicationName), "state": a.state,
		"query":         clip(a.query),
		"backend_start": timestamp(s.connected), "xact_start": timestamp(a.transactionBegan),
		"query_start": timestamp(a.queryBegan), "state_change": timestamp(a.change),
	}
	if address, ok := s.conn.RemoteAddr().(*net.TCPAddr); ok {
		row["client_addr"], row["client_port"] = address.IP.String(), int64(address.Port)
	}
	if a.state != "active" {
		row["wait_event_type"], row["wait_event"] = "Client", "ClientRead"
	}
	return row
}

func port(address net.Addr) int64 { return int64(address.(*net.TCPAddr).Port) }

func (s *Session) tlsRow() catalog.Row {
	state, encrypted := s.conn.TLS()
	row := catalog.Row{"pid": int64(s.conn.PID()), "ssl": encrypted}
	if encrypted {
		row["version"], row["cipher"] = strings.Replace(tls.VersionName(state.Version), " ", "v", 1), tls.CipherSuiteName(state.CipherSuite)
	}
	return row
}

func timestamp(t time.Time) types.Value {
	if t.IsZero() {
		return nil
	}
	return micros(t)
}

func (s *Session) cursorRows() (rows []catalog.Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, p := range s.portals {
		if name != "" {
			rows = append(rows, catalog.Row{
				"name": name, "statement": p.statement.shown, "creation_time": timestamp(p.created),
				"is_holdable": p.hold, "is_binary": p.binary, "is_scrollable": p.scroll,
			})
		}
	}
	return rows
}

func (s *Session) preparedRows() (rows []catalog.Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, p := range s.prepared {
		if name == "" {
			continue
		}
		row := catalog.Row{
			"name": name, "statement": p.shown, "prepare_time": timestamp(p.created),
			"parameter_types": typeList(p.declared), "from_sql": p.fromSQL,
		}
		if p.results != nil {
			row["result_types"] = typeList(p.results)
		}
		rows = append(rows, row)
	}
	return rows
}

func typeList(oids []types.OID) []types.Value {
	list := make([]types.Value, len(oids))
	for i, oid := range oids {
		list[i] = int64(oid)
	}
	return list
}
