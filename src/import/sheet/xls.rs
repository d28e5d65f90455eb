//! The layout of an xls workbook, which calamine does not read. Records are named as in [MS-XLS].

use std::io::{Cursor, Read};

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::binary::{decode_utf16, has_bit, read_u16, read_u32};
use super::layout::{CellStyle, SheetLayout, WorkbookLayout};
use super::number_format::NumberFormat;

const FORMULA: u16 = 0x0006;
const EOF: u16 = 0x000A;
const FONT: u16 = 0x0031;
const CONTINUE: u16 = 0x003C;
const BOUND_SHEET: u16 = 0x0085;
const MUL_RK: u16 = 0x00BD;
const RICH_STRING: u16 = 0x00D6;
const XF: u16 = 0x00E0;
const SST: u16 = 0x00FC;
const LABEL_SST: u16 = 0x00FD;
const CF: u16 = 0x01B1;
const NUMBER: u16 = 0x0203;
const LABEL: u16 = 0x0204;
const ROW: u16 = 0x0208;
const RK: u16 = 0x027E;
const FORMAT: u16 = 0x041E;
const BOF: u16 = 0x0809;
const BIFF8_VERSION: u16 = 0x0600;
/// The format assigns no font to this index.
const UNUSED_FONT_INDEX: u16 = 4;

pub fn read_layout(file: &[u8]) -> Result<WorkbookLayout> {
    let mut container = cfb::CompoundFile::open(Cursor::new(file))?;
    let name = if container.exists("Workbook") { "Workbook" } else { "Book" };
    let mut stream = Vec::new();
    container.open_stream(name)?.read_to_end(&mut stream)?;

    let (mut codes, mut struck_fonts) = (HashMap::default(), HashSet::default());
    let (mut styles, mut sheet_offsets, mut string_records) = (Vec::new(), Vec::new(), Vec::new());
    let (mut font_index, mut is_biff8, mut continued_kind) = (0u16, true, 0);
    for (kind, body) in iterate_records(&stream) {
        if kind != CONTINUE {
            continued_kind = kind;
        }
        match kind {
            BOF => is_biff8 = read_u16(body, 0) == Some(BIFF8_VERSION),
            FORMAT => codes.extend(read_u16(body, 0).map(u32::from).zip(read_format_code(body, is_biff8))),
            FONT => {
                font_index += u16::from(font_index == UNUSED_FONT_INDEX);
                struck_fonts.extend(has_bit(body, 2, 3).then_some(font_index));
                font_index = font_index.saturating_add(1);
            }
            XF => styles.push(CellStyle {
                number_format: NumberFormat::from_id(read_u16(body, 2).map_or(0, u32::from), &codes),
                is_struck: read_u16(body, 0).is_some_and(|font| struck_fonts.contains(&font)),
            }),
            BOUND_SHEET => sheet_offsets.extend(read_u32(body, 0)),
            _ if continued_kind == SST => string_records.push(body),
            _ => {}
        }
    }
    let struck_strings = find_struck_strings(&string_records, &struck_fonts);
    let sheets = sheet_offsets.iter().map(|offset| stream.get(*offset as usize..).unwrap_or_default());
    let sheets = sheets.map(|sheet| read_sheet(sheet, &styles, &struck_strings)).collect();
    Ok(WorkbookLayout { styles, sheets })
}

fn read_format_code(body: &[u8], is_biff8: bool) -> Option<String> {
    let characters = body.get(if is_biff8 { 5 } else { 3 }..)?;
    let is_utf16 = is_biff8 && has_bit(body, 4, 0);
    Some(if is_utf16 { decode_utf16(characters) } else { characters.iter().copied().map(char::from).collect() })
}

