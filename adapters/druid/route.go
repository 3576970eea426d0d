package druid

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/adapters/druid/broker"
	"github.com/pgweave/pgweave/adapters/druid/scan"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The values of pgweave.druid_read, other than auto.
const (
	viaBroker   = "broker"
	viaSegments = "segments"
)

// Judge implements fdw.Source. The segment route applies all that the broker does, so either can take the scan.
func (s *source) Judge(ctx context.Context, _ *types.Env, scan *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	if s.broker != nil {
		return s.broker.Judge(ctx, scan, cond)
	}
	_, err := where.ColumnsOf(scan).Translate(cond, true)
	return relational.Judge(err)
}

// AggregatesInParts implements fdw.PartialAggregator.
func (*source) AggregatesInParts() {}

// Compile implements fdw.Source. Where the segment route is the faster, it refuses what only
// the broker could do, and is then offered the scan beneath, or its groups in parts.
func (s *source) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	const asked = "pgweave.druid_read asks for it"
	switch {
	case env.DruidRead == viaBroker && s.broker == nil:
		return nil, types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "server %q has a list of segments, and no broker", s.server.Name).
			WithHint("RESET pgweave.druid_read.")
	case env.DruidRead == viaSegments && !s.hasFiles:
		return nil, types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "server %q does not know where its segment files are", s.server.Name).
			WithHint("Give it the option %s or %s.", api.CoordinatorOption, metadataOption)
	case s.broker == nil:
		return s.fromFiles(ctx, env, node, "the server has a list of segments", nil)
	case env.DruidRead == viaBroker:
		return s.fromBroker(ctx, env, node, asked)
	case !s.hasFiles:
		return s.fromBroker(ctx, env, node, "the server has neither "+api.CoordinatorOption+" nor "+metadataOption)
	case env.DruidRead == viaSegments:
		return s.fromFiles(ctx, env, node, asked, nil)
	}
	if failed := s.unreadable.Load(); failed != nil && time.Since(failed.at) < avoidUnreadable {
		return s.fromBroker(ctx, env, node, failed.cause.Error())
	}
	return s.fromFaster(ctx, env, node)
}

func (s *source) fromFaster(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	native, err := s.broker.Compile(ctx, env, node)
	if reason, refused := fdw.Refused(err); refused {
		return s.fromFilesIfLocal(ctx, env, node, reason)
	} else if err != nil {
		return nil, err
	}
	c, err := s.costs(ctx, env, node, native)
	if err != nil {
		return nil, err
	}
	if c.unserved == 0 && c.broker <= c.segments {
		return brokerQuery{native, c.String()}, nil
	}
	query, err := s.fromFiles(ctx, env, node, c.String(), native)
	if _, refused := fdw.Refused(err); refused {
		return nil, fdw.Refuse("the segment files are faster: %s", c)
	}
	return query, err
}

// fromFilesIfLocal takes groups that the broker cannot make, unless the scan beneath them is faster through it.
func (s *source) fromFilesIfLocal(ctx context.Context, env *types.Env, node plan.Node, refusal string) (fdw.Query, error) {
	if aggregate, ok := node.(*plan.Aggregate); ok && aggregate.Partial {
		beneath, err := s.fromFaster(ctx, env, aggregate.Input)
		if _, local := beneath.(*segmentQuery); local && err == nil {
			return s.fromFiles(ctx, env, node, refusal, nil)
		}
	}
	return nil, fdw.Refuse("%s", refusal)
}

// brokerQuery adds the reason for its route.
type brokerQuery struct {
	*broker.Query
	reason string
}

// Notes implements fdw.Annotated.
func (q brokerQuery) Notes() []string { return []string{"Route: the broker: " + q.reason} }

func (s *source) fromBroker(ctx context.Context, env *types.Env, node plan.Node, reason string) (fdw.Query, error) {
	query, err := s.broker.Compile(ctx, env, node)
	if err != nil {
		return nil, err
	}
	return brokerQuery{query, reason}, nil
}

func (s *source) fromFiles(ctx context.Context, env *types.Env, node plan.Node, reason string, fallback *broker.Query) (fdw.Query, error) {
	work, err := scan.Compile(env, node)
	if err != nil {
		return nil, err
	}
	q := &segmentQuery{source: s, env: env, node: node, work: work, datasource: schema.Datasource(work.Scan.Table), reason: reason, fallback: fallback}
	if q.planned, err = s.lastView(ctx, q.datasource); err != nil {
		return nil, err
	}
	// The broker has to do the same work on the rows that are in no file yet.
	if len(q.planned.Realtime(work.Intervals)) > 0 {
		if _, err := s.broker.Compile(ctx, env, node); err != nil {
			return nil, fmt.Errorf("some rows are still in real-time tasks, and %w", err)
		}
	}
	return q, nil
}

// lastView gives a timeline to plan with.
func (s *source) lastView(ctx context.Context, datasource string) (*timeline.View, error) {
	if view := s.tracker.Last(datasource); view != nil {
		return view, nil
	}
	return s.tracker.Fresh(ctx, datasource, []timeline.Interval{timeline.Eternity})
}
