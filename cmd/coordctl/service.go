package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/coord"
)

func (a *app) serviceCommand() *cobra.Command {
	cmd := group("service", "Register, list and watch the instances of services",
		a.serviceRegister(), a.serviceList(), a.serviceWatch())
	cmd.Example = `  coordctl service register web web1:8080 -- ./server
  coordctl service list web`
	for _, member := range cmd.Commands() {
		member.ValidArgsFunction = a.completeFirst(listServices)
	}
	return cmd
}

func serviceJSON(s coord.ServiceStatus) object {
	return object{"name": s.Name, "instances": mapped(s.Instances, func(inst coord.Instance) object {
		meta := map[string]string{}
		maps.Copy(meta, inst.Meta)
		return object{"id": inst.ID, "addr": inst.Addr, "meta": meta}
	})}
}

func serviceTable(services []coord.ServiceStatus) *table {
	t := newTable("SERVICE", "ADDRESS", "INSTANCE", "META")
	for _, s := range services {
		for _, inst := range s.Instances {
			var meta any = blank{}
			if keys := slices.Sorted(maps.Keys(inst.Meta)); len(keys) > 0 {
				meta = strings.Join(mapped(keys, func(key string) string { return key + "=" + inst.Meta[key] }), " ")
			}
			t.add(s.Name, inst.Addr, inst.ID, meta)
		}
	}
	return t
}

func (a *app) serviceList() *cobra.Command {
	return &cobra.Command{
		Use:     "list [SERVICE]",
		Short:   "List the instances of a service, or of all",
		Example: "  coordctl service list web --json | jq -r '.[].instances[].addr'",
		Args:    takes("[SERVICE]"),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, names []string) (err error) {
			if len(names) == 0 {
				if names, err = client.Registry().Services(ctx); err != nil {
					return err
				}
			}
			services := make([]coord.ServiceStatus, len(names))
			for i, name := range names {
				services[i].Name = name
				if services[i].Instances, err = client.Registry().Instances(ctx, name); err != nil {
					return err
				}
			}
			return a.print(mapped(services, serviceJSON), func() { a.printTables(serviceTable(services)) })
		}),
	}
}

func (a *app) serviceWatch() *cobra.Command {
	return &cobra.Command{
		Use:     "watch SERVICE",
		Short:   "Print a service's addresses now, and a line for each change",
		Example: "  coordctl service watch web --json | while read -r set; do ./reload-proxy \"$set\"; done",
		Args:    takes("SERVICE"),
		RunE: a.untilStopped(func(ctx context.Context, client coord.Client, args []string) error {
			for instances, err := range client.Registry().Watch(ctx, args[0]) {
				if err != nil {
					return err
				}
				err = a.printNow(serviceJSON(coord.ServiceStatus{Name: args[0], Instances: instances}), func() {
					a.printf("%s has %d:", args[0], len(instances))
					for _, inst := range instances {
						a.printf(" %s", inst.Addr)
					}
					a.printf("\n")
				})
				if err != nil {
					return err
				}
			}
			return nil
		}),
	}
}
