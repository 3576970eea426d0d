package ddl

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// pass is one run through a script.
type pass struct {
	*script
	session scriptSession
	client  *catalog.Client
	record  catalog.InitRecord
	waiting error // the first failure that a source's return may cure
}

// run makes one pass. What it did before a failure is kept.
func (s *script) run(ctx context.Context) (waiting, err error) {
	p := &pass{script: s, record: catalog.InitRecord{}}
	p.client = s.store.NewClient(&p.session)
	for _, step := range s.steps {
		if objects, ranBefore := s.store.InitRecord()[step.key]; ranBefore {
			p.record[step.key] = objects
		}
	}
	for i := 0; i < len(s.steps) && err == nil; i++ {
		err = p.take(ctx, s.steps[i], s.steps[i+1:])
	}
	if err == nil && p.waiting == nil {
		// The script itself has dropped these.
		for key, objects := range p.record {
			if slices.ContainsFunc(objects, p.gone) {
				p.record[key] = slices.DeleteFunc(slices.Clone(objects), p.gone)
			}
		}
	}
	if codeOf(err) != pgerrcode.SerializationFailure {
		err = cmp.Or(err, p.client.CommitInit(p.record))
	}
	if codeOf(err) == pgerrcode.SerializationFailure {
		return err, nil
	}
	return p.waiting, err
}

func (p *pass) gone(oid uint32) bool { return model.Get[model.Object](p.client.State(), oid) == nil }

// take runs a step if it is due. Once a source is found down, statements that miss a
// relation wait too, since it may come from there.
func (p *pass) take(ctx context.Context, step step, later []step) error {
	objects, ranBefore := p.record[step.key]
	isCall := step.Node.GetCallStmt() != nil
	if ranBefore && !isCall && !slices.ContainsFunc(objects, p.gone) {
		return nil
	}
	// Each commit writes the whole catalog, so they come only before a wait for a source, and
	// before a grant on all tables, so that the default privileges cover those that it misses.
	onAll := step.Node.GetGrantStmt().GetTargtype() == pg_query.GrantTargetType_ACL_TARGET_ALL_IN_SCHEMA
	if isCall || onAll || step.Node.GetImportForeignSchemaStmt() != nil {
		if err := p.client.CommitInit(p.record); err != nil {
			return err
		}
	}
	objects, err := p.execute(ctx, step, ranBefore)
	switch {
	case err == nil:
		p.record[step.key] = objects
		p.makeDue(later, objects)
	case sourceIsDown(err) || p.waiting != nil && lacksRelation(err):
		p.waiting = cmp.Or(p.waiting, p.failure(step.line, err))
	default:
		return p.failure(step.line, err)
	}
	return nil
}

// makeDue has the steps that altered some objects run again, in this pass or a later
// one, by giving them an object that never exists.
func (p *pass) makeDue(steps []step, redefined []uint32) {
	for _, step := range steps {
		if objects := p.record[step.key]; slices.ContainsFunc(objects, func(oid uint32) bool { return slices.Contains(redefined, oid) }) {
			p.record[step.key] = []uint32{0}
		}
	}
}

func (p *pass) execute(ctx context.Context, step step, ranBefore bool) ([]uint32, error) {
	p.session = step.session
	env := types.DefaultEnv()
	env.Names = p.client.Scope(p.client.State())
	env.Notice = func(notice *types.Error) {
		if pgerrcode.IsWarning(notice.Code) {
			p.store.Log.Warn(p.failure(step.line, notice).Error())
		}
	}
	c := &command{Request: Request{Statement: step.Statement, Env: env}, client: p.client, redefine: true}
	err := c.run(ctx)
	if ranBefore && !lacksRelation(err) {
		// What it added or renamed the first time may still be there.
		err = c.skipIf(true, err)
	}
	return c.touched, err
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*types.Error](err); ok {
		return failure.Code
	}
	return ""
}

// sourceIsDown reports whether an error may pass without the script being changed.
func sourceIsDown(err error) bool {
	code := codeOf(err)
	return pgerrcode.IsConnectionException(code) || pgerrcode.IsOperatorIntervention(code) ||
		pgerrcode.IsInsufficientResources(code) || pgerrcode.IsInvalidAuthorizationSpecification(code) ||
		code == pgerrcode.FDWUnableToEstablishConnection || code == pgerrcode.SerializationFailure
}

func lacksRelation(err error) bool { return codeOf(err) == pgerrcode.UndefinedTable }
