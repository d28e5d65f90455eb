//! Rules about the repository itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::CommandFactory;
use doorbuster::cli::Cli;

use crate::support::*;

/// A module may import only those after it. `local` stands alone, so it comes last.
const LAYOUT: &[&str] = &[
    "cli",
    "server",
    "worker",
    "graphql",
    "app",
    "erasure",
    "export",
    "import",
    "lottery",
    "report",
    "cart",
    "control",
    "campaign",
    "raffle",
    "availability",
    "listing",
    "order",
    "pricing",
    "promotion",
    "application",
    "activity",
    "catalog",
    "audience",
    "event",
    "platform",
    "local",
];

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => {
            vec![path.to_owned()]
        }
        Err(_) => Vec::new(),
    }
}

/// The top-level modules that `crate::a` and `crate::{a, b::{c, d}}` name, outside comments.
fn modules_named_in(source: &str) -> Vec<String> {
    let code: Vec<&str> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_word = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let mut modules: Vec<String> = Vec::new();
    for path in code.join("\n").split("crate::").skip(1) {
        modules.push(first_word(path));
        let mut depth = 0;
        for (index, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => modules.push(first_word(&path[index + 1..])),
                _ => {}
            }
        }
    }
    modules.retain(|module| !module.is_empty());
    modules
}

#[test]
fn imports_are_found_in_paths_and_in_groups() {
    let source = "use crate::{order::{a, b},\n event};\n/// [`crate::cli`]\nfn f() { crate::server::g(x, y) }";

    assert_eq!(modules_named_in(source), ["order", "event", "server"]);
}

#[test]
fn imports_point_only_down_the_layout() {
    let src = in_repository("src");
    let rank = |module: &str| LAYOUT.iter().position(|each| *each == module);
    let mut upward = Vec::new();

    for file in rust_files(&src) {
        let top = Path::new(file.strip_prefix(&src).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap();
        if ["main", "lib"].contains(&module) {
            continue;
        }
        assert!(rank(module).is_some(), "give `{module}` its place in LAYOUT");
        let imports = modules_named_in(&fs::read_to_string(&file).unwrap());
        // Names without a rank are macros, which the crate root exports.
        let above =
            imports.iter().filter(|import| rank(import).is_some_and(|of_import| Some(of_import) < rank(module)));
        upward.extend(above.map(|import| format!("{} imports {import}", file.display())));
    }

    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn the_schema_file_is_current() {
    let printed = Command::new(env!("CARGO_BIN_EXE_doorbuster")).arg("schema").env_clear().output().unwrap();

    assert!(printed.status.success(), "{printed:?}");
    let stored = fs::read(in_repository("schema.graphql")).unwrap();
    assert!(stored == printed.stdout, "schema.graphql is out of date: run `cargo run -- schema > schema.graphql`");
}

/// The names, each after its parents', of everything in `list` or below that has no description.
fn undescribed(list: &Value, parent: &str) -> Vec<String> {
    let mut names = Vec::new();
    for item in list.as_array().into_iter().flatten().filter(|item| !item["name"].text().starts_with("__")) {
        let name = format!("{parent}{}", item["name"].text());
        for part in ["fields", "args", "inputFields", "enumValues"] {
            names.extend(undescribed(&item[part], &format!("{name}.")));
        }
        let is_built_in = ["Boolean", "Float", "ID", "Int", "String"].contains(&name.as_str());
        if item["description"].as_str().is_none_or(|text| text.trim().is_empty()) && !is_built_in {
            names.push(name);
        }
    }
    names
}

#[tokio::test]
async fn every_type_field_argument_and_enum_value_is_described() {
    let shop = Shop::open().await;
    let query = "{ __schema { types { name description
        fields(includeDeprecated: true) { name description args { name description } }
        inputFields { name description }
        enumValues(includeDeprecated: true) { name description }
    } } }";

    let types = &shop.visitor().execute_query(query, json!({})).await["types"];

    assert!(types.items().len() > 50);
    assert_eq!(undescribed(types, ""), [""; 0]);
}

#[test]
fn every_subcommand_and_flag_has_help() {
    let mut bare = Vec::new();
    for subcommand in Cli::command().get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        bare.extend(subcommand.get_about().is_none().then(|| subcommand.to_string()));
        let flags = subcommand.get_arguments().filter(|flag| flag.get_help().is_none());
        bare.extend(flags.map(|flag| format!("{subcommand} {}", flag.get_id())));
    }

    assert_eq!(bare, [""; 0]);
}
