//! Making and reading workbooks.

use std::io::{Cursor, Read, Write};

use calamine::{Data, Reader, Xlsx};
use rust_xlsxwriter::{Format, Workbook, Worksheet};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::support::*;

/// A workbook of one sheet.
pub fn build_xlsx(fill: impl FnOnce(&mut Worksheet)) -> Vec<u8> {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet());
    workbook.save_to_buffer().unwrap()
}

/// Writes JSON rows from row `top`, counted from 0. `[value, "code"]` is a number under a format.
pub fn write_rows(sheet: &mut Worksheet, top: u32, rows: Value) {
    for (row, cells) in (top..).zip(rows.items()) {
        for (column, cell) in (0..).zip(cells.items()) {
            match cell {
                Value::Null => continue,
                Value::String(text) => sheet.write(row, column, text),
                Value::Array(parts) => {
                    let format = Format::new().set_num_format(parts[1].text());
                    sheet.write_with_format(row, column, parts[0].as_f64().unwrap(), &format)
                }
                number => sheet.write(row, column, number.as_f64().unwrap()),
            }
            .unwrap();
        }
    }
}

pub fn read_cells(workbook: &[u8]) -> Vec<Vec<Data>> {
    let range = Xlsx::new(Cursor::new(workbook)).unwrap().worksheet_range_at(0).unwrap().unwrap();
    range.rows().map(<[Data]>::to_vec).collect()
}

pub fn read_lines(workbook: &[u8]) -> Vec<String> {
    let line = |row: Vec<Data>| row.iter().map(Data::to_string).collect::<Vec<_>>().join("|");
    read_cells(workbook).into_iter().map(line).collect()
}

/// The archive with one entry written anew from its old text.
pub fn replace_entry(archive: &[u8], entry: &str, write: impl FnOnce(String, &mut dyn Write)) -> Vec<u8> {
    let mut old = ZipArchive::new(Cursor::new(archive)).unwrap();
    let mut new = ZipWriter::new(Cursor::new(Vec::new()));
    let mut text = String::new();
    for index in 0..old.len() {
        let mut file = old.by_index(index).unwrap();
        if file.name_raw() == entry.as_bytes() {
            file.read_to_string(&mut text).unwrap();
        } else {
            new.raw_copy_file(file).unwrap();
        }
    }
    new.start_file(entry, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
    write(text, &mut new);
    new.finish().unwrap().into_inner()
}

pub fn build_zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
