package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// This file does a kubelet's part, for the fields of a pod that the chart uses.

type reference struct {
	Name, Key string
	Items     []struct{ Key, Path string }
}

type probe struct{ HTTPGet struct{ Path string } }

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct{ SecretKeyRef *reference }
	}
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, ReadinessProbe, LivenessProbe probe
}

type podSpec struct {
	Containers []container
	Volumes    []struct {
		Name      string
		Projected struct {
			Sources []struct{ ConfigMap, Secret *reference }
		}
	}
}

func (c *cluster) secret(name string) map[string][]byte {
	var secret struct{ Data map[string][]byte }
	check(c.call("GET", core+"secrets/"+name, nil, &secret))
	return secret.Data
}

var variable = regexp.MustCompile(`\$\$|\$\(\w+\)`)

func (c *cluster) environment(of container) (env []string) {
	known := map[string]string{"$$": "$"}
	for _, each := range of.Env {
		value := variable.ReplaceAllStringFunc(each.Value, func(name string) string { return known[name] })
		if from := each.ValueFrom.SecretKeyRef; from != nil {
			value = string(c.secret(from.Name)[from.Key])
		}
		known["$("+each.Name+")"], env = value, append(env, each.Name+"="+value)
	}
	return env
}

// files gives the contents of a projected volume.
func (c *cluster) files(spec podSpec, volumeName string) map[string]string {
	files := map[string]string{}
	for _, volume := range spec.Volumes {
		for _, source := range volume.Projected.Sources {
			switch {
			case volume.Name != volumeName:
			case source.ConfigMap != nil:
				check(c.call("GET", core+"configmaps/"+source.ConfigMap.Name, nil, &struct{ Data *map[string]string }{&files}))
			case source.Secret.Items == nil:
				for key, value := range c.secret(source.Secret.Name) {
					files[key] = string(value)
				}
			default:
				for _, item := range source.Secret.Items {
					files[item.Path] = string(c.secret(source.Secret.Name)[item.Key])
				}
			}
		}
	}
	return files
}

// run starts the binary as a Deployment says, and gives its address. The pod's paths are
// put beneath root, and its ports on loopback.
func (c *cluster) run(name, root string) (*testserver.Process, string) {
	var whole struct {
		Spec struct{ Template map[string]any }
	}
	var deployment struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	for _, into := range []any{&whole, &deployment} {
		check(c.call("GET", "/apis/apps/v1/namespaces/"+namespace+"/deployments/"+name, nil, into))
	}
	c.admit(whole.Spec.Template["spec"])

	spec := deployment.Spec.Template.Spec
	main := spec.Containers[0]
	address, web := fmt.Sprint("127.0.0.1:", must(testserver.FreePort())), fmt.Sprint("127.0.0.1:", must(testserver.FreePort()))
	moves := []string{"=:5433", "=" + address, "=:9433", "=" + web}
	for _, mount := range main.VolumeMounts {
		moves = append(moves, mount.MountPath, root+mount.MountPath)
	}
	local := strings.NewReplacer(moves...).Replace
	for _, mount := range main.VolumeMounts {
		check(os.MkdirAll(local(mount.MountPath), 0o700))
		for name, text := range c.files(spec, mount.Name) {
			check(os.WriteFile(filepath.Join(local(mount.MountPath), name), []byte(local(text)), 0o600))
		}
	}
	cmd := exec.Command(must(harness.Binary()))
	for _, arg := range main.Args {
		cmd.Args = append(cmd.Args, local(arg))
	}
	for _, setting := range c.environment(main) {
		cmd.Env = append(cmd.Env, local(setting))
	}
	process := must(testserver.Start(cmd, syscall.SIGKILL))
	c.t.Cleanup(process.Stop)
	for _, probe := range []probe{main.StartupProbe, main.ReadinessProbe, main.LivenessProbe} {
		check(process.Await(func(context.Context) error {
			response, err := http.Get("http://" + web + probe.HTTPGet.Path)
			if err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusOK {
				return errors.New(response.Status)
			}
			return err
		}))
	}
	return process, address
}

// admit has the API server judge a pod by the namespace's security standard.
func (c *cluster) admit(spec any) {
	check(c.call("POST", core+"pods?dryRun=All&fieldValidation=Strict", object{"metadata": object{"name": "trial"}, "spec": spec}, nil))
}
