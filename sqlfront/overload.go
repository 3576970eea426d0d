package sqlfront

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
)

// This file follows "Type Conversion" in PostgreSQL's manual.

// candidate is an overload, with the type that it declares for each argument of a call.
type candidate[T any] struct {
	overload T
	params   []types.OID
}

func exactMatch[T any](args []types.OID, candidates []candidate[T]) int {
	return slices.IndexFunc(candidates, func(c candidate[T]) bool { return slices.Equal(c.params, args) })
}

// bestMatches narrows the candidates for a call that none matches exactly. The call is valid if one remains.
func bestMatches[T any](args []types.Type, candidates []candidate[T]) []candidate[T] {
	candidates = accepting(args, candidates)
	candidates = highest(candidates, func(i int, param types.OID) bool { return param == args[i].OID && known(param) })
	candidates = highest(candidates, func(i int, param types.OID) bool {
		arg := args[i].OID
		return known(arg) && (param == arg || pgdef.TypeByOID(param).Preferred && category(param) == category(arg))
	})
	if len(candidates) > 1 {
		candidates = byCategory(args, candidates)
	}
	if len(candidates) > 1 {
		if assumed := accepting(assumeKnownType(args), candidates); len(assumed) == 1 {
			return assumed
		}
	}
	return candidates
}

func accepting[T any](args []types.Type, candidates []candidate[T]) []candidate[T] {
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate[T]) bool {
		for i, param := range c.params {
			if param != pgdef.Any && !polymorphic(param) && !canCast(args[i].OID, param, pgdef.Implicit) {
				return true
			}
		}
		_, consistent := inferGenerics(args, c.params)
		return !consistent
	})
}

// highest keeps the candidates with the most parameters that score.
func highest[T any](candidates []candidate[T], scores func(i int, param types.OID) bool) (best []candidate[T]) {
	top := 0
	for _, c := range candidates {
		score := 0
		for i, param := range c.params {
			if scores(i, param) {
				score++
			}
		}
		if score > top {
			top, best = score, nil
		}
		if score == top {
			best = append(best, c)
		}
	}
	return best
}

// byCategory guesses what each untyped argument is: a string if any candidate
// takes one, or else of the category that all take, and preferably of its preferred type.
func byCategory[T any](args []types.Type, candidates []candidate[T]) []candidate[T] {
	kept := slices.Clone(candidates)
	for i, arg := range args {
		if known(arg.OID) {
			continue
		}
		params := collect(candidates, func(c candidate[T]) *pgdef.Type { return pgdef.TypeByOID(c.params[i]) })
		chosen := params[0].Category
		if slices.ContainsFunc(params, func(t *pgdef.Type) bool { return t.Category == stringCategory }) {
			chosen = stringCategory
		} else if slices.ContainsFunc(params, func(t *pgdef.Type) bool { return t.Category != chosen }) {
			return candidates
		}
		preferred := slices.ContainsFunc(params, func(t *pgdef.Type) bool { return t.Category == chosen && t.Preferred })
		kept = slices.DeleteFunc(kept, func(c candidate[T]) bool {
			t := pgdef.TypeByOID(c.params[i])
			return t.Category != chosen || preferred && !t.Preferred
		})
	}
	if len(kept) == 0 {
		return candidates
	}
	return kept
}

// assumeKnownType gives the untyped arguments the type of the others, if those agree.
func assumeKnownType(args []types.Type) []types.Type {
	typed := slices.DeleteFunc(slices.Clone(args), func(t types.Type) bool { return !known(t.OID) })
	if len(typed) == 0 || slices.ContainsFunc(typed, func(t types.Type) bool { return t.OID != typed[0].OID }) {
		return args
	}
	return slices.Repeat(typed[:1], len(args))
}
