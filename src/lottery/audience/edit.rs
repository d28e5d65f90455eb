//! Checks and saves audience trees.

use std::collections::HashMap;

use async_graphql::InputObject;
use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{AudienceNode, AudienceTree, MAX_BRANCHES, MAX_DEPTH, MAX_NODES, TreeId};
use crate::audience::check_attribute_name;
use crate::event::audit;
use crate::lottery::{self, checked_name};
use crate::platform::caller::Caller;
use crate::platform::database::distinct;
use crate::platform::error::{Code, Problems, Result, not_found};
use crate::platform::shop::Shop;
use crate::platform::text;

/// A complete audience tree.
#[derive(InputObject)]
pub struct AudienceTreeInput {
    /// 1 to 100 characters.
    name: String,
    /// Up to 200, the root first. Every path ends in a leaf, after 20 nodes at most.
    nodes: Vec<AudienceNode>,
}

/// Creates a tree, or replaces the one with this `id`.
pub async fn save(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: Option<TreeId>,
    input: &AudienceTreeInput,
) -> Result<AudienceTree> {
    let nodes = &input.nodes;
    if !(1..=MAX_NODES).contains(&nodes.len()) {
        let message = format!("A tree has 1 to {MAX_NODES} nodes, not {}.", nodes.len());
        return Err(Code::Invalid.at("input.nodes", message).into());
    }
    let mut problems = Problems::default();
    problems.check("input.name", checked_name(&input.name));
    check_nodes(nodes, &mut problems);
    let named: Vec<_> = nodes.iter().filter_map(|node| node.lottery_id).collect();
    let known = lottery::by_ids(&mut *connection, &named).await?;
    for (index, node) in nodes.iter().enumerate() {
        if node.lottery_id.is_some_and(|id| known.iter().all(|lottery| lottery.id != id)) {
            problems.add(Code::NotFound, format!("input.nodes.{index}.lotteryId"), "There is no such lottery.");
        }
    }
    problems.finish()?;

    let (action, sql) = match id {
        None => ("audience_tree.created", "INSERT INTO audience_trees (name, nodes) VALUES ($2, $3) RETURNING *"),
        Some(_) => {
            ("audience_tree.updated", "UPDATE audience_trees SET name = $2, nodes = $3 WHERE id = $1 RETURNING *")
        }
    };
    let write = sqlx::query_as(sql).bind(id).bind(input.name.trim()).bind(Json(nodes));
    let tree: AudienceTree =
        write.fetch_optional(&mut *connection).await?.ok_or_else(|| not_found("id", "audience tree"))?;
    audit::record(connection, actor, shop.now(), action, &[tree.id], json!({ "nodes": nodes })).await?;
    Ok(tree)
}

fn check_nodes(nodes: &[AudienceNode], problems: &mut Problems) {
    let mut places = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        let field = format!("input.nodes.{index}.key");
        problems.check(&field, text::check("A key", &node.key, 1..=100));
        if *places.entry(node.key.as_str()).or_insert(index) != index {
            problems.add(Code::Invalid, field, "Another node has this key.");
        }
    }
    let mut next = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        let field = |name: &str| format!("input.nodes.{index}.{name}");
        match (&node.attribute, node.lottery_id, node.branches.len()) {
            (None, Some(_), 0) => {}
            (_, Some(_), _) => problems.add(Code::Invalid, field("lotteryId"), "A leaf has no attribute or branches."),
            (None, None, 0) => problems.add(
                Code::Invalid,
                field("lotteryId"),
                "This node leads nowhere. Name a lottery, or add a test.",
            ),
            (attribute, None, 1..=MAX_BRANCHES) => {
                let name = attribute.as_deref().unwrap_or_default();
                problems.check(field("attribute"), check_attribute_name(name));
            }
            (_, None, count) => problems.add(
                Code::Invalid,
                field("branches"),
                format!("A test has 1 to {MAX_BRANCHES} branches, not {count}."),
            ),
        }
        for (place, branch) in node.branches.iter().enumerate().take(MAX_BRANCHES) {
            problems.check(field(&format!("branches.{place}.values")), branch.operator.check_values(&branch.values));
            match places.get(branch.to.as_str()) {
                Some(&target) => next[index].push((place, target)),
                None => problems.add(Code::Invalid, field(&format!("branches.{place}.to")), "No node has this key."),
            }
        }
    }
    if problems.0.is_empty() {
        check_paths(&next, problems);
    }
}

/// `next` has each node's branches: their places, and the nodes that they lead to. Goes level by
/// level, so that nodes which several branches share cost nothing extra, and a circle is too deep.
fn check_paths(next: &[Vec<(usize, usize)>], problems: &mut Problems) {
    let mut reached = vec![false; next.len()];
    let mut level = vec![0];
    for depth in 1..=MAX_DEPTH {
        for &node in &level {
            reached[node] = true;
            if let (MAX_DEPTH, Some((place, _))) = (depth, next[node].first()) {
                let message = format!("A path has {MAX_DEPTH} nodes at most. This one is longer, or goes in a circle.");
                return problems.add(Code::Invalid, format!("input.nodes.{node}.branches.{place}.to"), message);
            }
        }
        level = distinct(level.iter().flat_map(|&node| &next[node]).map(|&(_, to)| to));
    }
    for node in (0..next.len()).filter(|&node| !reached[node]) {
        problems.add(Code::Invalid, format!("input.nodes.{node}.key"), "No path from the root leads to this node.");
    }
}
