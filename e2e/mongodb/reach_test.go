package mongodb_test

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
)

var collections = flag.Int("collections", 25, "how many random collections to check")

type untidy struct{ *rand.Rand }

func (r untidy) scalar(kind int) any {
	switch kind {
	case 0:
		return r.Int32N(100) - 50
	case 1:
		return int64(r.Uint64())
	case 2:
		return r.NormFloat64() * math.Pow10(r.IntN(40)-20)
	case 3:
		return must(bson.ParseDecimal128(fmt.Sprintf("%d.%012d", r.Int64(), r.Int32())))
	case 4:
		return []string{"", "a", "10", "NULL", "two\nlines", `"\{,}`, "ü😀"}[r.IntN(7)]
	case 5:
		return bson.ObjectID{1, byte(r.Uint32())}
	case 6:
		return bson.DateTime(r.Int64N(4e12) - 1e12)
	case 7:
		return r.IntN(2) == 0
	case 8:
		return bson.Binary{Subtype: bson.TypeBinaryUUID, Data: append(make([]byte, 15), byte(r.Uint32()))}
	}
	return bson.Binary{Data: []byte{0, byte(r.Uint32())}}
}

// value mostly keeps to the kind that a field's name suggests, as real collections do.
func (r untidy) value(usual, depth int) any {
	kind := usual % 14
	if r.IntN(12) == 0 {
		kind = r.IntN(15)
	}
	switch {
	case kind == 14:
		return nil
	case kind < 10 || depth > 3:
		return r.scalar(kind % 10)
	case kind < 12:
		return r.document(usual/14, depth+1)
	}
	array := bson.A{}
	for range r.IntN(4) {
		array = append(array, r.value(usual/14+usual, depth+1))
	}
	return array
}

func (r untidy) document(shape, depth int) bson.D {
	document := bson.D{}
	for i, name := range []string{"a", "A", "b c", "d.e", "$f", "0", "ж"} {
		if r.IntN(3) > 0 && (depth == 0 || (shape+i)%2 == 0) {
			document = append(document, bson.E{Key: name, Value: r.value(rand.New(rand.NewPCG(uint64(shape), uint64(i))).IntN(1<<20), depth)})
		}
	}
	return document
}

func number(v any) *big.Rat {
	if text := fmt.Sprint(v); v != nil {
		n, _ := new(big.Rat).SetString(text)
		return n
	}
	return nil
}

// shows reports whether JSON made from a column's value stands for exactly the stored value.
func shows(got, stored any) bool {
	object, _ := got.(map[string]any)
	switch v := stored.(type) {
	case float64:
		f, err := strconv.ParseFloat(fmt.Sprint(got), 64)
		return err == nil && f == v
	case int32, int64, bson.Decimal128:
		return number(got) != nil && number(got).Cmp(number(v)) == 0
	case bool:
		return fmt.Sprint(got) == strconv.FormatBool(v)
	case bson.ObjectID:
		return got == v.Hex() || object["$oid"] == v.Hex()
	case bson.DateTime:
		if object != nil {
			got = object["$date"]
		}
		at, err := time.Parse(time.RFC3339, fmt.Sprint(got))
		return err == nil && at.UnixMilli() == int64(v)
	case bson.Binary:
		if object != nil {
			var back struct{ V bson.Binary }
			return bson.UnmarshalExtJSON(must(json.Marshal(map[string]any{"v": got})), false, &back) == nil && back.V.Equal(v)
		}
		return got == `\x`+hex.EncodeToString(v.Data) || len(v.Data) == 16 && got == uuid.UUID(v.Data).String()
	case bson.A:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, v, shows)
	case bson.D:
		return object != nil && len(object) == len(v) && !slices.ContainsFunc(v, func(e bson.E) bool { return !shows(object[e.Key], e.Value) })
	}
	return reflect.DeepEqual(got, stored)
}

type row = map[string]any

func (w world) objects(sql string) (rows []row) {
	w.t.Helper()
	result, difference := w.Diff(harness.Query{SQL: sql, NoOracle: true})
	if difference != nil || result.Err != nil {
		w.t.Fatal(sql, difference, result.Err)
	}
	for _, line := range result.Lines() {
		decoder, object := json.NewDecoder(strings.NewReader(line)), row{}
		decoder.UseNumber()
		rows = append(rows, must(object, decoder.Decode(&object)))
	}
	return rows
}

// reached reports whether a row has the value in one column, or all its fields in columns of their own.
func reached(r row, name string, stored any) bool {
	if got, ok := r[name]; ok {
		return shows(got, stored)
	}
	document, ok := stored.(bson.D)
	return stored == nil || ok && !slices.ContainsFunc(document, func(e bson.E) bool { return !reached(r, name+"."+e.Key, e.Value) })
}

func TestEveryValueIsReachable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stored := make([][]bson.D, *collections)
	for seed := range stored {
		r := untidy{rand.New(rand.NewPCG(4, uint64(seed)))}
		w.insert(fmt.Sprint("c", seed), 1+r.IntN(12), func(i int) bson.D {
			stored[seed] = append(stored[seed], append(d("_id", int32(i)), r.document(seed, 0)...))
			return stored[seed][i]
		})
	}
	w.importAll()
	for seed, documents := range stored {
		table := fmt.Sprint("c", seed)
		rows := w.objects("SELECT to_jsonb(t) FROM (SELECT *, _doc AS whole FROM " + table + ") t ORDER BY _id")
		children := map[string][]row{}
		for i, document := range documents {
			if !shows(rows[i]["whole"], document) {
				t.Errorf("%s._doc is %v\nstored %v", table, rows[i]["whole"], document)
			}
			for _, field := range document {
				if !reached(rows[i], field.Key, field.Value) {
					t.Errorf("%s lacks %s = %v\nrow %v", table, field.Key, field.Value, rows[i])
				}
				elements, _ := field.Value.(bson.A)
				for at, element := range elements {
					if element == nil {
						continue
					}
					child := table + "_" + field.Key
					if children[child] == nil {
						children[child] = w.objects("SELECT to_jsonb(t) FROM (SELECT * FROM " + pgx.Identifier{child}.Sanitize() + ") t")
					}
					if !slices.ContainsFunc(children[child], func(r row) bool {
						return shows(r["_id"], int32(i)) && shows(r[field.Key+"_idx"], int32(at)) && reached(r, field.Key, element)
					}) {
						t.Errorf("%s lacks element %d of document %d: %v\nrows %v", child, at, i, element, children[child])
					}
				}
			}
		}
	}
}