fn read_sheet(sheet: &[u8], styles: &[CellStyle], struck_strings: &HashSet<u32>) -> SheetLayout {
    let mut layout = SheetLayout::default();
    for (kind, body) in iterate_records(sheet) {
        let [row, column] = [0, 2].map(|offset| read_u16(body, offset).map_or(0, u32::from));
        let cell_count = match kind {
            NUMBER | RK | FORMULA | LABEL | LABEL_SST | RICH_STRING => 1,
            MUL_RK => body.len().saturating_sub(6) / 6,
            _ => 0,
        };
        for index in 0..cell_count {
            let style_index = read_u16(body, 4 + 6 * index).map_or(0, u32::from);
            layout.set_style((row, column + index as u32), style_index, styles);
        }
        match kind {
            ROW if has_bit(body, 12, 5) => layout.hide_row(row),
            LABEL_SST if read_u32(body, 6).is_some_and(|index| struck_strings.contains(&index)) => {
                layout.partly_struck_cells.insert((row, column));
            }
            CF => layout.has_conditional_strikethrough |= sets_strikethrough(body),
            _ => {}
        }
    }
    layout.hidden_rows.sort_by_key(|rows| rows.start);
    layout
}

/// Whether the rule in a `CF` record has a font block that turns strikethrough on.
fn sets_strikethrough(body: &[u8]) -> bool {
    let number_format_bytes = match (has_bit(body, 9, 1), has_bit(body, 10, 0)) {
        (false, _) => 0,
        (true, false) => 2,
        (true, true) => read_u16(body, 12).map_or(0, usize::from),
    };
    let font_offset = 12 + number_format_bytes;
    has_bit(body, 9, 2) && has_bit(body, font_offset + 68, 7) && !has_bit(body, font_offset + 88, 7)
}

/// Returns the indexes of the shared strings that have a run in a struck-through font.
fn find_struck_strings(records: &[&[u8]], struck_fonts: &HashSet<u16>) -> HashSet<u32> {
    let mut indexes = HashSet::default();
    let mut reader = StringTableReader { current: &[], following: records.iter() };
    if struck_fonts.is_empty() || reader.skip_bytes(8).is_none() {
        return indexes;
    }
    for (index, fonts) in (0..).zip(std::iter::from_fn(|| reader.read_run_fonts())) {
        indexes.extend(fonts.iter().any(|font| struck_fonts.contains(font)).then_some(index));
    }
    indexes
}

/// Reads the shared string table across its `CONTINUE` records.
struct StringTableReader<'a> {
    current: &'a [u8],
    following: std::slice::Iter<'a, &'a [u8]>,
}

impl StringTableReader<'_> {
    /// Consumes one string and returns the fonts of its runs.
    fn read_run_fonts(&mut self) -> Option<Vec<u16>> {
        let character_count = u16::from_le_bytes(self.read_bytes()?);
        let mut flags: [u8; 1] = self.read_bytes()?;
        let run_count = if has_bit(&flags, 0, 3) { u16::from_le_bytes(self.read_bytes()?) } else { 0 };
        let phonetic_bytes = if has_bit(&flags, 0, 2) { u32::from_le_bytes(self.read_bytes()?) } else { 0 };
        for _ in 0..character_count {
            // Text that continues in the next record states its character width again.
            if self.current.is_empty() {
                flags = self.read_bytes()?;
            }
            self.skip_bytes(if has_bit(&flags, 0, 0) { 2 } else { 1 })?;
        }
        let fonts = (0..run_count).map(|_| read_u16(&self.read_bytes::<4>()?, 2)).collect();
        self.skip_bytes(phonetic_bytes)?;
        fonts
    }

    fn read_bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        for byte in &mut bytes {
            while self.current.is_empty() {
                self.current = self.following.next()?;
            }
            *byte = *self.current.split_off_first()?;
        }
        Some(bytes)
    }

    fn skip_bytes(&mut self, count: u32) -> Option<()> {
        (0..count).try_for_each(|_| self.read_bytes::<1>().map(drop))
    }
}

/// Yields the type and body of each record of the substream that starts here, except those of embedded charts.
fn iterate_records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        let (kind, length) = (read_u16(stream, 0)?, read_u16(stream, 2)?);
        let (body, rest) = stream.get(4..)?.split_at_checked(usize::from(length))?;
        stream = rest;
        depth += i32::from(kind == BOF) - i32::from(kind == EOF);
        (depth > 0).then_some((depth, kind, body))
    })
    .filter_map(|(depth, kind, body)| (depth == 1).then_some((kind, body)))
}
