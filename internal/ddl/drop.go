package ddl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

func (c *command) drop(s *pg_query.DropStmt) error {
	var targets []model.Object
	for _, name := range s.Objects {
		object, err := c.droppable(s.RemoveType, name)
		if err == nil {
			targets = append(targets, object)
		} else if err := c.skipIf(s.MissingOk, err); err != nil {
			return err
		}
	}
	what := "desired object(s) because other objects depend on them"
	if len(targets) == 1 {
		what = c.describe(targets[0]) + " because other objects depend on it"
	}
	if err := c.remove(c.withDependents(targets), targets, what, s.Behavior); err != nil || s.RemoveType != tableKind {
		return err
	}
	return c.dropAtSource(targets)
}

func (c *command) droppable(kind pg_query.ObjectType, name *pg_query.Node) (model.Object, error) {
	object, err := c.object(kind, nil, name)
	if r, ok := object.(*model.Relation); ok && c.rights().ActsAs(model.Get[*model.Schema](c.state, r.Schema).Owner) {
		err = nil
	}
	if failure, ok := errors.AsType[*types.Error](err); ok && failure.Code == pgerrcode.UndefinedTable {
		code, parts := failure.Code, partsOf(name)
		if kind == foreignTableKind || kind == indexKind {
			code = pgerrcode.UndefinedObject
		}
		return nil, missing(code, kindNames[kind], parts[len(parts)-1])
	}
	if r, ok := object.(*model.Relation); ok && err == nil && kind == tableKind && !c.dropsAtSource(r) {
		return nil, wrongKind(r.Name, kind).WithHint("Use DROP %s to remove a %s.", strings.ToUpper(r.Kind()), r.Kind())
	}
	return object, err
}

// withDependents lists some objects and all that need them, however indirectly.
func (c *command) withDependents(objects []model.Object) []model.Object {
	var all []model.Object
	seen := map[uint32]bool{}
	var visit func([]model.Object)
	visit = func(objects []model.Object) {
		for _, object := range objects {
			if !seen[object.ID()] {
				seen[object.ID()], all = true, append(all, object)
				visit(model.Dependents[model.Object](c.state, object.ID()))
			}
		}
	}
	visit(objects)
	return all
}

// maxListed is how many dependents a message names.
const maxListed = 100

// remove drops objects, which needs CASCADE for any that the statement did not ask for.
func (c *command) remove(objects, asked []model.Object, what string, behavior pg_query.DropBehavior) error {
	var others []string
	for _, object := range objects {
		if _, isImport := object.(*model.Import); !isImport && !slices.Contains(asked, object) {
			others = append(others, c.describe(object))
		}
	}
	listed := others[:min(len(others), maxListed)]
	switch {
	case len(others) == 0:
	case behavior != pg_query.DropBehavior_DROP_CASCADE:
		return types.Errorf(pgerrcode.DependentObjectsStillExist, "cannot drop %s", what).
			WithDetail("It is needed by %s.", strings.Join(listed, ", ")).
			WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	case len(others) == 1:
		c.notify(types.Errorf(pgerrcode.SuccessfulCompletion, "drop cascades to %s", others[0]))
	default:
		c.notify(types.Errorf(pgerrcode.SuccessfulCompletion, "drop cascades to %d other objects", len(others)).
			WithDetail("drop cascades to %s", strings.Join(listed, "\ndrop cascades to ")))
	}
	c.state = c.state.Without(objects...)
	c.keepOut(objects)
	for _, role := range model.All[*model.Role](c.state) {
		c.editDefaults(role, func(d *model.DefaultGrants) bool {
			return d.Schema == 0 || model.Get[*model.Schema](c.state, d.Schema) != nil
		})
	}
	return nil
}

// keepOut stops a refresh from bringing dropped tables back.
func (c *command) keepOut(dropped []model.Object) {
	for _, imp := range model.All[*model.Import](c.state) {
		changed := *imp
		changed.Except = slices.Clone(imp.Except)
		for _, object := range dropped {
			r, ok := object.(*model.Relation)
			if ok && r.Remote != "" && (r.Import == imp.OID || r.Server == imp.Server && r.Schema == imp.Schema) {
				changed.Except = append(changed.Except, r.Remote)
			}
		}
		if len(changed.Except) > len(imp.Except) {
			c.state = c.state.With(&changed)
		}
	}
}

// readers lists the views that read a column.
func (c *command) readers(r *model.Relation, column plan.TableColumn) []model.Object {
	var views []model.Object
	for _, view := range model.Dependents[*model.Relation](c.state, r.OID) {
		if view.UsesColumn(r.OID, column.Number) {
			views = append(views, view)
		}
	}
	return views
}

func (c *command) dropReaders(r *model.Relation, column plan.TableColumn, behavior pg_query.DropBehavior) error {
	what := fmt.Sprintf("column %s of %s because other objects depend on it", column.Name, c.describe(r))
	return c.remove(c.withDependents(c.readers(r, column)), nil, what, behavior)
}

func (c *command) describe(object model.Object) string {
	switch o := object.(type) {
	case *model.Relation:
		return o.Kind() + " " + c.scope().ObjectName(types.RegClass, o.OID)
	case *model.Mapping:
		return fmt.Sprintf("user mapping for %s on server %s", c.state.RoleName(o.Role), model.Get[*model.Server](c.state, o.Server).Name)
	case *model.Server:
		return "server " + o.Name
	case *model.Role:
		return "role " + o.Name
	case *model.Import:
		return "an import into " + c.describe(model.Get[*model.Schema](c.state, o.Schema))
	case *model.Database:
		return "the database"
	}
	return "schema " + object.(*model.Schema).Name
}
