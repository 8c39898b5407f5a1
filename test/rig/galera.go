package rig

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

const galeraLibrary = "/usr/lib/galera/libgalera_smm.so"

// galeraState tells each node that it has the cluster's data already.
const galeraState = "version: 2.1\nuuid: 11111111-1111-1111-1111-111111111111\nseqno: 1\nsafe_to_bootstrap: 1\n"

// CheckGalera says why StartGalera cannot work here, if it cannot.
func CheckGalera() error {
	if _, err := os.Stat(galeraLibrary); err != nil {
		return fmt.Errorf("the package galera-4 is not installed: %w", err)
	}
	return nil
}

// StartGalera starts a cluster of two MariaDB nodes. The caller must stop those that it gets, also with an error.
// Both begin with the same data, so no state is transferred, which would need Debian's whole server package.
func StartGalera(ctx context.Context, cache Cache) (nodes []*Server, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var addresses []string
	for range 2 {
		port, err := freePort(ctx, "127.0.0.1")
		if err != nil {
			return nodes, err
		}
		address := fmt.Sprint("127.0.0.1:", port)
		node, err := StartServer(ctx, ServerOptions{Cache: cache, galera: true, Args: []string{
			"--wsrep-on=ON", "--wsrep-provider=" + galeraLibrary, "--wsrep-cluster-address=gcomm://", "--wsrep-sst-method=skip",
			"--wsrep-node-address=" + address, "--wsrep-provider-options=gcache.size=16M;gmcast.listen_addr=tcp://" + address,
			"--binlog-format=ROW", "--innodb-autoinc-lock-mode=2",
		}})
		if err != nil {
			return nodes, err
		}
		nodes, addresses = append(nodes, node), append(addresses, address)
	}
	_, err = nodes[1].Root.ExecContext(ctx, "SET GLOBAL wsrep_cluster_address = ?", "gcomm://"+addresses[0])
	for state := ""; err == nil && state != "2 Synced"; time.Sleep(50 * time.Millisecond) {
		var values []string
		_ = nodes[1].Root.SelectContext(ctx, &values, `SELECT variable_value FROM information_schema.global_status
			WHERE variable_name IN ('wsrep_cluster_size', 'wsrep_local_state_comment') ORDER BY variable_name`) // it drops connections as it joins
		state, err = strings.Join(values, " "), ctx.Err()
	}
	return nodes, err
}
