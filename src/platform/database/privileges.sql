-- One row for each of Doorbuster's objects. $1: relation names. $2: routine names. $3: the runtime role, or null.
-- $4: the tables that the runtime role may only read.
WITH relations AS (
    SELECT c.oid
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = current_schema() AND c.relname = ANY($1) OR n.nspname = 'doorbuster_jobs'
), objects (kind, name, owner, acl, runtime_privileges, has_row_security) AS (
    SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, c.oid::regclass::text, relowner,
           coalesce(relacl, acldefault('r', relowner))
               || ARRAY(SELECT unnest(attacl) FROM pg_attribute WHERE attrelid = c.oid),
           CASE WHEN relkind = 'S' THEN '{USAGE,SELECT}'
                WHEN c.oid::regclass::text = ANY($4) THEN '{SELECT}'
                ELSE '{SELECT,INSERT,UPDATE,DELETE}'::text[] END,
           relrowsecurity AND relnamespace::regnamespace::text = 'doorbuster_jobs'
    FROM pg_class c
    WHERE relkind IN ('r', 'p', 'v', 'm', 'S') AND c.oid IN (
        SELECT oid FROM relations
        UNION
        -- The sequences of identity and serial columns.
        SELECT objid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
        WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
          AND refobjid IN (SELECT oid FROM relations)
    )
    UNION ALL
    SELECT CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END, p.oid::regprocedure::text, proowner,
           coalesce(proacl, acldefault('f', proowner)), '{EXECUTE}', false
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname = current_schema() AND p.proname = ANY($2) OR n.nspname = 'doorbuster_jobs'
    UNION ALL
    SELECT 'SCHEMA', nspname::text, nspowner, coalesce(nspacl, acldefault('n', nspowner)), '{USAGE}', false
    FROM pg_namespace WHERE nspname = 'doorbuster_jobs'
)
SELECT kind, name, pg_has_role(owner, 'USAGE') AS is_owned, runtime.oid::regrole::text AS runtime_role,
       has_row_security,
       ARRAY(
           SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
           FROM aclexplode(acl) WHERE grantee <> owner AND grantee IS DISTINCT FROM runtime.oid
       ) AS other_roles,
       ARRAY(
           SELECT unnest(runtime_privileges)
           EXCEPT SELECT privilege_type FROM aclexplode(acl) WHERE grantee = runtime.oid
       ) AS missing_privileges
FROM objects LEFT JOIN pg_roles runtime ON runtime.rolname = $3 AND runtime.oid <> owner
ORDER BY kind, name
