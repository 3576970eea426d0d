// Package druid shows the datasources of Apache Druid as tables. It reads them through the
// broker, or from their segment files.
package druid

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/adapters/druid/broker"
	"github.com/pgweave/pgweave/adapters/druid/publish"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/storage"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	metadataOption         = "metadata_url"
	metadataUserOption     = "metadata_user"
	metadataPasswordOption = "metadata_password"
	listOption             = "segment_list"
	waitOption             = "segment_wait"

	defaultWait = "5s"
)

// Wrapper is the foreign data wrapper "druid".
var Wrapper = fdw.Wrapper{
	Name:    "druid",
	Schemes: []string{"druid", "druids"},
	Options: map[fdw.Object][]fdw.Option{
		fdw.ServerObject: slices.Concat(storage.ServerOptions, relational.Options[fdw.ServerObject], []fdw.Option{
			{Name: api.CoordinatorOption, Check: api.CheckServiceURL},
			{Name: api.OverlordOption, Check: api.CheckServiceURL},
			{Name: metadataOption, Check: checkMetadataURL},
			{Name: listOption},
			{Name: waitOption, Check: checkWait},
		}),
		fdw.MappingObject: slices.Concat(storage.MappingOptions, []fdw.Option{{Name: metadataUserOption}, {Name: metadataPasswordOption}}),
		fdw.TableObject:   {{Name: schema.TableOption}, {Name: publish.GranularityOption, Check: publish.CheckGranularity}},
		fdw.ColumnObject:  {{Name: schema.ColumnOption}},
	},
	RemoteSchema: remoteSchema,
	Open:         open,
}

func checkMetadataURL(value string) error {
	lister, err := timeline.OpenDatabase("", value, "", "")
	if err == nil {
		lister.Close()
	}
	return err
}

func checkWait(value string) error {
	if wait, err := time.ParseDuration(value); err != nil || wait < 0 {
		return errors.New("it must be a duration such as 0s, 30s or 2m")
	}
	return nil
}

// withoutCluster tells the URL of a server that has only a list of segments, whose file its path may name.
func withoutCluster(address *url.URL) bool { return address.Host == "" && address.RawQuery == "" }

// remoteSchema gives Druid's own name for its one schema.
func remoteSchema(address *url.URL) (string, error) {
	if withoutCluster(address) {
		return "druid", nil
	}
	return "druid", api.CheckURL(address)
}

type source struct {
	server  fdw.Server
	cluster *api.Cluster // it has no services if there is a list
	broker  *broker.Broker
	list    timeline.List
	tracker *timeline.Tracker
	store   *storage.Store
	// hasFiles is set if the tracker knows where the segments' files are. If not, there is a broker.
	hasFiles   bool
	unreadable atomic.Pointer[failure]
}

func open(server fdw.Server) (fdw.Source, error) {
	address, err := url.Parse(server.URL)
	if err != nil {
		return nil, types.Errorf(pgerrcode.InvalidParameterValue, "server %q has an invalid URL", server.Name)
	}
	s := &source{server: server, cluster: &api.Cluster{Name: server.Name}, list: timeline.List(server.Options[listOption])}
	if withoutCluster(address) {
		s.list = cmp.Or(s.list, timeline.List(address.Path))
	}
	if s.list != "" {
		s.tracker, s.store, s.hasFiles = timeline.NewTracker(s.list, nil), storage.New(server, s.list.Folder()), true
		return s, nil
	}
	if s.cluster, err = api.Open(server); err != nil {
		return nil, err
	}
	var lister timeline.Lister
	if location := server.Options[metadataOption]; location != "" {
		if lister, err = timeline.OpenDatabase(server.Name, location, server.Options[metadataUserOption], server.Options[metadataPasswordOption]); err != nil {
			return nil, types.Errorf(pgerrcode.InvalidParameterValue, "option %s of server %q is not valid: %v", metadataOption, server.Name, err)
		}
	} else if s.cluster.Coordinator != nil {
		lister = &timeline.Coordinator{Client: s.cluster.Coordinator}
	}
	wait, _ := time.ParseDuration(cmp.Or(server.Options[waitOption], defaultWait)) // the catalog has checked it
	s.broker = broker.New(server, s.cluster.Broker, lister, wait)
	s.tracker, s.store, s.hasFiles = s.broker.Tracker(), storage.New(server, ""), lister != nil
	return s, nil
}

// CheckTable implements fdw.TableChecker.
func (*source) CheckTable(table *plan.Table) error { return schema.CheckTable(table) }

// Untidy implements fdw.TableChecker. No filter is sent on a column that may hold a value of another type.
func (*source) Untidy(plan.Options) bool { return false }

// ForgetStatistics implements fdw.StatisticsKeeper.
func (s *source) ForgetStatistics() {
	if s.broker != nil {
		s.broker.Forget()
	}
}

// Close implements fdw.Source.
func (s *source) Close() {
	s.tracker.Close()
	s.store.Close()
	if s.broker != nil {
		s.cluster.Close()
	}
}
