package remote

import (
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/schema"
)

// Stage is one stage of a pipeline, such as $match and its condition.
type Stage = bson.E

// Request is a read of one collection.
type Request struct {
	schema.Namespace
	Stages []Stage
	// Binary compares strings by their bytes, whatever the collection's collation.
	Binary bool
	// Natural scans the collection, whatever its indexes.
	Natural bool
	At      *bson.Timestamp // the snapshot to read, if any
	// After, if set, reads what a majority has, once that includes this time.
	After *bson.Timestamp
}

// UserStages gives the stages of a table's own pipeline.
func UserStages(table *schema.Table) []Stage {
	var stages []Stage
	for _, raw := range table.Pipeline {
		stages = append(stages, Stage{Key: raw.Index(0).Key(), Value: raw.Index(0).Value()})
	}
	return stages
}

// The stages that find can run, in the order that it runs them, and its names for them.
var (
	findStages  = []string{"$match", "$sort", "$skip", "$limit", "$project"}
	findOptions = []string{"filter", "sort", "skip", "limit", "projection"}
)

// findable reports whether find, which is quicker to start than aggregate, does the same.
func (r Request) findable() bool {
	at := -1
	for _, stage := range r.Stages {
		// A user's $project may mean something else as find's projection.
		_, users := stage.Value.(bson.RawValue)
		next := slices.Index(findStages, stage.Key)
		if users || next <= at {
			return false
		}
		at = next
	}
	return true
}

// Pipeline makes each stage a document.
func Pipeline(stages []Stage) []bson.D {
	pipeline := make([]bson.D, len(stages))
	for i, stage := range stages {
		pipeline[i] = bson.D{stage}
	}
	return pipeline
}

// firstBatch is enough documents that most results take one round trip.
const firstBatch = 2000

func (r Request) command(readConcern string) bson.D {
	command := make(bson.D, 0, 8)
	add := func(key string, value any) { command = append(command, bson.E{Key: key, Value: value}) }
	if r.findable() {
		add("find", r.Collection)
		for _, stage := range r.Stages {
			add(findOptions[slices.Index(findStages, stage.Key)], stage.Value)
		}
		add("batchSize", firstBatch)
	} else {
		add("aggregate", r.Collection)
		add("pipeline", Pipeline(r.Stages))
		add("cursor", bson.D{{Key: "batchSize", Value: firstBatch}})
		add("allowDiskUse", true)
	}
	if r.Natural {
		add("hint", bson.D{{Key: "$natural", Value: 1}})
	}
	if r.Binary {
		add("collation", bson.D{{Key: "locale", Value: "simple"}})
	}
	switch {
	case r.At != nil:
		add("readConcern", bson.D{{Key: "level", Value: "snapshot"}, {Key: "atClusterTime", Value: *r.At}})
	case r.After != nil:
		add("readConcern", bson.D{{Key: "level", Value: "majority"}, {Key: "afterClusterTime", Value: *r.After}})
	case readConcern != "":
		add("readConcern", bson.D{{Key: "level", Value: readConcern}})
	}
	return command
}

// String is the request as the MongoDB shell would spell it.
func (r Request) String() string {
	if !r.findable() {
		return fmt.Sprintf("%s.aggregate(%s)", r.Namespace, shellForm(Pipeline(r.Stages)))
	}
	arguments := []string{"{}"}
	var modifiers string
	for _, stage := range r.Stages {
		switch text := shellForm(stage.Value); stage.Key {
		case "$match":
			arguments[0] = text
		case "$project":
			arguments = append(arguments, text)
		default:
			modifiers += fmt.Sprintf(".%s(%s)", stage.Key[1:], text)
		}
	}
	return fmt.Sprintf("%s.find(%s)%s", r.Namespace, strings.Join(arguments, ", "), modifiers)
}

func shellForm(value any) string {
	text, err := bson.MarshalExtJSON(bson.D{{Value: value}}, false, false)
	if err != nil {
		return err.Error()
	}
	return string(text[len(`{"":`) : len(text)-1])
}
