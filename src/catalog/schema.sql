-- What a release must know to open this database, beyond the format version.
CREATE TABLE features (name TEXT PRIMARY KEY) STRICT;

-- Where the data files are, if not beside the catalog: in a folder of their own below an address.
CREATE TABLE storage (address TEXT NOT NULL, folder TEXT NOT NULL) STRICT;

-- One row. Commits, statements and objects' pasts are complete from the version history_from.
CREATE TABLE counter (
    identity INTEGER NOT NULL,
    version INTEGER NOT NULL,
    committed_at INTEGER NOT NULL,
    next_id INTEGER NOT NULL,
    history_from INTEGER NOT NULL,
    transactions INTEGER NOT NULL,
    tasks_changed_in INTEGER NOT NULL,
    objects_changed_in INTEGER NOT NULL
) STRICT;

CREATE TABLE commits (
    committed_at INTEGER PRIMARY KEY,
    version INTEGER NOT NULL,
    token INTEGER NOT NULL
) STRICT;

CREATE TABLE statements (id BLOB PRIMARY KEY, version INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- A row holds from version valid_from until just before valid_to.
CREATE TABLE objects (
    id INTEGER NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER NOT NULL,
    parent INTEGER NOT NULL,
    dropped INTEGER NOT NULL,
    name TEXT NOT NULL,
    body BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX objects_by_id ON objects (id, valid_to);
CREATE INDEX objects_by_name ON objects (parent, dropped, name, valid_to);

-- Queries reach back to readable_from; streams and recovery, to kept_from.
CREATE TABLE logs (id INTEGER PRIMARY KEY, readable_from INTEGER NOT NULL, kept_from INTEGER NOT NULL) STRICT;

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    log INTEGER NOT NULL,
    version INTEGER NOT NULL,
    committed_at INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    body BLOB NOT NULL
) STRICT;
CREATE INDEX entries_by_log ON entries (log, version, id);

-- The bytes of partitions and manifests: inline, or at an offset in a file.
CREATE TABLE blobs (
    id INTEGER PRIMARY KEY,
    length INTEGER NOT NULL,
    file TEXT,
    file_offset INTEGER NOT NULL,
    checksums BLOB NOT NULL,
    inline BLOB
) STRICT;

-- The blob that indexes a column of a partition. The method is 0 for equality and 1 for substrings.
CREATE TABLE search_indexes (
    partition_id INTEGER NOT NULL,
    column_id INTEGER NOT NULL,
    method INTEGER NOT NULL,
    blob INTEGER NOT NULL,
    PRIMARY KEY (partition_id, column_id, method)
) STRICT, WITHOUT ROWID;

-- The next value of a sequence (column 0) or an identity column. Outside history: it never goes back.
CREATE TABLE next_values (
    object INTEGER NOT NULL,
    column_id INTEGER NOT NULL,
    value INTEGER,
    PRIMARY KEY (object, column_id)
) STRICT, WITHOUT ROWID;

-- The queue for each object's lock. The lowest ticket holds it.
CREATE TABLE locks (
    ticket INTEGER PRIMARY KEY,
    object INTEGER NOT NULL,
    lease INTEGER NOT NULL,
    for_upkeep INTEGER NOT NULL
) STRICT;

-- The latest failures of the background service, outside history.
CREATE TABLE clustering_errors (
    id INTEGER PRIMARY KEY,
    object INTEGER NOT NULL,
    failed_at INTEGER NOT NULL,
    message TEXT NOT NULL
) STRICT;

-- What each root task's runs have come to, outside history.
CREATE TABLE task_roots (
    root INTEGER PRIMARY KEY,
    served_until INTEGER,
    failures INTEGER NOT NULL,
    graph_version INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL
) STRICT;

-- One attempt at one task, outside history. It has a lease while it is under way.
CREATE TABLE task_runs (
    id INTEGER PRIMARY KEY,
    root INTEGER NOT NULL,
    task INTEGER NOT NULL,
    run_group TEXT NOT NULL,
    lease INTEGER,
    recorded_at INTEGER NOT NULL,
    body BLOB NOT NULL
) STRICT;
CREATE INDEX task_runs_under_way ON task_runs (lease) WHERE lease IS NOT NULL;

-- The contents of files that a table, branch or tag holds, from version valid_from until just before valid_to.
CREATE TABLE loaded_files (
    log INTEGER NOT NULL,
    file TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    valid_to INTEGER NOT NULL,
    valid_from INTEGER NOT NULL,
    fingerprint INTEGER,
    is_partial INTEGER NOT NULL,
    PRIMARY KEY (log, file, checksum, valid_to)
) STRICT, WITHOUT ROWID;

-- The files that a pipe has met. The state is 0 for one that was there before it, 1 for queued and 2 for done.
CREATE TABLE pipe_files (
    pipe INTEGER NOT NULL,
    file TEXT NOT NULL,
    state INTEGER NOT NULL,
    PRIMARY KEY (pipe, file)
) STRICT, WITHOUT ROWID;

-- What became of one file in one load.
CREATE TABLE loads (id INTEGER PRIMARY KEY, target INTEGER NOT NULL, body BLOB NOT NULL) STRICT;
CREATE INDEX loads_by_target ON loads (target);

-- A group of rows that a load rejected, outside history.
CREATE TABLE rejected_rows (
    id INTEGER PRIMARY KEY,
    job BLOB NOT NULL,
    target INTEGER NOT NULL,
    recorded_at INTEGER NOT NULL,
    body BLOB NOT NULL
) STRICT;
CREATE INDEX rejected_rows_by_job ON rejected_rows (job);

-- Every dynamic table and materialized view, and what its refreshes have come to. Outside history.
CREATE TABLE dynamic_tables (
    id INTEGER PRIMARY KEY,
    data_version INTEGER,
    data_at INTEGER,
    attempted_at INTEGER,
    failures INTEGER NOT NULL
) STRICT;

-- One attempt at one refresh, outside history.
CREATE TABLE refreshes (
    id INTEGER PRIMARY KEY,
    object INTEGER NOT NULL,
    recorded_at INTEGER NOT NULL,
    is_idle INTEGER NOT NULL,
    body BLOB NOT NULL
) STRICT;
CREATE INDEX refreshes_by_object ON refreshes (object, id);

-- The directory of each Iceberg export, and its table's UUID. Outside history.
CREATE TABLE exports (directory TEXT PRIMARY KEY, uuid TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- Each warehouse's definition, and whether it was told to suspend. Outside history.
CREATE TABLE warehouses (id INTEGER PRIMARY KEY, name TEXT NOT NULL, body BLOB NOT NULL) STRICT;

-- What all processes have used of a warehouse in one day, counted from 1970 in UTC. Outside history.
CREATE TABLE warehouse_usage (
    day INTEGER NOT NULL,
    warehouse TEXT NOT NULL,
    service TEXT NOT NULL,
    busy_micros INTEGER NOT NULL,
    idle_micros INTEGER NOT NULL,
    bytes_scanned INTEGER NOT NULL,
    statements INTEGER NOT NULL,
    PRIMARY KEY (day, warehouse, service)
) STRICT, WITHOUT ROWID;
