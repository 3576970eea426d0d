package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"path"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw/types"
)

const hdfsUserOption = "hdfs_user"

// splitHDFS parts a Hadoop path, which is not escaped as a URL would be.
func splitHDFS(location string) (authority, name string) {
	name = strings.TrimPrefix(location, "hdfs:")
	if rest, ok := strings.CutPrefix(name, "//"); ok {
		authority, name, _ = strings.Cut(rest, "/")
		name = "/" + name
	}
	return authority, name
}

// hdfsCluster connects for each call, since the client cannot be cancelled in any other way.
// Its authority is a name node, a name service in Hadoop's configuration, or empty for the default there.
type hdfsCluster struct{ authority, user string }

func (h hdfsCluster) connect(ctx context.Context) (*hdfs.Client, error) {
	conf, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return nil, err
	}
	options := hdfs.ClientOptionsFromConf(conf)
	if options.KerberosClient != nil {
		return nil, types.Errorf(pgerrcode.FeatureNotSupported, "HDFS with Kerberos is not supported")
	}
	if nodes := conf.NamenodesForNameservice(h.authority); h.authority != "" && len(nodes) > 0 {
		options.Addresses = nodes
	} else if strings.Contains(h.authority, ":") {
		options.Addresses = []string{h.authority}
	} else if h.authority != "" {
		options.Addresses = []string{h.authority + ":8020"}
	}
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: relational.ConnectTimeout}).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
	options.User, options.NamenodeDialFunc, options.DatanodeDialFunc = cmp.Or(h.user, "pgweave"), dial, dial
	return hdfs.NewClient(options)
}

func (h hdfsCluster) call(ctx context.Context, use func(*hdfs.Client) error) error {
	ctx, done := context.WithCancel(ctx)
	defer done()
	client, err := h.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

type hdfsFile struct {
	*hdfs.FileReader
	client *hdfs.Client
}

func (f hdfsFile) Close() error { return errors.Join(f.FileReader.Close(), f.client.Close()) }

func (h hdfsCluster) read(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	client, err := h.connect(ctx)
	if err != nil {
		return nil, 0, err
	}
	file, err := client.Open(name)
	if err != nil {
		_ = client.Close()
		return nil, 0, err
	}
	return hdfsFile{file, client}, file.Stat().Size(), nil
}

func (h hdfsCluster) list(ctx context.Context, folder string) (members []member, err error) {
	err = h.call(ctx, func(client *hdfs.Client) error {
		files, err := client.ReadDir(folder)
		for _, f := range files {
			members = append(members, member{f.Name(), f.Size(), func() (io.ReadCloser, error) {
				body, _, err := h.read(ctx, folder+f.Name())
				return body, err
			}})
		}
		return err
	})
	return members, err
}

func (h hdfsCluster) write(ctx context.Context, name string, content func(io.Writer) error) error {
	return h.call(ctx, func(client *hdfs.Client) error {
		if err := client.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		file, err := client.Create(name)
		if err != nil {
			return err
		}
		if err := content(file); err != nil {
			return errors.Join(err, file.Close())
		}
		// The name node may not have heard of the last block yet.
		for err = file.Close(); errors.Is(err, hdfs.ErrReplicating); err = file.Close() {
			time.Sleep(100 * time.Millisecond)
		}
		return err
	})
}

func (h hdfsCluster) remove(ctx context.Context, name string) error {
	return h.call(ctx, func(client *hdfs.Client) error {
		if err := client.Remove(name); err != nil {
			return err
		}
		return client.Remove(path.Dir(name))
	})
}

func (hdfsCluster) Close() error { return nil }
