package random

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/pgweave/pgweave/e2e/harness"
)

// nested columns lie in a subdocument, which may itself be missing or null.
var nested = list("j | s")

func (t table) loadDocuments(test *testing.T, w *harness.World, r *rand.Rand) {
	settings, create := "table "+harness.Literal(t.name), options.CreateCollection()
	if t.odd {
		settings += ", on_mismatch 'null'"
		create.SetCollation(&options.Collation{Locale: "en", Strength: 1})
	}
	var indexes []mongo.IndexModel
	for _, field := range append(list("mixed | sub.s | tags"), indexed...) {
		indexes = append(indexes, mongo.IndexModel{Keys: bson.M{field: 1}})
	}
	created := w.Mongo().CreateCollection(test.Context(), t.name, create)
	if _, err := w.Mongo().Collection(t.name).Indexes().CreateMany(test.Context(), indexes); created != nil || err != nil {
		test.Fatal(created, err)
	}
	documents := make([]string, len(t.rows))
	for id := range t.rows {
		documents[id] = t.document(r, id)
	}
	w.Documents(t.name, documents...)
	definitions := []string{"id int OPTIONS (path '_id')"}
	for _, c := range t.columns {
		definition := c.name + " " + c.pg
		if slices.Contains(nested, c.name) {
			definition += " OPTIONS (path 'sub." + c.name + "')"
		}
		definitions = append(definitions, definition)
	}
	w.Exec(w.Ours, fmt.Sprintf("CREATE FOREIGN TABLE %s (%s) SERVER mongodb OPTIONS (%s)", t.name, strings.Join(definitions, ", "), settings))
}

func (t table) document(r *rand.Rand, id int) string {
	fields, inner := []string{fmt.Sprint(`"_id": `, id)}, []string{}
	for i, c := range t.columns {
		forms := []string{"", "null"}
		if value := t.rows[id][i]; value != harness.Null {
			forms = storedForms(c, value)
		} else if t.odd {
			forms = append(forms, misfits(c)...)
		}
		switch form := pick(r, forms); {
		case form == "":
		case slices.Contains(nested, c.name):
			inner = append(inner, strconv.Quote(c.name)+": "+form)
		default:
			fields = append(fields, strconv.Quote(c.name)+": "+form)
		}
	}
	if len(inner) > 0 {
		fields = append(fields, `"sub": {`+strings.Join(inner, ", ")+"}")
	} else if r.IntN(2) == 0 {
		fields = append(fields, `"sub": null`)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func tagged(tag, value string) string { return fmt.Sprintf(`{"$%s": %q}`, tag, value) }

var (
	objectID = regexp.MustCompile(`^[0-9a-f]{24}$`)
	// shortDecimal has no trailing zero, and few enough digits for a double.
	shortDecimal = regexp.MustCompile(`^-?(\d{1,9}|\d{1,9}\.\d?[1-9])$`)
)

// storedForms lists, in Extended JSON, the ways in which MongoDB may hold a value.
func storedForms(c column, value string) (forms []string) {
	switch c.sort {
	case "int", "big", "num":
		return numberForms(value, shortDecimal.MatchString(value))
	case "float":
		return numberForms(value, true)
	case "wild":
		if value == "1" || value == "9007199254740992" || value == "NaN" || strings.HasSuffix(value, "Infinity") {
			return numberForms(value, true)
		}
		return []string{tagged("numberDouble", value)}
	case "text", "char":
		quoted, _ := json.Marshal(value)
		forms = []string{string(quoted)}
		if c.name == "mixed" && objectID.MatchString(value) {
			forms = append(forms, tagged("oid", value))
		} else if c.name == "mixed" && json.Valid([]byte(value)) {
			forms = append(forms, value)
		}
		return forms
	case "date":
		return []string{tagged("date", value+"T00:00:00Z")}
	case "stamp", "instant":
		return []string{tagged("date", strings.Replace(value, " ", "T", 1)+"Z")}
	case "ints":
		return []string{strings.NewReplacer("{", "[", "}", "]", "NULL", "null").Replace(value)}
	}
	return []string{value}
}

func numberForms(value string, asDouble bool) []string {
	forms := []string{tagged("numberDecimal", value)}
	if asDouble {
		forms = append(forms, tagged("numberDouble", value))
	}
	for tag, bits := range map[string]int{"numberInt": 32, "numberLong": 64} {
		if _, err := strconv.ParseInt(value, 10, bits); err == nil {
			forms = append(forms, tagged(tag, value))
		}
	}
	slices.Sort(forms)
	return forms
}

// misfits lists stored values that a column cannot hold.
func misfits(c column) []string {
	switch c.sort {
	case "int", "big":
		return list(`"1" | 1.5 | [1, 5] | true | 1e30 | {"$numberDouble": "NaN"}`)
	case "num", "float", "wild":
		return list(`"1" | [1] | {"a": 1} | false`)
	case "text", "char":
		return list(`["ann"] | {"a": "ann"} | []`)
	case "ints":
		return list(`1 | [1, "a"] | [[1]] | [1.5]`)
	case "date":
		return list(`"2024-01-01" | {"$date": "2024-01-01T10:00:00Z"}`)
	case "json":
		return nil
	}
	return list(`1 | "true" | [true]`)
}
