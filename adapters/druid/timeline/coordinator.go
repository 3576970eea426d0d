package timeline

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/pgweave/pgweave/adapters/druid/api"
)

// Coordinator lists segments through the coordinator's API.
type Coordinator struct {
	Client *api.Client
	// readOnly is set once Druid has refused the POST, for which it wants the right to write.
	readOnly atomic.Bool
}

// List implements Lister. Only the POST reads the metadata database. The GET answers from
// the coordinator's last poll, so it has to be preceded by a poll.
func (c *Coordinator) List(ctx context.Context, datasource string, within Interval) (list []byte, err error) {
	name := url.PathEscape(datasource)
	path := "/druid/coordinator/v1/metadata/datasources/" + name + "/segments?full"
	if !c.readOnly.Load() {
		err := c.Client.Post(ctx, path, []Interval{within}, &list)
		if api.Status(err) != http.StatusForbidden {
			return list, err
		}
	}
	poll := "/druid/coordinator/v1/datasources/" + name + "/loadstatus?forceMetadataRefresh=true&interval=" + Interval{}.String()
	if err := c.Client.Get(ctx, poll, nil); err != nil {
		return nil, err
	}
	c.readOnly.Store(true)
	if err = c.Client.Get(ctx, path, &list); api.Status(err) == http.StatusNotFound {
		return []byte("[]"), nil
	}
	return list, err
}

// Close implements Lister.
func (*Coordinator) Close() {}
