-- Identifies one run of one physical database. The value changes with a restart, a failover, a copy and a restore of
-- any kind: whenever committed rows may have been lost or forked.
CREATE FUNCTION database_instance() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT left(encode(sha256(convert_to(
        concat_ws(':', extract(epoch FROM pg_postmaster_start_time()), oid, pg_relation_filenode(to_regclass('shop'))),
        'UTF8')), 'hex'), 16)
    FROM pg_database WHERE datname = current_database()
$$;

-- Where nodes last found this database. A copy carries its source's values, and is detected by them.
ALTER TABLE shop
    ADD origin    text,
    ADD instance  text,
    ADD addresses text[] NOT NULL DEFAULT '{}';

-- Heartbeats. Unlogged, so that they write no WAL and wait for no standby.
CREATE UNLOGGED TABLE nodes (
    id            integer PRIMARY KEY,
    heartbeat_at  timestamptz NOT NULL,
    -- Set while the node runs a stored job.
    job_worker_id text
);

-- An epoch is the run of sequence numbers that one database instance assigned. It is part of event cursors.
-- Events before the first epoch keep their bare sequence number as id and cursor.
CREATE TABLE feed_epochs (
    first_sequence bigint PRIMARY KEY,
    epoch          text NOT NULL
);

ALTER TABLE feed
    -- The largest `events.id` that has a sequence number.
    ADD max_row_id     bigint NOT NULL DEFAULT 0,
    -- No row up to this `events.id` lacks a sequence number or can still commit.
    ADD low_water_mark bigint NOT NULL DEFAULT 0;

-- The node that is delivering. Its lease ends with its row in `nodes`.
ALTER TABLE webhook ADD leased_by integer;

-- Versions of the price cache are random, since a restore resets a sequence.
DROP SEQUENCE price_cache_versions;
