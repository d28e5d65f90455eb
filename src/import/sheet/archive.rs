//! The zip container of xlsx, xlsb and ods. Opening decompresses it once without keeping the data, to enforce the
//! size limit and to find which further passes over its sheets are needed.

use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::Context;
use memchr::memmem;
use zip::ZipArchive;
use zip::result::ZipError;

use super::error::FileError;
use super::xml::{XmlEvent, find_attribute, visit_xml};

const MAX_DECOMPRESSED_BYTES: u64 = 500 << 20;
const WINDOW_BYTES: u64 = 64 << 10;
/// Longer than any marker, so that none is lost between two windows.
const OVERLAP_BYTES: usize = 32;

pub struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// In lower case, with forward slashes.
    entry_names: Vec<String>,
    pub features: XmlFeatures,
}

/// Each is false only if the workbook's XML certainly lacks the feature.
#[derive(Clone, Copy, Default)]
pub struct XmlFeatures {
    pub has_merges: bool,
    pub has_formulas: bool,
    pub has_hidden_rows: bool,
    pub has_strikethrough: bool,
    /// Libraries that write formulas without calculating them store 0 and set this flag.
    pub recalculates_on_load: bool,
}

/// A link from one part of an Office Open XML package to another.
pub struct Relationship {
    pub id: String,
    /// The last segment of the type's URI, such as `styles`.
    pub kind: String,
    pub path: String,
}

impl<'a> Archive<'a> {
    pub fn open(file: &'a [u8]) -> Result<Self, FileError> {
        let mut zip = ZipArchive::new(Cursor::new(file)).map_err(FileError::damaged)?;
        let (mut entry_names, mut features) = (Vec::new(), XmlFeatures::default());
        let mut decompressed_bytes = 0;
        let mut window = Vec::new();
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index).map_err(|error| match error {
                ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => FileError::password_protected(),
                error => FileError::damaged(error),
            })?;
            entry_names.push(String::from_utf8_lossy(entry.name_raw()).replace('\\', "/").to_lowercase());
            let has_only_strings = entry_names[index].ends_with("sharedstrings.xml");
            // The declared size only allows an early rejection; the count below enforces the limit.
            let declared_bytes = decompressed_bytes + entry.size().min(MAX_DECOMPRESSED_BYTES + 1);
            loop {
                if decompressed_bytes.max(declared_bytes) > MAX_DECOMPRESSED_BYTES {
                    return Err(FileError(format!(
                        "The file unpacks to more than {} MB. Split it into smaller files.",
                        MAX_DECOMPRESSED_BYTES >> 20
                    )));
                }
                window.drain(..window.len().saturating_sub(OVERLAP_BYTES));
                match entry.by_ref().take(WINDOW_BYTES).read_to_end(&mut window).map_err(FileError::damaged)? {
                    0 => break,
                    byte_count => decompressed_bytes += byte_count as u64,
                }
                features.scan(&window, has_only_strings);
            }
        }
        Ok(Self { zip, entry_names, features })
    }

    pub fn has_entry(&self, matches: impl Fn(&str) -> bool) -> bool {
        self.entry_names.iter().any(|name| matches(name))
    }

    pub fn open_part(&mut self, path: &str) -> anyhow::Result<impl BufRead> {
        let path = path.to_lowercase();
        let index =
            self.entry_names.iter().position(|name| *name == path).with_context(|| format!("{path} is missing"))?;
        Ok(BufReader::with_capacity(WINDOW_BYTES as usize, self.zip.by_index(index)?))
    }

    /// Returns the path of the workbook part, and that part's relationships.
    pub fn read_workbook_relationships(&mut self) -> anyhow::Result<(String, Vec<Relationship>)> {
        let workbook = self.read_relationships("")?.into_iter().find(|link| link.kind == "officeDocument");
        let path = workbook.context("the package has no workbook")?.path;
        let relationships = self.read_relationships(&path)?;
        Ok((path, relationships))
    }

    fn read_relationships(&mut self, part_path: &str) -> anyhow::Result<Vec<Relationship>> {
        let (directory, file_name) = part_path.split_at(part_path.rfind('/').map_or(0, |index| index + 1));
        let mut relationships = Vec::new();
        visit_xml(self.open_part(&format!("{directory}_rels/{file_name}.rels"))?, |event| {
            if let XmlEvent::Start(element) = event
                && let [Some(id), Some(uri), Some(target)] =
                    ["Id", "Type", "Target"].map(|name| find_attribute(element, name))
            {
                let path = target.strip_prefix('/').map_or_else(|| format!("{directory}{target}"), String::from);
                let kind = uri.rsplit('/').next().unwrap_or_default().to_owned();
                relationships.push(Relationship { id: id.into_owned(), kind, path });
            }
            Ok(())
        })?;
        Ok(relationships)
    }
}

impl XmlFeatures {
    fn scan(&mut self, xml: &[u8], has_only_strings: bool) {
        let contains = |marker: &str| memmem::find(xml, marker.as_bytes()).is_some();
        let has_attribute = |name: &str, first_characters: &[u8]| {
            // The value starts after the quote that follows `name`.
            let mut values =
                memmem::find_iter(xml, name.as_bytes()).filter_map(|index| xml.get(index + name.len() + 1));
            values.any(|first| first_characters.contains(first))
        };
        self.has_strikethrough |= contains("<strike") || contains(":strike");
        if has_only_strings {
            return;
        }
        self.has_merges |= contains("mergeCell");
        self.has_formulas |= contains("</f>") || contains(":f>");
        self.has_hidden_rows |= has_attribute("hidden=", b"1t") || has_attribute(" ht=", b"0");
        self.recalculates_on_load |= has_attribute("fullCalcOnLoad=", b"1t");
    }
}
