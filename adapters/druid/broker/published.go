package broker

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
)

// sys.segments is slow, and shows the coordinator's last poll, which may be a minute old.
const listLifetime = time.Second

// published is a timeline.Lister for a server that names only its broker.
type published struct {
	client *api.Client
	lists  sync.Map // by datasource
}

type segmentList struct {
	json []byte
	read time.Time
}

const listQuery = `SELECT "start" || '/' || "end", version, shard_spec, "size" FROM sys.segments WHERE is_published = 1 AND datasource = ?`

func (p *published) List(ctx context.Context, datasource string, _ timeline.Interval) ([]byte, error) {
	if last, ok := p.lists.Load(datasource); ok && time.Since(last.(segmentList).read) < listLifetime {
		return last.(segmentList).json, nil
	}
	var rows [][4]any
	request := object{"query": listQuery, "parameters": []object{{"type": "VARCHAR", "value": datasource}}, "resultFormat": "array"}
	if err := p.client.Post(ctx, queryPath+"/sql", request, &rows); err != nil {
		return nil, err
	}
	segments := make([]object, len(rows))
	for i, row := range rows {
		shard, _ := row[2].(string)
		segments[i] = object{
			"dataSource": datasource, "interval": row[0], "version": row[1], "shardSpec": json.RawMessage(shard), "size": row[3],
			"loadSpec": object{"type": "unknown"},
		}
	}
	list, err := json.Marshal(segments)
	if err != nil {
		return nil, p.client.Garbled(err)
	}
	p.lists.Store(datasource, segmentList{list, time.Now()})
	return list, nil
}

func (*published) Close() {}

// view gives the timeline as of now, inside the intervals.
func (b *Broker) view(ctx context.Context, datasource string, intervals []timeline.Interval) (*timeline.View, error) {
	last := b.tracker.Last(datasource)
	view, err := b.tracker.Fresh(ctx, datasource, intervals)
	if err != nil || view == last || last == nil || b.published == nil {
		return view, err
	}
	b.published.lists.Delete(datasource) // something has changed, so a kept list will not do
	return b.tracker.Fresh(ctx, datasource, intervals)
}
