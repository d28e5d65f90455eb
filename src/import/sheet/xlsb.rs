//! The layout of an xlsb workbook, which calamine does not read. Records are named as in [MS-XLSB].

use std::io::{BufRead, Read};

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::archive::Archive;
use super::binary::{decode_utf16, has_bit, read_u16, read_u32};
use super::layout::{CellStyle, SheetLayout, WorkbookLayout};
use super::number_format::NumberFormat;

const ROW_HEADER: u32 = 0;
const CELL_BLANK: u32 = 1;
const CELL_SHARED_STRING: u32 = 7;
const FORMULA_ERROR: u32 = 11;
/// The records from here to `SHORT_SHARED_STRING` are those from `CELL_BLANK` on, without the column.
const SHORT_BLANK: u32 = 12;
const SHORT_SHARED_STRING: u32 = 18;
const SHARED_STRING_ITEM: u32 = 19;
const FONT: u32 = 43;
const FORMAT: u32 = 44;
const XF: u32 = 47;
const BUNDLE_SHEET: u32 = 156;
const BEGIN_CONDITIONAL_RULE: u32 = 463;
const DXF: u32 = 507;
const BEGIN_CELL_XFS: u32 = 617;
const STRIKETHROUGH_PROPERTY: u16 = 0x1D;

/// The indexes of the fonts, conditional styles and shared strings that have a strikethrough.
#[derive(Default)]
struct StruckItems {
    fonts: HashSet<u16>,
    conditional_styles: HashSet<u32>,
    strings: HashSet<u32>,
}

pub fn read_layout(archive: &mut Archive<'_>) -> Result<WorkbookLayout> {
    let (workbook_path, relationships) = archive.read_workbook_relationships()?;
    let find_path = |kind: &str| relationships.iter().find(|link| link.kind == kind).map(|link| &link.path);
    let (mut layout, mut struck) = (WorkbookLayout::default(), StruckItems::default());
    if let Some(path) = find_path("styles") {
        layout.styles = read_styles(archive.open_part(path)?, &mut struck)?;
    }
    if let Some(path) = find_path("sharedStrings").filter(|_| !struck.fonts.is_empty()) {
        let mut index = 0;
        visit_records(archive.open_part(path)?, |kind, body| {
            if kind == SHARED_STRING_ITEM {
                struck.strings.extend(has_struck_run(body, &struck.fonts).then_some(index));
                index += 1;
            }
        })?;
    }
    let mut sheet_ids = Vec::new();
    visit_records(archive.open_part(&workbook_path)?, |kind, body| {
        if kind == BUNDLE_SHEET {
            sheet_ids.extend(read_string(body, 8));
        }
    })?;
    for id in sheet_ids {
        let link = relationships.iter().find(|link| link.id == id).context("a sheet has no part")?;
        layout.sheets.push(read_sheet(archive.open_part(&link.path)?, &layout.styles, &struck)?);
    }
    Ok(layout)
}

fn read_styles(part: impl BufRead, struck: &mut StruckItems) -> Result<Vec<CellStyle>> {
    let (mut styles, mut codes) = (Vec::new(), HashMap::default());
    let (mut font_index, mut conditional_style_index, mut is_in_cell_styles) = (0u16, 0, false);
    visit_records(part, |kind, body| match kind {
        FORMAT => codes.extend(read_u16(body, 0).map(u32::from).zip(read_string(body, 2))),
        FONT => {
            struck.fonts.extend(has_bit(body, 2, 3).then_some(font_index));
            font_index = font_index.saturating_add(1);
        }
        BEGIN_CELL_XFS => is_in_cell_styles = true,
        XF if is_in_cell_styles => styles.push(CellStyle {
            number_format: NumberFormat::from_id(read_u16(body, 2).map_or(0, u32::from), &codes),
            is_struck: read_u16(body, 4).is_some_and(|font| struck.fonts.contains(&font)),
        }),
        DXF => {
            // Each property starts with its type and its total length.
            let get_next = |offset: &usize| Some(offset + usize::from(read_u16(body, offset + 2)?.max(4)));
            let is_struck = std::iter::successors(Some(6), get_next)
                .any(|offset| read_u16(body, offset) == Some(STRIKETHROUGH_PROPERTY) && has_bit(body, offset + 4, 0));
            struck.conditional_styles.extend(is_struck.then_some(conditional_style_index));
            conditional_style_index += 1;
        }
        _ => {}
    })?;
    Ok(styles)
}

fn read_sheet(part: impl BufRead, styles: &[CellStyle], struck: &StruckItems) -> Result<SheetLayout> {
    let mut layout = SheetLayout::default();
    let (mut row, mut next_column) = (0, 0u32);
    visit_records(part, |kind, body| {
        let (column, cell) = match kind {
            CELL_BLANK..=FORMULA_ERROR => (read_u32(body, 0).unwrap_or(0), body.get(4..).unwrap_or_default()),
            SHORT_BLANK..=SHORT_SHARED_STRING => (next_column, body),
            ROW_HEADER => {
                (row, next_column) = (read_u32(body, 0).unwrap_or(0), 0);
                if has_bit(body, 11, 4) {
                    layout.hide_row(row);
                }
                return;
            }
            BEGIN_CONDITIONAL_RULE => {
                layout.has_conditional_strikethrough |=
                    read_u32(body, 8).is_some_and(|index| struck.conditional_styles.contains(&index));
                return;
            }
            _ => return,
        };
        next_column = column.saturating_add(1);
        if !matches!(kind, CELL_BLANK | SHORT_BLANK) {
            layout.set_style((row, column), read_u32(cell, 0).unwrap_or(0) & 0xFF_FFFF, styles);
        }
        if matches!(kind, CELL_SHARED_STRING | SHORT_SHARED_STRING)
            && read_u32(cell, 4).is_some_and(|index| struck.strings.contains(&index))
        {
            layout.partly_struck_cells.insert((row, column));
        }
    })?;
    Ok(layout)
}

/// `rich_string` is a flags byte, the text, then the number of runs and each run's start and font.
fn has_struck_run(rich_string: &[u8], struck_fonts: &HashSet<u16>) -> bool {
    let runs_offset = 5 + 2 * read_u32(rich_string, 1).unwrap_or(0) as usize;
    let run_count = read_u32(rich_string, runs_offset).filter(|_| has_bit(rich_string, 0, 0)).unwrap_or(0);
    let mut fonts = (0..run_count as usize).map_while(|run| read_u16(rich_string, runs_offset + 6 + 4 * run));
    fonts.any(|font| struck_fonts.contains(&font))
}

fn read_string(body: &[u8], offset: usize) -> Option<String> {
    let byte_count = 2 * read_u32(body, offset)? as usize;
    body.get(offset + 4..)?.get(..byte_count).map(decode_utf16)
}

/// Visits each record's type and body.
fn visit_records(mut part: impl BufRead, mut visit: impl FnMut(u32, &[u8])) -> Result<()> {
    let mut body = Vec::new();
    while !part.fill_buf()?.is_empty() {
        let (kind, length) = (read_varint(&mut part)?, read_varint(&mut part)?);
        body.clear();
        part.by_ref().take(length.into()).read_to_end(&mut body)?;
        visit(kind, &body);
    }
    Ok(())
}

fn read_varint(part: &mut impl Read) -> Result<u32> {
    let (mut value, mut byte) = (0, [0]);
    for shift in [0, 7, 14, 21] {
        part.read_exact(&mut byte)?;
        value |= u32::from(byte[0] & 0x7F) << shift;
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(value)
}
