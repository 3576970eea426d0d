package model

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"strings"

	"github.com/pgweave/pgweave/fdw/plan"
)

// The options that the catalog handles for every wrapper.
const (
	URLOption          = "url"
	UserOption         = "user"
	PasswordOption     = "password"
	PasswordEnvOption  = "password_env"
	PasswordFileOption = "password_file"
)

// Mask stands in for a secret.
const Mask = "********"

var (
	urlParts    = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*://)([^/?#]*@)?([^/?#]*)(.*)$`)
	secretName  = regexp.MustCompile(`(?i)password|pwd|secret|token|credential|access_?key|authMechanismProperties`)
	urlArgument = regexp.MustCompile(`[?&][^=&]*=[^&]*`)
)

// ParseURL reads a server's URL, which may list several hosts. Its errors never
// quote the URL, since a mistyped one can hold a password anywhere.
func ParseURL(text string) (*url.URL, error) {
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return nil, errors.New("it must begin with a scheme, such as postgres://")
	}
	scheme, login, hosts, rest := parts[1], parts[2], parts[3], parts[4]
	path, _, _ := strings.Cut(rest, "?")
	if strings.Contains(rest, "#") || hosts != "" && strings.Contains(path, "@") || path == "" && strings.Contains(rest, "@") {
		return nil, errors.New("the characters / ? # and @ in a name or a password must be percent-encoded")
	}
	var names []string
	for host := range strings.SplitSeq(hosts, ",") {
		one, err := url.Parse("any://" + host)
		if err != nil {
			return nil, errors.New("its host or port is not valid")
		}
		names = append(names, one.Host)
	}
	parsed, err := url.Parse(scheme + login + "host" + rest)
	if err != nil {
		return nil, errors.New("it has a character that must be percent-encoded")
	}
	parsed.Host = strings.Join(names, ",")
	return parsed, nil
}

// Redact returns options as they may be shown.
func Redact(options plan.Options) plan.Options {
	shown := maps.Clone(options)
	for name, value := range options {
		if name != PasswordEnvOption && name != PasswordFileOption && secretName.MatchString(name) {
			shown[name] = Mask
		} else if parts := urlParts.FindStringSubmatch(value); parts != nil {
			shown[name] = parts[1] + redactLogin(parts[2]) + parts[3] + urlArgument.ReplaceAllStringFunc(parts[4], redactArgument)
		}
	}
	return shown
}

// RedactURL is Redact for one URL.
func RedactURL(text string) string { return Redact(plan.Options{URLOption: text})[URLOption] }

func redactLogin(login string) string {
	if user, _, hasPassword := strings.Cut(login, ":"); hasPassword {
		return user + ":" + Mask + "@"
	}
	return login
}

func redactArgument(argument string) string {
	name, _, _ := strings.Cut(argument, "=")
	if plain, err := url.QueryUnescape(name); err != nil || secretName.MatchString(plain) {
		return name + "=" + Mask
	}
	return argument
}
