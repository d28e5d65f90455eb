//! The layout of an xlsx workbook that calamine does not read: hidden rows, and strikethrough in text runs and in
//! conditional formats.

use std::io::BufRead;

use anyhow::{Context, Result};
use foldhash::HashSet;
use quick_xml::events::BytesStart;

use super::archive::Archive;
use super::layout::{CellStyle, Position, SheetLayout, WorkbookLayout};
use super::number_format::NumberFormat;
use super::xml::{XmlEvent, find_attribute, find_boolean, find_number, strip_namespace, visit_xml};

pub fn convert_style(style: &calamine::Style) -> CellStyle {
    let number_format = match &style.number_format {
        // calamine reports a built-in id that it has no code for as General.
        Some(format) if format.format_code == "General" => {
            NumberFormat::from_id(format.format_id.unwrap_or(0), &Default::default())
        }
        Some(format) => NumberFormat::from_code(&format.format_code),
        None => NumberFormat::General,
    };
    CellStyle { number_format, is_struck: style.font.as_ref().is_some_and(|font| font.has_strikethrough()) }
}

pub fn read_layout(archive: &mut Archive<'_>) -> Result<WorkbookLayout> {
    let mut layout = WorkbookLayout::default();
    if !archive.features.has_hidden_rows && !archive.features.has_strikethrough {
        return Ok(layout);
    }
    let (workbook_path, relationships) = archive.read_workbook_relationships()?;
    let mut find_struck_items = |kind: &str, item_name: &str| match relationships
        .iter()
        .find(|link| link.kind == kind && archive.features.has_strikethrough)
    {
        Some(link) => find_struck_indexes(archive.open_part(&link.path)?, item_name),
        None => Ok(HashSet::default()),
    };
    let (struck_strings, struck_conditional_styles) =
        (find_struck_items("sharedStrings", "si")?, find_struck_items("styles", "dxf")?);
    let mut sheet_ids = Vec::new();
    visit_xml(archive.open_part(&workbook_path)?, |event| {
        if let XmlEvent::Start(element) = event
            && strip_namespace(element.name().0) == "sheet"
        {
            sheet_ids.extend(find_attribute(element, "id").map(String::from));
        }
        Ok(())
    })?;
    for id in sheet_ids {
        let link = relationships.iter().find(|link| link.id == id).context("a sheet has no part")?;
        layout.sheets.push(read_sheet(archive.open_part(&link.path)?, &struck_strings, &struck_conditional_styles)?);
    }
    Ok(layout)
}

fn is_strike_element(element: &BytesStart<'_>) -> bool {
    strip_namespace(element.name().0) == "strike" && find_boolean(element, "val").unwrap_or(true)
}

/// Returns the indexes of the `item_name` elements that contain a strikethrough.
fn find_struck_indexes(part: impl BufRead, item_name: &str) -> Result<HashSet<u32>> {
    let mut indexes = HashSet::default();
    let (mut index, mut is_in_item) = (0, false);
    visit_xml(part, |event| {
        match event {
            XmlEvent::Start(element) if strip_namespace(element.name().0) == item_name => is_in_item = true,
            XmlEvent::Start(element) if is_in_item && is_strike_element(element) => indexes.extend([index]),
            XmlEvent::End(name) if strip_namespace(name) == item_name => (index, is_in_item) = (index + 1, false),
            _ => {}
        }
        Ok(())
    })?;
    Ok(indexes)
}

fn read_sheet(
    part: impl BufRead,
    struck_strings: &HashSet<u32>,
    struck_conditional_styles: &HashSet<u32>,
) -> Result<SheetLayout> {
    let mut layout = SheetLayout::default();
    // A row or cell without the attribute `r` follows the previous one.
    let (mut next_row, mut next_column) = (0u32, 0u32);
    let mut position: Position = (0, 0);
    let (mut is_in_cell, mut is_shared_string) = (false, false);
    visit_xml(part, |event| {
        match event {
            XmlEvent::Start(element) => match strip_namespace(element.name().0) {
                "row" => {
                    position.0 = find_number(element, "r").map_or(next_row, |number| number.saturating_sub(1));
                    (next_row, next_column) = (position.0.saturating_add(1), 0);
                    let height = find_attribute(element, "ht").and_then(|height| height.parse::<f64>().ok());
                    if find_boolean(element, "hidden") == Some(true) || height.is_some_and(|points| points < 1.0) {
                        layout.hide_row(position.0);
                    }
                }
                "c" => {
                    position.1 = find_attribute(element, "r").map_or(next_column, |reference| parse_column(&reference));
                    next_column = position.1.saturating_add(1);
                    (is_in_cell, is_shared_string) =
                        (true, find_attribute(element, "t").is_some_and(|kind| kind == "s"));
                }
                "cfRule" => {
                    layout.has_conditional_strikethrough |=
                        find_number(element, "dxfId").is_some_and(|index| struck_conditional_styles.contains(&index));
                }
                _ if is_in_cell && is_strike_element(element) => layout.partly_struck_cells.extend([position]),
                _ => {}
            },
            XmlEvent::Text(text) if is_in_cell && is_shared_string => {
                let is_struck = text.trim().parse::<u32>().is_ok_and(|index| struck_strings.contains(&index));
                layout.partly_struck_cells.extend(is_struck.then_some(position));
            }
            XmlEvent::End(name) if strip_namespace(name) == "c" => is_in_cell = false,
            _ => {}
        }
        Ok(())
    })?;
    Ok(layout)
}

/// Returns the zero-based column of a reference such as `AB12`.
fn parse_column(reference: &str) -> u32 {
    let letters = reference.bytes().take_while(u8::is_ascii_alphabetic).take(3);
    letters.fold(0, |number, letter| number * 26 + u32::from(letter.to_ascii_uppercase() - b'A') + 1).saturating_sub(1)
}
