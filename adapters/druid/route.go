package druid

import (
	"context"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

func (s *source) checkRoute(env *types.Env) error {
	if s.broker == nil || env.DruidRead == "segments" {
		return types.Unsupported("reading Druid's segment files")
	}
	return nil
}

// Judge implements fdw.Source.
func (s *source) Judge(ctx context.Context, env *types.Env, scan *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	if err := s.checkRoute(env); err != nil {
		return fdw.Verdict{}, err
	}
	return s.broker.Judge(ctx, scan, cond)
}

// Compile implements fdw.Source.
func (s *source) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	if err := s.checkRoute(env); err != nil {
		return nil, err
	}
	query, err := s.broker.Compile(ctx, env, node)
	if err != nil {
		return nil, err
	}
	return query, nil
}

// AggregatesInParts implements fdw.PartialAggregator.
func (*source) AggregatesInParts() {}
