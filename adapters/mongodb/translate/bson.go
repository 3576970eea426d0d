package translate

import (
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// doc builds a document from keys and values.
func doc(pairs ...any) bson.D {
	d := make(bson.D, len(pairs)/2)
	for i := range d {
		d[i] = bson.E{Key: pairs[2*i].(string), Value: pairs[2*i+1]}
	}
	return d
}

// op applies an aggregation operator.
func op(name string, args ...any) bson.D { return bson.D{{Key: name, Value: bson.A(args)}} }

func cond(test, then, otherwise any) bson.D { return op("$cond", test, then, otherwise) }

func isNull(value any) bson.D { return op("$eq", value, nil) }

func hasType(value any, name string) bson.D { return op("$eq", op("$type", value), name) }

// convert never fails: what cannot be converted is null.
func convert(value any, to string) bson.D {
	return doc("$convert", doc("input", value, "to", to, "onError", nil))
}

func between(value, low, high any) bson.D {
	return op("$and", op("$gte", value, low), op("$lte", value, high))
}

// let computes a value once, for a body that needs it often.
func let(value any, body func(any) any) bson.D {
	return doc("$let", doc("vars", doc("v", value), "in", body("$$v")))
}

var (
	nan      = math.NaN()
	infinity = math.Inf(1)
)

const maxFloat = math.MaxFloat64

// never is a filter that matches nothing. The empty filter matches everything.
var never = doc("$expr", false)

// allOf writes filters side by side where their keys allow it.
func allOf(filters ...bson.D) bson.D {
	all, keys := bson.D{}, map[string]bool{}
	var rest bson.A
	for _, filter := range filters {
		for _, e := range filter {
			switch {
			case e.Key == "$and":
				rest = append(rest, e.Value.(bson.A)...)
			case keys[e.Key]:
				rest = append(rest, bson.D{e})
			default:
				all, keys[e.Key] = append(all, e), true
			}
		}
	}
	if rest != nil {
		all = append(all, bson.E{Key: "$and", Value: rest})
	}
	return all
}

func anyOf(filters ...bson.D) bson.D {
	var branches []bson.D
	for _, filter := range filters {
		if len(filter) == 1 && filter[0].Key == "$or" {
			branches = append(branches, filter[0].Value.([]bson.D)...)
		} else {
			branches = append(branches, filter)
		}
	}
	switch len(branches) {
	case 0:
		return never
	case 1:
		return branches[0]
	}
	return doc("$or", branches)
}

func noneOf(filters ...bson.D) bson.D { return doc("$nor", filters) }

// oneOf tests a field for any of the values.
func oneOf(values bson.A) bson.D {
	if len(values) == 1 {
		return doc("$eq", values[0])
	}
	return doc("$in", append(bson.A{}, values...))
}

var notArray = bson.E{Key: "$not", Value: doc("$type", "array")}
