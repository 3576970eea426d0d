package ddl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

var passwordOptions = []string{model.PasswordOption, model.PasswordEnvOption, model.PasswordFileOption}

func validOptions(wrapper *fdw.Wrapper, object fdw.Object) []fdw.Option {
	valid := slices.Clone(wrapper.Options[object])
	switch object {
	case fdw.ServerObject:
		valid = append(valid, fdw.Option{Name: model.URLOption, Check: func(text string) error {
			_, err := remoteSchema(wrapper, text)
			return err
		}}, fdw.Option{Name: fdw.WritableOption, Check: checkBool}, fdw.Option{Name: fdw.PartialOption, Check: checkBool})
	case fdw.MappingObject:
		for _, name := range append([]string{model.UserOption}, passwordOptions...) {
			valid = append(valid, fdw.Option{Name: name})
		}
	}
	return valid
}

func checkBool(value string) error {
	if _, err := types.ParseBool(value); err != nil {
		return fmt.Errorf("%q is neither true nor false", value)
	}
	return nil
}

// remoteSchema checks a server's URL, and names the schema in it.
func remoteSchema(wrapper *fdw.Wrapper, text string) (string, error) {
	address, err := model.ParseURL(text)
	if err != nil {
		return "", err
	}
	if !slices.Contains(wrapper.Schemes, address.Scheme) {
		return "", fmt.Errorf("the wrapper %s takes %s://, not %s://", wrapper.Name, strings.Join(wrapper.Schemes, ":// or "), address.Scheme)
	}
	address.User = nil
	return wrapper.RemoteSchema(address)
}

// options applies an OPTIONS clause to the options of an object of a server.
func (c *command) options(server *model.Server, object fdw.Object, old plan.Options, clause []*pg_query.Node) (plan.Options, error) {
	wrapper, err := c.store.Wrapper(server.Wrapper)
	if err != nil {
		return nil, err
	}
	options := plan.Options{}
	maps.Copy(options, old)
	for _, node := range clause {
		def := node.GetDefElem()
		name, value := def.Defname, def.Arg.GetString_().GetSval()
		_, exists := options[name]
		adds := def.Defaction != pg_query.DefElemAction_DEFELEM_SET && def.Defaction != pg_query.DefElemAction_DEFELEM_DROP
		_, wasStored := old[name]
		switch {
		case adds && exists && (!c.redefine || !wasStored):
			return nil, types.Errorf(pgerrcode.DuplicateObject, `option "%s" provided more than once`, name)
		case !adds && !exists:
			return nil, types.Errorf(pgerrcode.UndefinedObject, `option "%s" not found`, name)
		case def.Defaction == pg_query.DefElemAction_DEFELEM_DROP:
			delete(options, name)
		default:
			if err := checkOption(validOptions(wrapper, object), name, value); err != nil {
				return nil, err
			}
			options[name] = value
		}
	}
	return options, checkTogether(wrapper, object, options)
}

func checkOption(valid []fdw.Option, name, value string) error {
	var names []string
	for _, option := range valid {
		if option.Name != name {
			names = append(names, option.Name)
			continue
		}
		if option.Check == nil {
			return nil
		}
		err := option.Check(value)
		if _, hasCode := errors.AsType[*types.Error](err); err == nil || hasCode {
			return err
		}
		return types.Errorf(pgerrcode.InvalidParameterValue, `invalid value for option "%s": %v`, name, err)
	}
	unknown := types.Errorf(pgerrcode.FDWInvalidOptionName, `invalid option "%s"`, name)
	if len(names) == 0 {
		return unknown.WithHint("There are no valid options in this context.")
	}
	slices.Sort(names)
	return unknown.WithHint("Valid options in this context are: %s.", strings.Join(names, ", "))
}

func checkTogether(wrapper *fdw.Wrapper, object fdw.Object, options plan.Options) error {
	if object == fdw.ServerObject && options[model.URLOption] == "" && len(wrapper.Schemes) > 0 {
		return types.Errorf(pgerrcode.FDWDynamicParameterValueNeeded, `a server of the wrapper %s needs the option "url"`, wrapper.Name).
			WithHint("Add OPTIONS (url '%s://...').", wrapper.Schemes[0])
	}
	given := slices.DeleteFunc(slices.Clone(passwordOptions), func(name string) bool { return options[name] == "" })
	if len(given) > 1 {
		return types.Errorf(pgerrcode.SyntaxError, "conflicting options: give only one of %s", strings.Join(given, " and "))
	}
	return nil
}
