//! `doorbuster export`: an activity's applications, or a blank template.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgGroup, Args, ValueEnum};
use serde_json::json;

use super::Destination;
use crate::cli::remote::Remote;
use crate::import::{ExportFormat, ImportKind};

#[derive(Args)]
#[command(group = ArgGroup::new("content").required(true))]
pub struct Arguments {
    /// The file to write, ending in .xlsx or .csv
    file: PathBuf,

    /// Export this activity's applications
    #[arg(long, value_name = "ID", group = "content")]
    activity: Option<String>,

    /// Write a blank file for this kind of import
    #[arg(long, value_name = "KIND", value_enum, ignore_case = true, group = "content")]
    template: Option<ImportKind>,

    /// Replace the file if it exists
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    server: Remote,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let extension = arguments.file.extension().and_then(|extension| extension.to_str());
    let format = extension.and_then(|extension| ExportFormat::from_str(extension, true).ok());
    let format = format.context("the file's name must end in .xlsx or .csv")?;
    let destination = Destination::new(arguments.file, arguments.force)?;
    let client = arguments.server.client()?;
    let url = match arguments.template {
        Some(kind) => {
            let query =
                "query($kind: ImportKind!, $format: ExportFormat!) { importTemplateUrl(kind: $kind, format: $format) }";
            client.call(query, json!({ "kind": kind, "format": format })).await?
        }
        None => {
            let export = "mutation($id: ID!, $format: ExportFormat!) {
                activityExport(id: $id, format: $format) { url userErrors { message } }
            }";
            client.call(export, json!({ "id": arguments.activity, "format": format })).await?["url"].take()
        }
    };
    destination.save_download(&client, &url).await
}
