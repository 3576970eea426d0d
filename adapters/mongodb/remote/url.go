package remote

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"
)

// secretParameters would show in the catalog, which shows a server's URL.
var secretParameters = []string{"tlscertificatekeyfilepassword", "sslclientcertificatekeypassword"}

// CheckURL refuses what the driver would refuse or ignore. It does not use the network.
func CheckURL(address *url.URL) error {
	if address.Host == "" {
		return errors.New("it names no host")
	}
	plain := *address
	plain.Scheme, plain.User, plain.Path = "mongodb", nil, "/"+strings.TrimPrefix(address.Path, "/") // SRV would ask DNS
	if address.Scheme != plain.Scheme {
		plain.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(plain.RawQuery, "&"), func(parameter string) bool {
			return strings.HasPrefix(strings.ToLower(parameter), "srv")
		}), "&")
	}
	parsed, err := connstring.Parse(plain.String())
	if err != nil {
		return err
	}
	for name := range address.Query() {
		lower := strings.ToLower(name)
		if slices.Contains(secretParameters, lower) {
			return fmt.Errorf("%s is a secret: give it as the user mapping's password", name)
		}
		if _, unknown := parsed.UnknownOptions[lower]; unknown {
			return fmt.Errorf("unknown parameter %q", name)
		}
	}
	return nil
}
