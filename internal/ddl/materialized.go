package ddl

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// CreateMaterializedView adds the view to the client's transaction, for the caller to fill.
// It gives nil if the name is taken and the statement allows that.
func CreateMaterializedView(ctx context.Context, client *catalog.Client, request Request) (*model.Relation, error) {
	c := &command{Request: request, client: client}
	if err := c.run(ctx); err != nil || len(c.touched) == 0 {
		return nil, err
	}
	return model.Get[*model.Relation](c.state, c.touched[0]), nil
}

// Refreshable finds a materialized view that the client may refresh.
func Refreshable(client *catalog.Client, name *pg_query.RangeVar) (*model.Relation, error) {
	c := &command{client: client, state: client.State()}
	r, err := c.anyonesRelation(tableKind, nameOf(name))
	switch {
	case err != nil:
		return nil, err
	case c.scope().CheckOwner(r) != nil && !c.rights().Has(r, model.Maintain):
		return nil, c.scope().Denied(r)
	case r.Materialized == nil && r.View != nil:
		return nil, wrongKind(r.Name, materializedKind)
	case r.Materialized == nil:
		return nil, types.Errorf(pgerrcode.FeatureNotSupported, `"%s" is not a materialized view`, r.Name)
	}
	return r, nil
}

// createMaterializedView names a generation that has no rows yet. Unless a refresh follows
// at once, they are made in the background, as are any that a server lacks.
func (c *command) createMaterializedView(s *pg_query.CreateTableAsStmt) error {
	into := s.Into
	if into.Rel.Relpersistence == "u" {
		return types.Errorf(pgerrcode.FeatureNotSupported, "materialized views cannot be unlogged")
	}
	if into.TableSpaceName != "" || into.AccessMethod != "" {
		return types.Unsupported("a tablespace or an access method")
	}
	r, err := c.newView(into.Rel, into.ColNames)
	if err != nil {
		return err
	}
	if r.Materialized = (&model.Materialization{}); !into.SkipData {
		r.Materialized.Generation, r.Materialized.Refreshed = rand.Text(), time.Now().UTC()
	}
	if err := setSchedule(r, into.Options, false); err != nil {
		return err
	}
	return c.skipIf(s.IfNotExists, c.putView(r, c.redefine && !s.IfNotExists))
}

func setSchedule(r *model.Relation, options []*pg_query.Node, reset bool) error {
	r.Materialized = new(*r.Materialized)
	for _, node := range options {
		def := node.GetDefElem()
		if def.Defname != model.RefreshOption {
			return types.Unsupported("the option %s of a materialized view", def.Defname).WithHint("The one option is %s.", model.RefreshOption)
		}
		if r.Materialized.Every = 0; reset {
			continue
		}
		value, _ := types.ParseText(types.DefaultEnv(), types.Interval.Type(), OptionText(def))
		span, _ := value.(types.Span)
		const day, longest = 24 * time.Hour, 10 * 366 * 24 * time.Hour
		every := (float64(span.Months)*30+float64(span.Days))*float64(day) + float64(span.Micros)*float64(time.Microsecond)
		if every < float64(time.Second) || every > float64(longest) {
			return types.Errorf(pgerrcode.InvalidParameterValue, `invalid value for option "%s": it must be an interval from 1 second to 10 years, such as '5 minutes'`, def.Defname)
		}
		r.Materialized.Every = time.Duration(every)
	}
	return nil
}
