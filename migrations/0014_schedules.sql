-- Activities and ranges at any minute, in channels that run side by side.

-- A block, because Citus would otherwise send this whole file to each shard.
DO $$ BEGIN
    PERFORM set_config('citus.multi_shard_modify_mode', 'sequential', true);

    -- `day` is now the local day of `starts_at`. An activity that `is_short_form` was given as a day with hours, so its
    -- instants follow changes to the rules of its time zone.
    ALTER TABLE activities
        ADD channel text NOT NULL DEFAULT 'default',
        ADD is_short_form boolean NOT NULL DEFAULT true;
    DROP INDEX activity_day;
    CREATE INDEX ON activities (channel, ends_at) WHERE NOT deleted;
    CREATE INDEX ON activities (starts_at, id) WHERE NOT deleted;

    -- `hour` and `minute` are the local time of `starts_at`, and `end_hour` is that of `ends_at`, rounded up.
    ALTER TABLE ranges
        ADD name text,
        ADD minute integer NOT NULL DEFAULT 0;
    ALTER TABLE ranges DROP CONSTRAINT ranges_check;
    ALTER TABLE ranges DROP CONSTRAINT ranges_activity_id_hour_key;
    CREATE INDEX ON ranges (activity_id, starts_at);
    CREATE INDEX ON ranges (ends_at);
END $$;
