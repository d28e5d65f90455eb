//! Looks up the rows of many shoppers in one statement.

/// Returns a join of the rows `input`, which have a `shopper_id`, to that shopper's rows of `subquery`, as `found`.
/// `subquery` ends in a `WHERE` clause, and `$1` holds the shoppers' ids.
///
/// A sale fills tables long before Postgres analyzes them, and it then scans them for a list of keys. A lateral
/// subquery always uses the index by shopper, but Citus cannot run one.
pub fn format_shopper_join(subquery: &str, is_sharded: bool) -> String {
    if is_sharded {
        format!("JOIN ({subquery} AND shopper_id = ANY($1)) found ON found.shopper_id = input.shopper_id")
    } else {
        format!("CROSS JOIN LATERAL ({subquery} AND shopper_id = input.shopper_id OFFSET 0) found")
    }
}
