package accelerate

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// A family is an accelerated table and the child tables that share its copy.
type family struct {
	server    *model.Server
	owner     uint32
	tables    []*plan.Table
	staleness []time.Duration
	// shape differs between families whose copies would.
	shape [sha256.Size]byte
}

type member struct {
	*family
	index int
}

// families is what one state of the catalog asks for.
type families struct {
	all     []*family
	byTable map[uint32]member
}

func (m *Manager) familiesOf(state *model.State) *families {
	return model.Derive(state, m, func() *families {
		found := &families{byTable: map[uint32]member{}}
		var wanted []*model.Relation
		for _, r := range model.All[*model.Relation](state) {
			if r.Server != 0 && fdw.Accelerated(r.Options) {
				wanted = append(wanted, r)
			}
		}
		// A child table that asks by itself still joins its parent, whichever is older.
		claimed := map[uint32]bool{}
		children := map[uint32][]*plan.Table{}
		for _, r := range wanted {
			for _, child := range m.childrenOf(state, r) {
				if !claimed[child.OID] {
					claimed[child.OID], children[r.OID] = true, append(children[r.OID], child)
				}
			}
		}
		for _, r := range wanted {
			if claimed[r.OID] {
				continue
			}
			f := newFamily(model.Get[*model.Server](state, r.Server), r.Owner, append([]*plan.Table{state.Table(r.OID)}, children[r.OID]...))
			found.all = append(found.all, f)
			for i, table := range f.tables {
				found.byTable[table.OID] = member{f, i}
			}
		}
		return found
	})
}

func (m *Manager) childrenOf(state *model.State, parent *model.Relation) (children []*plan.Table) {
	wrapper, err := m.catalog.Wrapper(model.Get[*model.Server](state, parent.Server).Wrapper)
	if err != nil || wrapper.Within == nil {
		return nil
	}
	for _, r := range model.Dependents[*model.Relation](state, parent.Schema) {
		_, decided := r.Options[fdw.AccelerateOption]
		if r.Server == parent.Server && (!decided || fdw.Accelerated(r.Options)) && wrapper.Within(state.Table(r.OID), state.Table(parent.OID)) {
			children = append(children, state.Table(r.OID))
		}
	}
	return children
}

func newFamily(server *model.Server, owner uint32, tables []*plan.Table) *family {
	f, parts := &family{server: server, owner: owner, tables: tables}, []any{server.Wrapper, server.Options[model.URLOption]}
	for _, table := range tables {
		staleness, _ := fdw.ParseStaleness(cmp.Or(table.Options[fdw.StalenessOption], tables[0].Options[fdw.StalenessOption], "0"))
		f.staleness = append(f.staleness, staleness)
		options := plan.Options{}
		for name, value := range table.Options {
			if name != fdw.AccelerateOption && name != fdw.StalenessOption {
				options[name] = value
			}
		}
		parts = append(parts, table.OID, table.Name, options)
		for _, c := range table.Columns {
			parts = append(parts, c.Name, c.Type, c.Hidden, fmt.Sprint(c.Options))
		}
	}
	text, _ := json.Marshal(parts) // the catalog stores all of these as JSON
	f.shape = sha256.Sum256(text)
	return f
}

// copyPrefix starts the names of these copies in the store, which has others too.
const copyPrefix = "table_"

// copyName is the name of the copy that a user mapping reads, or no mapping if that is nil.
func (f *family) copyName(mapping *model.Mapping) string {
	mapping = cmp.Or(mapping, &model.Mapping{})
	digest := sha256.Sum256(append(f.shape[:], mapping.Options[model.UserOption]...))
	return fmt.Sprintf("%s%d_%d_%x", copyPrefix, f.tables[0].OID, mapping.OID, digest[:12])
}

// heartbeat is how often a copy is compared with its source while no query does that.
func (f *family) heartbeat() time.Duration {
	interval := 2 * time.Second
	for _, staleness := range f.staleness {
		if staleness > 0 {
			interval = min(interval, max(staleness/4, 50*time.Millisecond))
		}
	}
	return interval
}
