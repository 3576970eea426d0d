package catalog

import (
	"net/url"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// KeepSecrets holds a flag's URL in memory, and gives the form of it that may be stored.
func (s *Store) KeepSecrets(server, address string) string {
	s.flagURLs.Store(server, address)
	return model.RedactURL(address)
}

// withSecrets reads a stored URL, and takes what is masked in it from a flag: the
// server's own, or that of its name before a rename.
func (s *Store) withSecrets(server, stored string, hasPassword bool) (*url.URL, error) {
	whole := stored
	for name, address := range s.flagURLs.Range {
		if model.RedactURL(address.(string)) == stored && (whole == stored || name == server) {
			whole = address.(string)
		}
	}
	address, err := model.ParseURL(whole)
	if err != nil {
		return nil, err
	}
	if password, _ := address.User.Password(); password == model.Mask && !hasPassword || strings.Contains(address.RawQuery, "="+model.Mask) {
		return nil, types.Errorf(pgerrcode.SQLClientUnableToEstablishSQLConnection, `the password of server "%s" came from --source, and is not stored`, server).
			WithHint("Start pgweave with that flag, or give the password in a user mapping.")
	}
	return address, nil
}
