-- A later migration inserts a row to declare that a node whose last migration is `oldest_node_version`, or later, can
-- run on its schema. A node does not start on a migration that it neither knows nor finds declared here.
CREATE TABLE compatible_migrations (
    version             bigint PRIMARY KEY,
    oldest_node_version bigint NOT NULL CHECK (oldest_node_version < version)
);

-- The role that nodes connect as, if it is not the owner of the tables.
CREATE TABLE runtime_role (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    name     text NOT NULL
);
