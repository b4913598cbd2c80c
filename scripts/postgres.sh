# shellcheck shell=bash
# Throwaway PostgreSQL servers for the tests and the benchmark. A server is one folder, which holds
# its data, its log and its only socket. Source this file and call pg_choose first.

PG_ROLE=etl

# Finds the binaries, and forgets every variable that could point a client at another server.
pg_choose() {
    local name
    for name in $(compgen -e); do
        case $name in PG_BINDIR) ;; PG* | DVLOAD_URL) unset "$name" ;; esac
    done
    PG_BIN=${PG_BINDIR:-$(
        {
            command -v initdb
            printf '%s\n' /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb | sort -rV
        } | xargs -d '\n' realpath -qe | sed -n '1s,/initdb$,,p' || true
    )}
    if [[ ! -x $PG_BIN/initdb ]]; then
        echo "No PostgreSQL server found. Run scripts/setup, or set PG_BINDIR." >&2
        return 1
    fi
    export PG_BIN PATH=$PATH:$PG_BIN
}

# PostgreSQL refuses to run as root.
pg_account() {
    if ((EUID != 0)); then
        echo "$EUID"
    else
        id -u postgres 2>/dev/null || id -u nobody
    fi
}

# pg_program NAME ARGUMENT...
pg_program() {
    local become=() uid
    if ((EUID == 0)); then
        uid=$(pg_account)
        become=(setpriv --reuid "$uid" --regid "$(id -g "$uid")" --clear-groups)
    fi
    (cd / && "${become[@]}" "$PG_BIN/$1" "${@:2}")
}

# pg_create FOLDER [SETTING...]
pg_create() {
    install -d -m 700 -o "$(pg_account)" "$1"
    pg_program initdb -D "$1/data" -U postgres -A trust -E UTF8 --locale=C.UTF-8 -N >/dev/null
    printf '%s\n' "listen_addresses = ''" "${@:2}" >>"$1/data/postgresql.conf"
    pg_program postgres --single -F -D "$1/data" postgres <<<"CREATE ROLE $PG_ROLE LOGIN" >/dev/null 2>&1
}

# pg_start FOLDER. Does nothing to a running server.
pg_start() {
    local try
    if ! pg_program pg_ctl status -D "$1/data" >/dev/null; then
        pg_program pg_ctl start -s -W -D "$1/data" -l "$1/log" -o "-k '$1'" </dev/null >/dev/null
    fi
    for ((try = 0; try < 1500; try++)); do
        if "$PG_BIN/pg_isready" -q -h "$1" -U postgres; then return; fi
        sleep 0.02
    done
    tail "$1/log" >&2
    return 1
}

# pg_stop FOLDER [fast|immediate]. Does nothing to a stopped server.
pg_stop() {
    if [[ -e $1/data/postmaster.pid ]]; then
        pg_program pg_ctl stop -s -D "$1/data" -m "${2:-fast}"
    fi
}

# pg_admin FOLDER SQL...: runs each statement as the superuser.
pg_admin() {
    local statements=("${@:2}")
    "$PG_BIN/psql" -XqAt -v ON_ERROR_STOP=1 -h "$1" -U postgres "${statements[@]/#/--command=}"
}

# pg_url FOLDER DATABASE
pg_url() {
    echo "postgresql://$PG_ROLE@${1//\//%2F}/$2"
}

# pg_database FOLDER NAME: creates a database that an ordinary role owns, and prints its URL.
pg_database() {
    pg_admin "$1" "CREATE DATABASE $2 OWNER $PG_ROLE" && pg_url "$1" "$2"
}
