package jsonfn

import (
	"strings"
	"sync/atomic"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
	"github.com/pgweave/pgweave/fdw/types/jsonpath"
)

func definePaths(t kernel.Table) {
	const operator, function = "jsonb,jsonpath", "jsonb,jsonpath,jsonb,bool"
	t.Define("@?", pathKernel((*search).exists), operator)
	t.Define("@@", pathKernel((*search).match), operator)
	for name, finish := range map[string]func(*search) (types.Value, error){
		"exists": (*search).exists,
		"match":  (*search).match,
		"query": querying(func(items []jsonb.Value) types.Value {
			rows := make([]types.Value, len(items))
			for i, item := range items {
				rows[i] = item.String()
			}
			return rows
		}),
		"query_array": querying(func(items []jsonb.Value) types.Value { return jsonb.NewArray(items).String() }),
		"query_first": querying(func(items []jsonb.Value) types.Value {
			if len(items) == 0 {
				return nil
			}
			return items[0].String()
		}),
	} {
		t.Define("jsonb_path_"+name+" jsonb_path_"+name+"_tz", pathKernel(finish), function)
	}
}

// parsedPath is a path with the text that it came from.
type parsedPath struct {
	jsonpath.Path
	source string
}

func pathKernel(finish func(*search) (types.Value, error)) kernel.Kernel {
	return func(site *kernel.Site) (kernel.Func, error) {
		var latest atomic.Pointer[parsedPath]
		like, err := regexpLike(site)
		if err != nil {
			return nil, err
		}
		return kernel.Strict(func(site *kernel.Site, args []types.Value) (_ types.Value, err error) {
			path := latest.Load()
			if path == nil || path.source != args[1] {
				path = &parsedPath{source: strings.Clone(args[1].(string))}
				if path.Path, err = types.ParseJSONPath(path.source); err != nil {
					return nil, err
				}
				latest.Store(path)
			}
			s := &search{site: site, like: like, path: path.Path, forgiving: !path.Strict, silent: kernel.Optional(args, 3, true)}
			if s.root, err = types.ParseJSONB(args[0].(string)); err != nil {
				return nil, err
			}
			if s.variables, err = types.ParseJSONB(kernel.Optional(args, 2, "{}")); err != nil {
				return nil, err
			}
			if s.variables.Kind != jsonb.Object {
				return nil, invalidParameter(`"vars" argument is not an object`)
			}
			return finish(s)
		})(site)
	}
}

// outcome is the error that a function raises for a search that ended with err.
func (s *search) outcome(err error) error {
	failure, isMismatch := asMismatch(err)
	switch {
	case !isMismatch:
		return err
	case s.silent:
		return nil
	}
	return failure
}

func querying(result func([]jsonb.Value) types.Value) func(*search) (types.Value, error) {
	return func(s *search) (types.Value, error) {
		items, err := s.all(s.path.First, s.root)
		return result(items), s.outcome(err)
	}
}

func (s *search) exists() (types.Value, error) {
	found, err := s.any(s.path.First, s.root)
	if err != nil {
		return nil, s.outcome(err)
	}
	return found, nil
}

func (s *search) match() (types.Value, error) {
	items, err := s.all(s.path.First, s.root)
	switch err = s.outcome(err); {
	case err != nil || len(items) == 1 && items[0].Kind == jsonb.Null:
		return nil, err
	case len(items) == 1 && items[0].Kind == jsonb.Bool:
		return items[0].Text == "true", nil
	}
	return nil, s.outcome(mismatchf(pgerrcode.SingletonSQLJSONItemRequired, "single boolean result is expected"))
}
