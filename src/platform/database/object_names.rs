//! Finds the names of the objects that migrations create.
//!
//! The catalog cannot tell them from the host's objects, which may have the same schema and the same owner.

use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct ObjectNames {
    /// Tables, views and sequences, except the sequences that belong to a column.
    pub relations: BTreeSet<String>,
    pub routines: BTreeSet<String>,
}

/// Keywords that may precede an object's kind or name.
const MODIFIERS: [&str; 7] = ["or", "replace", "unlogged", "materialized", "if", "not", "exists"];

impl ObjectNames {
    /// Applies the `CREATE`, `DROP` and `RENAME TO` statements of a script. Names must be unquoted and unqualified, and
    /// a `DROP` must name one object.
    pub fn apply_script(&mut self, sql: &str) {
        let code_lines = sql.lines().map(|line| line.split_once("--").map_or(line, |(code, _)| code));
        let code = code_lines.collect::<Vec<_>>().join(" ").to_lowercase();
        let words: Vec<&str> = code
            .split(|character: char| !character.is_alphanumeric() && character != '_')
            .filter(|word| !word.is_empty() && !MODIFIERS.contains(word))
            .collect();
        for index in 0..words.len() {
            let (kind, removed, added) = match words[index..] {
                ["create", kind, name, ..] => (kind, None, Some(name)),
                ["drop", kind, name, ..] => (kind, Some(name), None),
                ["alter", kind, old, "rename", "to", new, ..] => (kind, Some(old), Some(new)),
                _ => continue,
            };
            let names = match kind {
                "table" | "view" | "sequence" => &mut self.relations,
                "function" | "procedure" | "aggregate" => &mut self.routines,
                _ => continue,
            };
            names.retain(|name| Some(name.as_str()) != removed);
            names.extend(added.map(String::from));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_creation_removal_and_renaming() {
        let mut names = ObjectNames::default();

        names.apply_script(
            "CREATE TABLE a(x int); -- CREATE TABLE in_comment
             CREATE UNLOGGED TABLE IF NOT EXISTS b (x int); CREATE SEQUENCE c; CREATE INDEX d ON a (x);
             CREATE OR REPLACE FUNCTION e(x int) RETURNS int RETURN x; CREATE TEMP TABLE f (x int);",
        );
        names.apply_script(
            "DO $$ BEGIN DROP SEQUENCE c; ALTER TABLE a RENAME TO g; ALTER TABLE b RENAME x TO y; END $$",
        );

        assert_eq!(Vec::from_iter(names.relations), ["b", "g"]);
        assert_eq!(Vec::from_iter(names.routines), ["e"]);
    }
}
