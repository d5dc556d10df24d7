#!/bin/bash
# Runs Debian's ZooKeeper in the foreground, with the variables, defaults and paths of the official image.
# Lists in those variables are split at spaces, and may hold a "*".
set -euf

conf=${ZOO_CONF_DIR:-/conf} data=${ZOO_DATA_DIR:-/data} datalog=${ZOO_DATA_LOG_DIR:-/datalog}
mkdir -p "$conf" "$data" "$datalog"

[ -e "$data/myid" ] || echo "${ZOO_MY_ID:-1}" >"$data/myid"
[ -e "$conf/zoo.cfg" ] || printf '%s\n' \
	"dataDir=$data" \
	"dataLogDir=$datalog" \
	"tickTime=${ZOO_TICK_TIME:-2000}" \
	"initLimit=${ZOO_INIT_LIMIT:-5}" \
	"syncLimit=${ZOO_SYNC_LIMIT:-2}" \
	"maxClientCnxns=${ZOO_MAX_CLIENT_CNXNS:-60}" \
	"standaloneEnabled=${ZOO_STANDALONE_ENABLED:-true}" \
	"admin.enableServer=${ZOO_ADMINSERVER_ENABLED:-true}" \
	"autopurge.purgeInterval=${ZOO_AUTOPURGE_PURGEINTERVAL:-0}" \
	"autopurge.snapRetainCount=${ZOO_AUTOPURGE_SNAPRETAINCOUNT:-3}" \
	"4lw.commands.whitelist=${ZOO_4LW_COMMANDS_WHITELIST:-srvr}" \
	${ZOO_SERVERS:-'server.1=localhost:2888:3888;2181'} \
	${ZOO_CFG_EXTRA-} >"$conf/zoo.cfg"

# Debian's jar names most of what it needs, but neither a logger nor all of Netty, which TLS uses.
classpath=$conf
for jar in zookeeper slf4j-simple netty-codec netty-resolver netty-transport-native-unix-common; do
	classpath+=:/usr/share/java/$jar.jar
done

exec java -cp "$classpath" "-Xmx${ZK_SERVER_HEAP:-1000}m" ${SERVER_JVMFLAGS-} ${JVMFLAGS-} \
	org.apache.zookeeper.server.quorum.QuorumPeerMain "$conf/zoo.cfg"
