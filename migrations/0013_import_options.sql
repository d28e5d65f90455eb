-- How an upload's file is read: its column mappings, its encoding and what happens to hidden rows.
ALTER TABLE imports ADD read_options jsonb NOT NULL DEFAULT '{}';
